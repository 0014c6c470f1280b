// The controls, and the first drawing.

function showFiltered() {
  const all = cells.filter((cell) => cell.view === state.view).length;
  $("#filters output").textContent = `${count(shownCells().length)} of ${counted(all, "cell")}`;
  table.limit = PAGE_ROWS;
  showTable();
  showPublished();
  showCharts();
}

// Of these views, the one that has most in common with the present one. The link counts most.
function showNearest(views) {
  const { axes } = currentView();
  const likeness = (view) => Object.keys(axes)
    .reduce((sum, axis) => sum + (view.axes[axis] === axes[axis]) * (axis === "link" ? 9 : 1), 0);
  showView(report.views.indexOf(views.reduce((a, b) => (likeness(b) > likeness(a) ? b : a))));
}

function viewMenus() {
  const { run, axes } = currentView();
  const ofRun = (number) => report.views.filter((view) => view.run === Number(number));
  const runs = distinct(report.views, "run").map((number) => [number, report.runs[number].label]);
  const menus = Object.entries(report.axes).map(([axis, label]) => {
    const values = distinct(ofRun(run).map((view) => view.axes), axis);
    const choose = (value) => showNearest(ofRun(run).filter((view) => view.axes[axis] === value));
    const options = values.map((value) => [value, value || "empty"]);
    return values.length > 1 && menu(label, axis, options, axes[axis], choose);
  });
  return [
    runs.length > 1 && menu("Run", "run", runs, run, (number) => showNearest(ofRun(number))),
    ...menus,
  ].filter(Boolean);
}

// They set the `filters` and the `search` of `chosen`. Each control's name starts with `prefix`.
function filterControls(chosen, rows, fields, show, placeholder, prefix = "") {
  const menus = fields.map((name) => {
    const values = distinct(rows, name).filter(Boolean).sort();
    const options = [["", name.endsWith("family") ? "any family" : "any"], ...values.map((value) => [value, value])];
    return values.length > 1 && menu(FILTERS[name], prefix + name, options, "", (value) => {
      chosen.filters[name] = value;
      show();
    });
  });
  const typed = afterPause(show);
  const input = ({ target }) => {
    chosen.search = target.value;
    typed();
  };
  const search = element("input", { type: "search", name: `${prefix}search`, placeholder, input });
  return [...menus.filter(Boolean), element("label", {}, "Name", search), element("output")];
}

function showView(number) {
  state.view = number;
  const focused = $("#views :focus")?.name;
  $("#views").replaceChildren(...viewMenus());
  if (focused) $(`#views [name=${focused}]`)?.focus();
  const run = report.runs[currentView().run];
  const own = cells.filter((cell) => report.views[cell.view].run === currentView().run);
  const handshakes = counted(own.reduce((sum, cell) => sum + cell.n, 0), "handshake");
  $("#outline").textContent = [
    report.runs.length > 1 && run.label,
    counted(own.length, "cell"), handshakes, run.machine, run.date,
  ].filter(Boolean).join(" · ");
  $("#doubts").replaceChildren(
    ...run.doubts.map((text) => element("p", { class: "alert grave" }, text)));
  showFindings();
  showEnvironment();
  showFiltered();
}

function onResize(show) {
  let width = innerWidth;
  addEventListener("resize", afterPause(() => {
    if (innerWidth === width) return;  // A phone's address bar changes only the height.
    width = innerWidth;
    show();
  }));
}

showWarnings();
if (cells.length) {
  $("#filters").append(...filterControls(state, cells, Object.keys(FILTERS), showFiltered, "mlkem falcon"));
  $("#filters").hidden = cells.length === 1;
  $("#filters").addEventListener("submit", (event) => event.preventDefault());
  showView(0);
  onResize(showCharts);
} else {
  $("#handshakes").hidden = $("#environment").hidden = true;
  $("#outline").textContent = "No cell has been measured yet.";
}
later(() => {});
