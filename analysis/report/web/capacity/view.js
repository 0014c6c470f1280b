// The view of server capacity. See capacity/model.py; the formulas are those of answers.py.

const fleet = { ...report.capacities[0].fleet };
const UNPAIRED = "Against this baseline, a ratio has no interval.";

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

// What the address leaves open is as in the views of handshakes.
const loadView = () => nearest(state.capacity.views, askedAxes(), currentView()?.axes ?? {});

// The run's own baseline first.
function loadBaselines() {
  const rated = loadView().cells.filter((cell) => cell.per_core);
  const own = rated.filter((cell) => cell.baseline === cell.pair);
  return own.length || rated.length > 1 ? [...own, ...rated.filter((cell) => !own.includes(cell))] : [];
}

function againstBaseline(cell, base) {
  if (base.baseline === base.pair) return cell.against_baseline;
  if (cell === base) return "baseline";
  // As in answers.py, a lower bound on either side makes it a ratio of CPU times.
  const byCpu = cell.bound || base.bound;
  const ratio = byCpu ? cell.server_cpu_ms / base.server_cpu_ms : base.per_core / cell.per_core;
  return ratio > 0 && Number.isFinite(ratio) ? estimated(byCpu, `${TWO_DIGITS.format(ratio)}×`) : EMPTY;
}

function fleetLead(rated, base) {
  const others = rated.filter((cell) => cell !== base).sort((a, b) => b.per_core - a.per_core);
  const cores = (cell) => element("b", {}, `${cell.bound ? "an estimated " : ""}${coresText(fleet.rate_per_s / cell.per_core)} cores`);
  const needs = (cell) => [cores(cell), ` with ${cell.pair_name}`];
  const [least, most] = others.length ? [others[0], others.at(-1)] : [base, base];
  // An estimate beside a measured figure would suggest a ratio that neither gives.
  const comparable = base && others.length > 0 && [least, most].every((cell) => cell.bound === base.bound);
  const shown = loadView().cells.filter(passes);
  const lacking = shown.length - rated.length;
  return element("p", { class: "lead" },
    `For ${counted(fleet.rate_per_s, "handshake")} a second, the server needs `,
    least === most ? needs(least) : ["from ", needs(least), " to ", needs(most)], ".",
    comparable && [` The baseline, ${base.pair_name}, needs `, cores(base), "."],
    !comparable && others.length > 0 && rated.includes(base) && ` That leaves out the baseline, ${base.pair_name}.`,
    lacking > 0 && ` ${counted(lacking, "other pair")} reached no rate.`,
    shown.some((cell) => cell.warnings) && " Read the warnings below before you rely on this.");
}

function showFleet() {
  const view = loadView();
  const rated = view.cells.filter((cell) => cell.per_core && passes(cell));
  const base = askedBaseline(loadBaselines());
  const twins = rated.some((cell) => cell.resumed_ratio);
  const columns = [
    ["Pair", (cell) => cell.pair_name],
    [`>Cores for ${count(fleet.rate_per_s)} a second`, coresOf],
    base && [">Cores against the baseline", (cell) => againstBaseline(cell, base)],
    twins && [`>Cores with ${count(100 * fleet.resumed_share)} % resumed`, mixedCoresOf],
    twins && [">Its gain in rate", gainOf],
  ].filter(Boolean);
  $("#capacity-fleet form").hidden = !rated.length;
  $("#capacity-fleet [name=resumed_share]").parentNode.hidden = !twins;
  $("#capacity-fleet .answer").replaceChildren(rated.length
    ? element("div", {},
      fleetLead(rated, base),
      plainTable(columns.map(([heading]) => heading), rated.map((cell) => columns.map(([, text]) => text(cell)))),
      note(["A range is a 95 % interval.", base && base.baseline !== base.pair ? UNPAIRED : [], view.core_notes].flat().filter(Boolean).join(" ")))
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
  return figure(name, rows, { chart, caption: name !== "capacity" && chart.title });
}

function showRates() {
  const { cells: own, steps, rate_notes: notes } = loadView();
  const measured = own.filter((cell) => cell.handshakes_per_s != null && passes(cell));
  const ids = new Set(distinct(measured, "cell_id"));
  const headings = ["Pair", ">Handshakes a second", ">95 % interval", "Limited by", ">Estimate from CPU time",
    ">CPU, ms a handshake", ">Memory, kB a handshake", ">Mbit/s in", ">Mbit/s out"];
  const rows = measured.map((cell) => [
    cell.pair_name, cell.rate_text, cell.rate_span || EMPTY, cell.limited_by, cell.estimate_text, cell.cpu_text,
    scaled(cell.server_memory_bytes, 1e3), scaled(cell.up_bytes_per_s, 125e3), scaled(cell.down_bytes_per_s, 125e3),
  ]);
  $("#capacity-rates").hidden = $("#capacity-load").hidden = !measured.length;
  $("#capacity-rates > div").replaceChildren(element("div", {},
    capacityFigure("capacity", measured), plainTable(headings, rows),
    note(notes.join(" "))));
  $("#capacity-load .panels").replaceChildren(
    ...["load-p99", "load-median"].map((name) => capacityFigure(name, steps.filter((step) => ids.has(step.cell_id)))).filter(Boolean));
}

function capacityAlerts(own) {
  const said = (cell) => (cell.outcome === "ok" ? cell.warnings : `${sentence(cell.outcome)} ${cell.reason}`);
  return groupedBy(own.filter(said), said).map(([text, some]) =>
    alertOf(`${distinct(some, "pair_name").join(", ")}: ${text}`));
}

function showCapacity() {
  if (!$("#capacity-fleet input")) {
    $("#capacity-fleet form").append(
      fleetInput("Handshakes a second to serve", "rate_per_s", 1, { min: 1 }),
      fleetInput("Resumed, in %", "resumed_share", 100, { min: 0, max: 100 }));
  }
  $("#capacity-fleet .about").textContent = loadView().about.join(" ");
  $("#capacity-fleet .alerts").replaceChildren(...capacityAlerts(loadView().cells.filter(passes)));
  showFleet();
  showRates();
}

tabs.capacity = {
  title: "Capacity",
  outline: () => [
    counted(state.capacity.views.flatMap((view) => view.cells).length, "cell"),
    state.capacity.about.machine, state.capacity.about.date,
  ],
  doubts: () => state.capacity.about.doubts,
  axes: () => loadView().axes,
  scope: () => [
    ...axisMenus(state.capacity.views, loadView(), ["link"]),
    baselineMenu(loadBaselines(), askedBaseline(loadBaselines())),
    capacityRunMenu(),
  ],
  variant: () => axisMenus(state.capacity.views, loadView(), SETTINGS),
  tally: () => [loadView().cells, "cell"],
  show: showCapacity,
};
