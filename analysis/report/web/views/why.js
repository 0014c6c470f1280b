// The view of causes.

const TRIP_MAPS = { shown: "round-trips", labels: { "round-trips": "Round trips" } };
const MAX_CAUSES = 4;

function causes(pool) {
  const told = rowsFor(chartsOf().why, pool).rows.filter((cell) => cell.why);
  const total = `${currentView().why_time}_p50`;
  told.sort((a, b) => b[total] - a[total]);
  const items = itemsByText(told, (cell) => cell.why);
  const rest = items.length > MAX_CAUSES && element("li", {}, "The table below has the others.");
  return items.length > 0 && element("ul", { class: "reasons" }, items.slice(0, MAX_CAUSES), rest);
}

function showWhy() {
  const shown = shownCells();
  showFindings("Why it takes that long");
  showChart("why", shown, { chart: cells.length > 1 ? "why" : "cell-why", after: causes(shown) });
  showOnlyCell((cell) => ladderPanels(cell, "h2"));
  showHeatmap(TRIP_MAPS, shown);
  showTable();
}

if (cells.some((cell) => cell.outcome === "ok")) tabs.why = { ...ofHandshakes, title: "Why", show: showWhy };
