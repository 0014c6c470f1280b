// The sections that hold charts. One with nothing to show is hidden.

const HEATMAPS = [
  { shown: "size", tabs: { size: "Size", "round-trips": "Round trips" } },
  { shown: "median", tabs: { median: "TIME, median", p95: "TIME, p95", connect: "Connect, median" } },
];
// A tall heatmap would push its neighbour, and all else, far down the page.
const ONE_HEATMAP = [{ shown: "size", tabs: { ...HEATMAPS[0].tabs, ...HEATMAPS[1].tabs } }];
const MAX_SHORT_ROWS = 30;
const MAX_CAUSES = 4;
const MAX_REASONS = 8;

function heatmapPanel(panel, shown) {
  const choose = (name) => {
    panel.shown = name;
    const fresh = heatmapPanel(panel, shown);
    node.replaceWith(fresh);
    fresh.querySelector("[aria-pressed=true]").focus({ preventScroll: true });
  };
  const tabs = Object.entries(panel.tabs).filter(([name]) => name in chartsOf());
  const time = report.time_headings[currentView().time];
  if (!tabs.some(([name]) => name === panel.shown)) panel.shown = tabs[0][0];
  const caption = tabs.map(([name, label]) =>
    button(label.replace("TIME", time), () => choose(name), { "aria-pressed": name === panel.shown }));
  const gaps = shown.some((cell) => cell.outcome !== "ok");
  const remark = gaps && "Grey (–): unsupported. Orange (×): failed.";
  const node = figure(panel.shown, shown, { caption, remark, scroll: true });
  // Two heatmaps share a line only if both fit it.
  node.style.setProperty("--needs", `${distinct(shown, "kem").length * 50 + 160}px`);
  return node;
}

function showHeatmaps(shown) {
  $("#heatmaps").hidden = distinct(cells, "pair").length < 2 || !shown.length;
  if ($("#heatmaps").hidden) return;
  const panels = distinct(shown, "sig").length > MAX_SHORT_ROWS ? ONE_HEATMAP : HEATMAPS;
  $("#heatmaps .panels").replaceChildren(...panels.map((panel) => heatmapPanel(panel, shown)));
  $("#heatmaps .start").textContent =
    overQuic(shown[0]) ? "when the client begins its key share" : "the first SYN";
  $("#heatmaps .caveats").textContent = currentView().caveats.join(" ");
  const gaps = shown.filter((cell) => cell.outcome !== "ok");
  const reason = (cell) => `${cell.outcome}. ${cell.reason}`;
  const items = itemsByText(gaps, reason);
  const rest = items.length > MAX_REASONS ? [element("li", {}, "Choose a tile for the others.")] : [];
  $("#heatmaps .reasons").replaceChildren(...items.slice(0, MAX_REASONS), ...rest);
}

function showChart(name, pool, ...more) {
  const section = $(`#${name}`);
  section.querySelectorAll("figure, .reasons").forEach((node) => node.remove());
  const node = figure(name, pool);
  section.hidden = !node;
  if (node) section.append(node, ...more);
}

function causes(pool) {
  const told = rowsFor(chartsOf().why, pool).rows.filter((cell) => cell.why);
  const total = `${currentView().why_time}_p50`;
  told.sort((a, b) => b[total] - a[total]);
  const items = itemsByText(told, (cell) => cell.why);
  const rest = items.length > MAX_CAUSES && element("li", {}, "Choose a bar for the others.");
  return element("ul", { class: "reasons" }, items.slice(0, MAX_CAUSES), rest);
}

function showSweeps() {
  const ofRun = (sweep) => report.views[Object.keys(sweep.steps)[0]].run === currentView().run;
  const through = report.sweeps.filter((sweep) => state.view in sweep.steps);
  const figures = (through.length ? through : report.sweeps.filter(ofRun)).flatMap((sweep) => {
    const pool = cells
      .filter((cell) => cell.view in sweep.steps && passes(cell))
      .map((cell) => Object.assign(new Cell(cell.row), { step: sweep.steps[cell.view] }));
    const charts = chartsOf(report.views[Object.keys(sweep.steps)[0]]);
    return [`${sweep.parameter}-median`, `${sweep.parameter}-p95`].map((name) =>
      figure(name, pool, { chart: charts[name], caption: charts[name].title, remark: `With ${sweep.held}.` }));
  }).filter(Boolean);
  $("#sweeps .panels").replaceChildren(...figures);
  $("#sweeps").hidden = !figures.length;
}

function showCharts() {
  const shown = shownCells();
  const several = cells.length > 1 ? shown : [];
  if (cells.length === 1) $("#only-cell").replaceChildren(cellPanel(cells[0]));
  $("#only-cell").hidden = cells.length !== 1;
  showTransports(shown);
  showStacks();
  showHeatmaps(shown);
  showSettings();
  showTransfer(shown);
  showChart("anatomy", several);
  showChart("why", several, causes(several));
  showChart("pareto", shown.length > 1 ? shown : []);
  showChart("distributions", shown);
  showSweeps();
  const twins = new Set(distinct(shown, "twin"));
  showChart("runs", cells.filter((cell) => twins.has(cell.twin)));
}
