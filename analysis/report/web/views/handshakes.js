// What the views of a run's handshakes share: their menus, their findings and their charts' sections.

const MAX_REASONS = 8;

const ofHandshakes = {
  outline() {
    const run = currentRun();
    const own = cells.filter((cell) => report.views[cell.view].run === currentView().run);
    const handshakes = counted(own.reduce((sum, cell) => sum + cell.n, 0), "handshake");
    return [counted(own.length, "cell"), handshakes, run.machine, run.date];
  },
  doubts: () => [...currentRun().doubts, currentView().partial],
  axes: () => currentView().axes,
  baseline: () => state.baseline,
  scope: () => [...axisMenus(viewsOfRun(), currentView(), ["link"]), baselineMenu(baselineChoices(), state.baseline), runMenu()],
  variant: () => axisMenus(viewsOfRun(), currentView(), SETTINGS),
  tally: () => cells.length > 1 && [cells.filter((cell) => cell.view === state.view), "cell"],
};

function showFindings(title) {
  const found = findingsOf(state.tab);
  $("#findings").hidden = !found.length;
  $("#findings").replaceChildren(
    element("h2", {}, title), note(currentView().about.join(" ")),
    element("dl", { class: "findings" }, definitions(found)));
}

// A section with nothing to show is hidden.
function showChart(id, pool, { chart = id, after } = {}) {
  const section = $(`#${id}`);
  section.querySelectorAll("figure, .reasons").forEach((node) => node.remove());
  const node = figure(chart, pool);
  section.hidden = !node;
  if (node) section.append(...[node, after].filter(Boolean));
}

// A report of one cell has nothing to compare, and shows that cell's own parts.
function showOnlyCell(parts) {
  $("#only-cell").hidden = cells.length !== 1;
  if (cells.length === 1) $("#only-cell").replaceChildren(element("div", {}, parts(cells[0])));
}

// `maps.labels` has the charts that the reader may switch between.
function heatmapFigure(maps, shown) {
  const switchTo = (name) => {
    maps.shown = name;
    const fresh = heatmapFigure(maps, shown);
    node.replaceWith(fresh);
    fresh.querySelector("[aria-pressed=true]").focus({ preventScroll: true });
  };
  const offered = Object.entries(maps.labels).filter(([name]) => name in chartsOf());
  const time = report.time_headings[currentView().time];
  if (!offered.some(([name]) => name === maps.shown)) maps.shown = offered[0][0];
  const caption = offered.length > 1 && offered.map(([name, label]) =>
    button(label.replace("TIME", time), () => switchTo(name), { "aria-pressed": name === maps.shown }));
  const gaps = shown.some((cell) => cell.outcome !== "ok");
  const remark = gaps && "Grey (–): unsupported. Orange (×): failed.";
  const node = figure(maps.shown, shown, { caption, remark, scroll: true });
  return node;
}

function showHeatmap(maps, shown) {
  const section = $("#heatmaps");
  section.querySelectorAll("figure, .reasons").forEach((node) => node.remove());
  section.hidden = !shown.length || cells.every((cell) => cell.pair === cells[0].pair);
  if (section.hidden) return;
  const gaps = shown.filter((cell) => cell.outcome !== "ok");
  const items = itemsByText(gaps, (cell) => `${cell.outcome}. ${cell.reason}`);
  const rest = items.length > MAX_REASONS && element("li", {}, "Choose a tile for the others.");
  // A small map shares its line with the next section.
  section.style.flexBasis = `max(50% - 8px, ${distinct(shown, "kem").length * 60 + 280}px)`;
  section.append(heatmapFigure(maps, shown));
  if (items.length) section.append(element("ul", { class: "reasons" }, items.slice(0, MAX_REASONS), rest));
}
