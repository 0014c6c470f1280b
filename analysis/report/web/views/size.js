// The view of sizes.

const SIZE_MAPS = { shown: "size", labels: { size: "Size" } };

function showSize() {
  const shown = shownCells();
  showFindings("What the bytes come to");
  if (cells.length > 1) showChart("anatomy", shown);
  else showChart("anatomy", shown, { chart: "cell-anatomy" });
  showHeatmap(SIZE_MAPS, shown);
  showChart("pareto", shown.length > 1 ? shown : []);
  showTable();
}

if (cells.some((cell) => cell.total_bytes)) tabs.size = { ...ofHandshakes, title: "Size", show: showSize };
