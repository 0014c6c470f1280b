// The pairs or algorithms in three groups: those that fit the budgets, may fit, and do not.

const ADVICE_ROWS = 8;

function energyField(row, withRadio) {
  const { uj, unknown, basis } = energyOf(row, withRadio);
  if (uj == null) return "unknown";
  if (unknown.length) return [`at least ${joules(uj, basis, row.digits)}`, note(`${unknown[0]} unknown`)];
  return [joules(uj, basis, row.digits), (withRadio
    ? [`computation ${joules(row.energy_uj, row.energy_basis, row.digits)},`, `radio ${joules(row.radio_estimate_uj, "estimate")}`]
    : ["computation alone"]).map((text) => note(text))];
}

function adviceGroup(name, title, headings, rows) {
  if (!rows.length) return null;
  const open = () => {
    advice.opened.add(name);
    showAdvice();
    Object.assign($(`[data-group=${name}] tbody`).rows[ADVICE_ROWS], { tabIndex: -1 }).focus({ preventScroll: true });
  };
  const shown = advice.opened.has(name) ? rows : rows.slice(0, ADVICE_ROWS);
  return element("div", { "data-group": name },
    element("h3", {}, title),
    plainTable(headings, shown),
    shown.length < rows.length && button(`Show all ${count(rows.length)}`, open, { class: "more" }));
}

function adviceLead(fit, open, all, budgets) {
  const [noun, whose] = forHandshakes() ? ["pair", `${budgets.side}'s`] : ["algorithm", "device's"];
  const some = (rows) => `${count(rows.length)} of ${counted(all, `measured ${noun}`)}${isFiltered() ? " within the filters" : ""}`;
  const unsure = budgets.elsewhere ? "but only their level and bytes can be checked" : "but a figure for one budget is unknown";
  const lead = !fit.length && open.length
    ? `${some(open)} may fit the ${whose} budgets, ${unsure}.`
    : `${some(fit)} ${fit.length === 1 ? "fits" : "fit"} the ${whose} budgets.`;
  const pool = fit.length ? fit : open;
  const least = (field, rows) => rows.filter((row) => row[field] != null).sort((a, b) => a[field] - b[field])[0];
  const named = (words, row) => row && [` ${words} is `, element("b", {}, row.name), `, with ${count(row.size_bytes)} bytes`,
    row.time_us != null && !budgets.elsewhere && ` and a median of ${duration(row.time_us, row.digits)}`, "."];
  return element("p", { class: "lead" }, lead,
    named("The smallest standardised one", least("size_bytes", pool.filter((row) => row.standard))),
    !forHandshakes() && !budgets.elsewhere && named("The fastest", least("time_us", pool)),
    fit.length > 0 && open.length > 0 && ` ${count(open.length)} more may fit, ${unsure}.`);
}

// A failure on a larger message does not touch the figures for the other sizes.
function failedAlgorithms() {
  const failed = bench.tables.operations.filter((row) =>
    row.outcome === "failed" && (row.message_bytes == null || row.message_bytes === messageAdvised()));
  return [...new Set(failed.map((row) => row.name))];
}

function adviceNotes(rows) {
  const failed = failedAlgorithms();
  const caveats = [...new Map(rows.flatMap((row) => row.caveats))];
  const listed = (pairs) => groupedBy(pairs, ([, text]) => text).map(([text, group]) =>
    element("li", {}, element("b", {}, group.map(([name]) => name).join(", ")), `: ${text}`));
  const outside = forHandshakes() ? bench.device.outside_tls : [];
  const payloads = advised().frames.map(({ name, payload_bytes }) => `${payload_bytes} bytes in ${name}`);
  const more = outside.length > 1 && ` and ${count(outside.length - 1)} more`;
  return [
    caveats.length > 0 && element("ul", { class: "reasons" }, listed(caveats)),
    outside.length > 0 && element("details", {},
      element("summary", {}, `Not TLS, and so in no pair: ${outside[0][0]}`, more),
      element("ul", { class: "reasons" }, listed(outside))),
    note(`A frame carries at most ${payloads.join(", ")}. Headers for fragments, TCP and IP are not counted.`),
    failed.length > 0 && note(`The bench failed on ${failed.join(", ")}. The list of failed measurements above says why.`),
    note(`${failed.length ? "Whatever else" : "What"} is not listed${isFiltered() ? " is left out by the filters, or" : ""} was not measured: `,
      element("code", {}, `pqtls bench${onChip() ? " --target T" : ""} --kem A --sig B`), " measures it.",
      forHandshakes() && (onChip() || advice.handshake !== "plain") && " For this handshake, the run must have the pair too."),
  ];
}

function adviceBasis() {
  const [chosen, lacked] = [deviceClass(), processorLacked()];
  const host = `${bench.device.label} (${bench.device.machine})`;
  const remedy = onChip() ? "Choose a Linux host, or run `pqtls bench` on one" : "Choose an emulated one as the host, or measure one with `pqtls bench --target rp2040`";
  return [
    !forHandshakes() ? workBasis() : onChip() ? chipBasis(linkAdvised()) : handshakeAdvised().basis,
    lacked
      ? `This class is ${lacked}, and ${host} is not, so its time, memory and energy are not held against these budgets. ${remedy}.`
      : `Time, memory and energy are those of ${host}, not of another device.`,
    chosen?.assumption,
  ].filter(Boolean).join(" ").split("`").map((text, place) => (place % 2 ? element("code", {}, text) : text));
}

