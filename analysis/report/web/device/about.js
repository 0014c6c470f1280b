// What stands above a host's figures.

// At no power, every pair would pass every budget for energy.
const LEAST_WATTS = 1e-6;
const MAX_ANOMALIES = 8;
const TYPED_LABELS = { power_w: "Power above idle, W", radio_uj_per_byte: "Radio, µJ a byte" };

function showDeviceAlerts() {
  const failed = measuredRows().filter((row) => row.outcome !== "ok");
  const item = (row) => element("li", {},
    `${[fullName(row), row.implementation, row.operation].filter(Boolean).join(", ")}: ${row.reason}`);
  $("#device-head .alerts").replaceChildren(...[
    !measuredRows().length && element("p", { class: "alert" }, "Nothing has been measured on this host yet."),
    failed.length > 0 && element("details", {},
      element("summary", {}, `${counted(failed.length, "measurement")} failed`),
      element("ul", { class: "reasons" }, failed.map(item))),
  ].filter(Boolean));
}

function showAssumed(changed) {
  const fields = {
    power_w: [lacks("energy_uj"), LEAST_WATTS],
    radio_uj_per_byte: [lacks("radio_estimate_uj") && (!lacks("size_bytes") || workLacksRadio())],
  };
  const inputs = Object.entries(fields).flatMap(([name, [lacking, least]]) => {
    return lacking && !lacks("mean_us") ? numberField(TYPED_LABELS[name], name, bench.typed[name], (value) => {
      bench.typed[name] = value;
      changed();
    }, least) : [];
  });
  const what = fields.power_w[0] ? "No meter measured this host's energy." : "The bench was given no energy per byte for a radio.";
  const modems = advised().links.filter(({ radio }) => radio).map(({ name }) => name);
  const meanwhile = fields.radio_uj_per_byte[0] && modems.length > 0 &&
    ` Until you type one for the radio, a handshake on ${modems.join(" or ")} counts a modem's power.`;
  $("#assumed").hidden = !inputs.length;
  $("#assumed").replaceChildren(note(what, meanwhile, " For an estimate, give:"), ...inputs);
}

// A note in view.html may hold only for one sort of host.
function showHostsNotes() {
  const { is_chip: chip, in_rounds: rounds } = bench.device;
  const holds = { chip, linux: !chip, "format-1": !rounds };
  for (const node of document.querySelectorAll("[data-for]")) node.hidden = !holds[node.dataset.for];
}

function showPowerNote() {
  $("#no-power").hidden = bench.device.is_chip || bench.tables.powers.length > 0;
}

function showAnomalies() {
  const item = ({ title, evidence, check }) =>
    element("li", { "data-check": check }, element("b", {}, `${title}. `), evidence);
  const items = bench.tables.anomalies.map(item);
  const rest = items.splice(MAX_ANOMALIES);
  $("#device-anomalies").hidden = !bench.device.searched;
  $("#device-anomalies > div").replaceChildren(...[
    element("p", {}, bench.device.searched),
    items.length > 0 && element("ul", {}, items),
    rest.length > 0 &&
      element("details", {}, element("summary", {}, `${count(rest.length)} more`), element("ul", {}, rest)),
  ].filter(Boolean));
}
