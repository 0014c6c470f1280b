// The one bar of filters. A view brings the menus of the links and settings that it has.

const NO_FILTERS = Object.fromEntries(["search", ...Object.keys(report.filters)].map((name) => [name, null]));
const [filterBar, searchField] = [$("#filters"), $("#search input")];

// Names each axis in which these views differ, so that the address leads back to this view.
// A device's handshake then follows the view again.
function viewAddress(views, view) {
  const axes = Object.keys(report.axes).filter((axis) => views.some((other) => other.axes[axis] !== view.axes[axis]));
  return { ...Object.fromEntries(axes.map((axis) => [axis, view.axes[axis]])), handshake: null };
}

// A setting that follows from the earlier ones, as the sessions do from the mode, is no choice.
function offersChoice(views, axis) {
  const earlier = SETTINGS.slice(0, SETTINGS.indexOf(axis));
  const kinds = (axes) => new Set(views.map((view) => JSON.stringify(axes.map((each) => view.axes[each])))).size;
  return axis === "link" || kinds([...earlier, axis]) > kinds(earlier);
}

// A study need not have every combination, so a choice leads to the nearest view that has it.
function axisMenus(views, shown, axes) {
  return axes.filter((axis) => offersChoice(views, axis)).map((axis) => {
    const options = [...new Set(views.map((view) => view.axes[axis]))].map((value) => [value, value || "empty"]);
    return menu(report.axes[axis], axis, options, shown.axes[axis], (value) =>
      choose(viewAddress(views, nearest(views.filter((view) => view.axes[axis] === value), shown.axes))));
  });
}

function baselineMenu(choices, baseline) {
  const options = choices.map((cell) => [pairAddress(cell), cell.pair_name]);
  return baseline && menu("Baseline", "baseline", options, pairAddress(baseline), (pair) => choose({ baseline: pair }));
}

const labelMenu = (title, name, items, shown, change = (label) => choose({ [name]: label })) =>
  items.length > 1 && menu(title, name, items.map(({ label }) => [label, label]), shown.label, change);

function runMenu() {
  const runs = distinct(report.views, "run").map((number) => report.runs[number]);
  return labelMenu("Run", "run", runs, currentRun(), (label) => {
    const view = nearest(viewsOfRun(report.runs.findIndex((run) => run.label === label)), currentView().axes);
    choose({ run: label, ...viewAddress(report.views, view) });
  });
}

const hostMenu = () => state.device &&
  menu("Host", "host", report.devices.map(({ label }) => [label, label]), state.device.label, (host) => choose({ host }));
const capacityRunMenu = () => labelMenu("Capacity run", "capacity-run", report.capacities, state.capacity);

const pairMenus = () => Object.entries(report.filters).map(([field, { title, options }]) =>
  menu(title, field, [["", "any"], ...options], state.filters[field] ?? "", (value) => choose({ [field]: value || null })));

function clearFilters() {
  choose(NO_FILTERS);
  $("#main").focus({ preventScroll: true });
}

function showTally([rows, noun]) {
  const shown = rows.filter(passes).length;
  const chosen = Object.entries(state.filters).map(([field, value]) =>
    `${report.filters[field].title}: ${report.filters[field].options.find(([each]) => each === value)[1]}`);
  $("#narrowed output").textContent = [`${count(shown)} of ${counted(rows.length, noun)}`, ...chosen].join(" · ");
  $("#narrowed button")?.remove();
  if (isFiltered()) $("#narrowed").append(button("Clear filters", clearFilters, { class: "quiet" }));
}

function showFilters(tab) {
  const tally = tab.tally?.();
  const groups = { scope: tab.scope?.(), variant: tab.variant?.(), pairs: tally ? pairMenus() : [] };
  for (const [id, menus = []] of Object.entries(groups)) $(`#${id}`).replaceChildren(...menus.filter(Boolean));
  $("#search").hidden = $("#narrowed").hidden = !tally;
  $("#unfold").hidden = !tally && !$("#variant select");
  filterBar.classList.toggle("filtered", isFiltered());
  filterBar.hidden = !tally && ![...filterBar.querySelectorAll("select")].some((select) => select.length > 1);
  if (tally) showTally(tally);
  // Paper has no menus.
  const said = [...filterBar.querySelectorAll("select")].filter((select) => select.selectedOptions[0]?.text !== "any")
    .map((select) => `${select.parentNode.firstChild.textContent}: ${select.selectedOptions[0]?.text}`);
  $("#printed-filters").textContent = [tab.title, ...said, state.search && `Search: ${state.search}`].filter(Boolean).join(" · ");
}

$("#unfold").addEventListener("click", ({ currentTarget }) =>
  currentTarget.setAttribute("aria-expanded", filterBar.classList.toggle("unfolded")));
// One search is one step of the history, however many pauses it was typed with.
searchField.addEventListener("input", afterPause(() =>
  choose({ search: searchField.value || null }, { replace: Boolean(state.search && searchField.value) })));
addEventListener("submit", (event) => event.preventDefault());