function advisedRows() {
  if (!forHandshakes()) return workRows();
  const link = linkAdvised();
  // A handshake that failed has one row, for both sides.
  return (link ? bench.tables.linked.filter((row) => row.link === link.name) : bench.tables.priced)
    .filter((row) => row.handshake === advice.handshake)
    .filter((row) => row.side === advice.budgets.side || row.outcome !== "ok");
}

// By heading. A class for another kind of processor gets no figure of this host's.
function adviceColumns(budgets) {
  const costs = {
    ">Median time": (row) => duration(row.time_us, row.digits),
    ">Tail": (row) => [duration(row.tail_us, row.digits), row.tail_us != null && note(row.tail_basis)],
    ">Memory": (row) => amount(row.memory_bytes),
    ...(onChip() && { ">Flash": (row) => amount(row.flash_bytes) }),
    ">Energy": (row) => energyField(row, budgets.radio),
  };
  return {
    Level: (row) => row.level,
    ">Bytes": (row) => count(row.size_bytes),
    ...(!budgets.elsewhere && costs),
    ...(!forHandshakes() && { ">Public key": (row) => amount(row.key_bytes) }),
    ...Object.fromEntries(advised().frames.map(({ name, column }) => [`>${name} frames`, (row) => count(row[column])])),
  };
}

// What the reader can do about rows whose energy is not wholly known.
function energyRemedies(rows, withRadio) {
  const unknown = rows.flatMap((row) => energyOf(row, withRadio).unknown);
  const field = (name) => $(`#assumed [name=${name}]`) && bench.typed[name] == null && `“${TYPED_LABELS[name]}” above`;
  const [power, radio] = [field("power_w"), field("radio_uj_per_byte")];
  const remedies = [
    power && unknown.includes("computation") && `For the energy of computing, fill in ${power}.`,
    radio && unknown.includes("radio") &&
      `To check the energy, fill in ${radio}, or untick “Count the radio” to check that of computing alone.`,
  ].filter(Boolean);
  return remedies.length > 0 && element("p", { class: "alert" }, remedies.join(" "));
}

function verdictParts(found, budgets) {
  const tooWeak = (row) => levelReason(row, budgets.level) != null;
  const bySize = (a, b) => b.standard - a.standard || a.size_bytes - b.size_bytes;
  const order = forHandshakes() || budgets.elsewhere ? bySize : (a, b) => a.time_us - b.time_us;
  const rows = found.map((row) => ({ ...row, ...judge(row, budgets) }))
    // Near misses first. A row of too low a level is none.
    .sort((a, b) => tooWeak(a) - tooWeak(b) || a.over.length - b.over.length || order(a, b));
  const fit = rows.filter((row) => !row.over.length && !row.unknown.length);
  const open = rows.filter((row) => !row.over.length && row.unknown.length);
  const columns = adviceColumns(budgets);
  const named = (row) => [row.name, note(marksOf(row, budgets).join("; "))];
  const figures = (row) => [named(row), ...Object.values(columns).map((text) => text(row))];
  const headings = [forHandshakes() ? "KEM × signature" : "Algorithm", ...Object.keys(columns)];
  const unchecked = (row) => row.unknown.length > 0 && `not checked: ${row.unknown.join("; ")}`;
  return [
    adviceLead(fit, open, rows.length, budgets),
    !budgets.elsewhere && budgets.energy_uj != null && energyRemedies(open, budgets.radio),
    adviceGroup("fit", "These fit", headings, fit.map(figures)),
    adviceGroup("unknown", "These may fit, but cannot be checked", [...headings, "Not checked"],
      open.map((row) => [...figures(row), sentence(row.unknown.join("; "))])),
    adviceGroup("over", "These do not fit", [headings[0], "Why not"],
      rows.filter((row) => row.over.length).map((row) =>
        [named(row), [...row.over, unchecked(row)].filter(Boolean).map((text) => element("div", {}, text))])),
    ...adviceNotes(rows),
  ];
}

// Why there is nothing to judge, if a chip is the reason.
function chipObstacle() {
  if (!onChip() || !forHandshakes()) return null;
  if (advice.budgets.side !== "client") return [element("p", {}, "A microcontroller's handshakes are given only for the client.")];
  // Computing alone must not pass for the time on the class's link.
  const lacksLink = deviceClass()?.link && !linkAdvised();
  return !advisedRows().length || lacksLink ? askForRun() : null;
}

function showAdvice() {
  const rows = advisedRows().filter(passes).map(withEstimates);
  const budgets = { ...advice.budgets, radio: countsRadio(rows), elsewhere: processorLacked() };
  $("#advice [name=radio]").checked = budgets.radio;
  $("#advice-basis").replaceChildren(...adviceBasis());
  const parts = $("#advice form :invalid")
    ? [element("p", {}, "A budget must be a number from 0 up, or empty.")]
    : chipObstacle() ?? verdictParts(rows, budgets);
  $("#verdict").replaceChildren(...parts.filter(Boolean));
  showOnLinks();
}

function beginAdvice() {
  // A class's budgets are for its own link.
  const link = deviceClass()?.link;
  if (onChip() && advice.onLink && link && link !== linkChoice.link) advice.class = "";
  beginWork();
  showBudgets();
  showAdvice();
}
