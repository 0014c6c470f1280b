// The part on server capacity. See capacity/model.py; the formulas are those of answers.py.

const fleet = { run: report.capacities[0], view: 0, ...report.capacities[0].fleet };
const TWO_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });

const scaled = (value, unit) => (value == null ? EMPTY : TWO_DIGITS.format(value / unit));
const coresText = (needed) => FIXED[needed < 1 ? 2 : needed < 20 ? 1 : 0].format(needed);
const gain = (ratio) => 1 / (1 - fleet.resumed_share + fleet.resumed_share / ratio);
const estimated = (mark, text) => `${mark ? "~" : ""}${text}`;

function coresOf(cell) {
  const [needed, least, most] = [cell.per_core, cell.per_core_high, cell.per_core_low].map((rate) =>
    rate && coresText(fleet.rate_per_s / rate));
  if (cell.bound) return `~${needed} (at most ${coresText(fleet.rate_per_s * cell.cores / cell.handshakes_per_s)})`;
  return least && most ? `${needed} (${least} to ${most})` : needed;
}

function mixedCoresOf(cell) {
  if (!cell.resumed_ratio) return EMPTY;
  return estimated(cell.resumed_ratio_estimated, coresText(fleet.rate_per_s / cell.per_core / gain(cell.resumed_ratio)));
}

function gainOf(cell) {
  if (!cell.resumed_ratio) return EMPTY;
  const [value, low, high] = [cell.resumed_ratio, cell.resumed_ratio_low, cell.resumed_ratio_high].map((ratio) =>
    ratio && FIXED[2].format(gain(ratio)));
  return estimated(cell.resumed_ratio_estimated, low && high ? `${value}× (${low} to ${high})` : `${value}×`);
}

function showFleet() {
  const view = fleet.run.views[fleet.view];
  const rated = view.cells.filter((cell) => cell.per_core);
  const twins = rated.some((cell) => cell.resumed_ratio);
  const columns = [
    ["Pair", (cell) => cell.pair],
    [`>Cores for ${count(fleet.rate_per_s)} a second`, coresOf],
    rated.some((cell) => cell.baseline) && [">Cores against the baseline", (cell) => cell.against_baseline],
    twins && [`>Cores with ${count(100 * fleet.resumed_share)} % resumed`, mixedCoresOf],
    twins && [">Its gain in rate", gainOf],
  ].filter(Boolean);
  $("#capacity-fleet form").hidden = !rated.length;
  $("#capacity-fleet [name=resumed_share]").parentNode.hidden = !twins;
  $("#capacity-fleet .answer").replaceChildren(rated.length
    ? element("div", {},
      plainTable(columns.map(([heading]) => heading), rated.map((cell) => columns.map(([, text]) => text(cell)))),
      note(["A range is a 95 % interval.", ...view.core_notes].join(" ")))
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
  const { cells: own, steps, rate_notes: notes } = fleet.run.views[fleet.view];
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
    note(notes.join(" "))));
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
