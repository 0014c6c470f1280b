// The view of the environment: warnings, published figures, links, hosts and software.

const MAX_OPEN_DOUBTS = 5;

function fillSection(id, ...parts) {
  $(`#${id}`).hidden = false;
  $(`#${id} > div`).replaceChildren(element("div", {}, parts));
}

const factList = (facts) => element("dl", { class: "facts" }, definitions(facts));

function showWarnings() {
  const doubts = itemsByText(doubtedCells, (cell) => cell.warnings, fullCellName);
  const first = [...report.warnings.map((text) => element("li", {}, text)), ...doubts.splice(0, MAX_OPEN_DOUBTS)];
  fillSection("warnings",
    first.length ? element("ul", {}, first) : note("None."),
    doubts.length > 0 && element("details", {},
      element("summary", {}, `${count(doubts.length)} more`), element("ul", {}, doubts)));
}

function showPublished(paper) {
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
  fillSection("published", element("p", {}, paper.credit), note(paper.note), plainTable(headings, rows));
}

function showRun(run) {
  const whose = () => report.runs.length > 1 && note(`Of the run ${run.label}.`);
  showFindings("What else to know of these figures");
  $("#published").hidden = true;
  if (run.published) showPublished(run.published);
  fillSection("calibration", whose(), run.calibrations.length
    ? factList(run.calibrations.map(([link, asked, measured]) =>
      [link, [`Asked: ${asked}.`, element("br"), `Measured: ${measured}`]]))
    : note("No link was calibrated."));
  fillSection("environment", whose(), run.facts.map(factList));
}

function showDeviceFacts(device) {
  $("#device-facts h2").textContent = `The ${device.is_chip ? "chip" : "host"} of the bench`;
  fillSection("device-facts", report.devices.length > 1 && note(`Of ${device.label}.`), factList(device.facts));
}

function showCapacityFacts({ label, about: { facts, calibrations, load } }) {
  fillSection("capacity-facts", report.capacities.length > 1 && note(`Of the run ${label}.`), factList([
    ["Load", load], ...facts.flat(),
    ...calibrations.map(([link, asked, found]) => [`Link ${link}`, `Asked: ${asked}. Measured: ${found}`]),
  ]));
}

tabs.environment = {
  title: "Environment",
  outline: () => tabs[tabNames()[0]].outline?.() ?? [],
  doubts: () => [
    ...(cells.length ? ofHandshakes.doubts() : []),
    ...(state.device?.doubts ?? []),
    ...(state.capacity?.about.doubts ?? []),
  ],
  scope: () => [...(cells.length ? [...axisMenus(viewsOfRun(), currentView(), ["link"]), runMenu()] : []), hostMenu(), capacityRunMenu()],
  variant: () => (cells.length ? ofHandshakes.variant() : []),
  tally: () => (cells.length && currentRun().published ? ofHandshakes.tally() : null),
  show() {
    showWarnings();
    if (cells.length) showRun(currentRun());
    if (state.device) showDeviceFacts(state.device);
    if (state.capacity) showCapacityFacts(state.capacity);
  },
};
