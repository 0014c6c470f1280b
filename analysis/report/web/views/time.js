// The view of times.

const TIME_MAPS = {
  shown: "median",
  labels: { median: "TIME, median", p95: "TIME, p95", connect: "Connect, median" },
};

function showSweeps() {
  const ofRun = (sweep) => report.views[Object.keys(sweep.steps)[0]].run === currentView().run;
  const through = report.sweeps.filter((sweep) => state.view in sweep.steps);
  const figures = (through.length ? through : report.sweeps.filter(ofRun)).flatMap((sweep) => {
    const pool = poolOf("sweep", sweep);
    const charts = chartsOf(report.views[Object.keys(sweep.steps)[0]]);
    return [`${sweep.parameter}-median`, `${sweep.parameter}-p95`].map((name) =>
      figure(name, pool, { chart: charts[name], caption: charts[name].title, remark: `With ${sweep.held}.` }));
  }).filter(Boolean);
  $("#sweeps .panels").replaceChildren(...figures);
  $("#sweeps").hidden = !figures.length;
}

function showTime() {
  const shown = shownCells();
  showFindings("How long it takes");
  showOnlyCell((cell) => [element("h2", {}, cell.pair_name), tiles(cell)]);
  showSweeps();
  showTransports(shown);
  showStacks();
  showHeatmap(TIME_MAPS, shown);
  $("#heatmaps .start").textContent =
    shown.some(overQuic) ? "when the client begins its key share" : "the first SYN";
  $("#heatmaps .caveats").textContent = currentView().caveats.join(" ");
  showChart("distributions", shown);
  showSettings();
  showTransfer(shown);
  showChart("runs", poolOf("twins"));
  showTable();
}

if (cells.some((cell) => cell.outcome === "ok")) tabs.time = { ...ofHandshakes, title: "Time", show: showTime };
