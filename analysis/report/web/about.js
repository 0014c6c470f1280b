// Published figures, warnings, the environment and the calibration.

function showPublished() {
  const paper = report.runs[currentView().run].published;
  $("#published").hidden = !paper;
  if (!paper) return;
  const rows = paper.rows.filter(({ key }) => passes(cells[key])).map((row) => {
    const cell = cells[row.key];
    const [ours, isTime] = [cell[row.column], row.column.includes("_ms")];
    return [
      [cellLink(cell), note([row.column, `link ${cell.link}`, cell.settings_name].filter(Boolean).join(", "))],
      row.published.toLocaleString("en"),
      isTime ? timeText(cell, row.column) : count(ours),
      ours == null ? EMPTY : `${row.ratio}×`,
      isTime ? interval(cell, row.column) : "",
    ];
  });
  const headings = ["Figure", ">Published", ">Ours", ">Ratio", ">Our 95 % interval"];
  $("#published div").replaceChildren(
    element("p", {}, paper.credit), note(paper.note), plainTable(headings, rows));
}

function showWarnings() {
  const items = [
    report.warnings.map((text) => element("li", {}, text)),
    itemsByText(cells.filter((cell) => cell.warnings), (cell) => cell.warnings, "cell_id"),
  ].flat();
  const [first, rest] = [items.splice(0, report.warnings.length + 5), items];
  $("#warnings div").append(element("div", {},
    first.length ? element("ul", {}, first) : note("None."),
    rest.length > 0 && element("details", {},
      element("summary", {}, `${count(rest.length)} more`), element("ul", {}, rest))));
}

function showEnvironment() {
  const run = report.runs[currentView().run];
  $("#environment div").replaceChildren(element("div", {},
    report.runs.length > 1 && note(`Of the run ${run.label}.`),
    run.facts.map((facts) => element("dl", {}, definitions(facts))),
    element("h3", {}, "Links, as probes measured them"),
    run.calibrations.length
      ? element("dl", {}, definitions(run.calibrations.map(([link, asked, measured]) =>
        [link, [`Asked: ${asked}.`, element("br"), `Measured: ${measured}`]])))
      : note("No link was calibrated.")));
}
