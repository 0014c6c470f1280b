// The part on server capacity. See capacity/model.py; the two formulas are those of answers.py.

const fleet = { run: report.capacities[0], view: 0, ...report.capacities[0].fleet };
const TWO_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const THREE_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

const scaled = (value, unit) => (value == null ? EMPTY : TWO_DIGITS.format(value / unit));
const coresText = (perCore) => THREE_DIGITS.format(fleet.rate_per_s / perCore);
const gainText = (ratio) => FIXED[2].format(1 / (1 - fleet.resumed_share + fleet.resumed_share / ratio));

function coresOf(cell) {
  const span = cell.per_core_low && cell.per_core_high &&
    ` (${coresText(cell.per_core_high)} to ${coresText(cell.per_core_low)})`;
  return `${cell.bound ? "~" : ""}${coresText(cell.per_core)}${span || ""}`;
}

function gainOf(cell) {
  if (!cell.resumed_ratio) return EMPTY;
  const span = cell.resumed_ratio_low && cell.resumed_ratio_high &&
    ` (${gainText(cell.resumed_ratio_low)} to ${gainText(cell.resumed_ratio_high)})`;
  return `${cell.resumed_ratio_estimated ? "~" : ""}${gainText(cell.resumed_ratio)}×${span || ""}`;
}

function showFleet() {
  const rated = fleet.run.views[fleet.view].cells.filter((cell) => cell.per_core);
  const columns = [
    ["Pair", (cell) => cell.pair],
    [`>Cores for ${count(fleet.rate_per_s)} a second`, coresOf],
    rated.some((cell) => cell.baseline) && [">Cores against the baseline", (cell) => cell.against_baseline],
    rated.some((cell) => cell.resumed_ratio) && [`>Rate with ${count(100 * fleet.resumed_share)} % resumed`, gainOf],
  ].filter(Boolean);
  $("#capacity-fleet form").hidden = !rated.length;
  $("#capacity-fleet [name=resumed_share]").parentNode.hidden = !rated.some((cell) => cell.resumed_ratio);
  $("#capacity-fleet .answer").replaceChildren(rated.length
    ? element("div", {},
      plainTable(columns.map(([heading]) => heading), rated.map((cell) => columns.map(([, text]) => text(cell)))),
      note([`Brackets hold 95 % intervals. ${report.capacity_notes.scaling}`, ...fleet.run.hints].join(" ")))
    : note("No cell has a rate here."));
}

function fleetInput(label, name, scale, limits) {
  const input = ({ target }) => {
    if (!target.validity.valid) return;
    fleet[name] = target.valueAsNumber / scale;
    showFleet();
  };
  const value = Number((fleet[name] * scale).toPrecision(12));
  return element("label", {}, label,
    element("input", { type: "number", name, value, step: "any", required: "", ...limits, input }));
}

function capacityFigure(name, rows) {
  const chart = report.capacity_charts[name];
  const heading = [chart.title, ...fleet.run.views[fleet.view].about];
  return figure(name, rows, { chart, heading, caption: name !== "capacity" && chart.title });
}

function showRates() {
  const { cells: own, steps } = fleet.run.views[fleet.view];
  const measured = own.filter((cell) => cell.handshakes_per_s != null);
  const headings = ["Pair", ">Handshakes a second", ">95 % interval", "Limited by", ">Estimate from CPU time",
    ">CPU, ms a handshake", ">Memory, kB a handshake", ">Mbit/s in", ">Mbit/s out"];
  const rows = measured.map((cell) => [
    cell.pair, cell.rate_text, cell.rate_span || EMPTY, cell.limited_by, cell.estimate_text, cell.cpu_text,
    scaled(cell.server_memory_bytes, 1e3), scaled(cell.up_bytes_per_s, 125e3), scaled(cell.down_bytes_per_s, 125e3),
  ]);
  $("#capacity-rates").hidden = $("#capacity-load").hidden = !measured.length;
  $("#capacity-rates > div").replaceChildren(element("div", {},
    capacityFigure("capacity", measured), plainTable(headings, rows),
    measured.some((cell) => cell.bound) && note(report.capacity_notes.lower_bound)));
  $("#capacity-load .panels").replaceChildren(
    ...["load-p99", "load-median"].map((name) => capacityFigure(name, steps)).filter(Boolean));
}

function capacityAlerts(own) {
  const said = (cell) => (cell.outcome === "ok" ? cell.warnings : `${sentence(cell.outcome)} ${cell.reason}`);
  return [
    ...fleet.run.about.doubts.map((text) => element("p", { class: "alert grave" }, text)),
    ...groupedBy(own.filter(said), said).map(([text, some]) =>
      element("p", { class: "alert" }, `${distinct(some, "pair").join(", ")}: ${text}`)),
  ];
}

function showCapacity(run, view) {
  Object.assign(fleet, { run, view });
  const focused = $("#capacity-fleet .heading :focus")?.name;
  const choices = (items) => items.map((item, number) => [number, item.label]);
  $("#capacity-fleet .heading .controls").replaceChildren(...[
    report.capacities.length > 1 && menu("Run", "capacity-run", choices(report.capacities),
      report.capacities.indexOf(run), (number) => showCapacity(report.capacities[number], 0)),
    run.views.length > 1 && menu("Link and settings", "capacity-view", choices(run.views), view,
      (number) => showCapacity(run, Number(number))),
  ].filter(Boolean));
  if (focused) $(`#capacity-fleet [name=${focused}]`).focus();
  const { machine, date, facts, calibrations, load } = run.about;
  $("#capacity-fleet .about").textContent = [...run.views[view].about, `${machine} · ${date}`].join(" ");
  $("#capacity-fleet .alerts").replaceChildren(...capacityAlerts(run.views[view].cells));
  $("#capacity-facts div").replaceChildren(element("dl", {}, definitions([
    ["Load", load], ...facts.flat(),
    ...calibrations.map(([link, asked, found]) => [`Link ${link}`, `Asked: ${asked}. Measured: ${found}`]),
  ])));
  showFleet();
  showRates();
}

$("#capacity-fleet form").append(
  fleetInput("Handshakes a second to serve", "rate_per_s", 1, { min: 1 }),
  fleetInput("Resumed, in %", "resumed_share", 100, { min: 0, max: 100 }));
$("#capacity-fleet form").addEventListener("submit", (event) => event.preventDefault());
if (cells.length) {
  $("#outline").after(note(element("a", { href: "#capacity" }, "Server capacity"), " follows the handshakes."));
} else if (!report.devices.length) {
  $("#outline").textContent = "How many handshakes a second the server sustains, and how many cores a load needs.";
}
showCapacity(fleet.run, 0);
onResize(showRates);
