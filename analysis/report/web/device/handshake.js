// A handshake on a link, with each host as the client. See docs/guides/device-handshake.md.

const LINK_PAIRS = 6;
// The filters choose for the table and for both charts.
const linkChoice = { link: null, handshake: "plain" };
panelStates["link-time"].chosen = panelStates["link-energy"].chosen = linkChoice;
const isChosen = (row) => row.link === linkChoice.link && row.handshake === linkChoice.handshake;
const chosenLink = () => advised().links.find(({ name }) => name === linkChoice.link);
let linkedHosts;

function radioBasis({ radio }) {
  const typed = bench.typed.radio_uj_per_byte;
  if (typed != null) return `The radio's energy is ${typed} µJ, as typed, for each byte of TLS: the handshake, the request and the response.`;
  if (radio) return `The radio's energy is ${radio}.`;
  return `The radio's energy on this link is unknown. Fill in “${TYPED_LABELS.radio_uj_per_byte}” above, or give the bench --radio.`;
}

function chipBasis(link) {
  const where = link
    ? `The time is predicted on the link ${link.name}, from the SYN to the end of the response. ${radioBasis(link)}`
    : "The time is that of computing alone, and the radio's energy is that of the handshake's bytes alone.";
  return `This is for the handshake “${advice.handshake}”, from a run's bytes and the emulated chip's operations. ` +
    `${where} The TLS library's own code and buffers are left out.`;
}

function askForRun() {
  const { run_command: command, run_folder: folder } = advised();
  const quoted = /^[\w.][\w.-]*$/.test(bench.device.run) ? bench.device.run : `'./${bench.device.run.replaceAll("'", "'\\''")}'`;
  return [
    ...(advised().lacks ? [element("p", {}, advised().lacks)] : []),
    element("p", {}, "A handshake on this chip needs the bytes of a run on an unshaped link, with its captures. " +
      "This report has none for the chip's algorithms and the chosen handshake. " +
      "In the folder that holds the bench's folder, run:"),
    ...[command, `pqtls report ${folder} ${quoted}`].map((text) => element("p", {}, element("code", {}, text))),
  ];
}

// Every host's rows, which are unpacked only once, and only in a report that has some.
function hostsOnLinks() {
  linkedHosts ??= Promise.all(report.devices.map(async (device) => {
    const { linked, advised: [facts] } = await unpack(device.tables);
    return linked.map((row) => ({ ...row, host: device.label, on_chip: facts.on_chip }));
  }));
  return linkedHosts;
}

function linkedLine(row, first) {
  const marks = [row.flags, row.misfit, row.fit_doubt, row.unpriced, ...(row.notes ?? [])].filter(Boolean);
  const energy = (uj) => scaled(uj, ["µJ", "mJ", "J"]);
  const whole = row.energy_uj == null || row.radio_estimate_uj == null ? null : row.energy_uj + row.radio_estimate_uj;
  return [
    first ? element("b", {}, row.name) : "",
    [row.host, marks.length > 0 && note(marks.join("; "))],
    ...[row.time_us, row.computing_us, row.waiting_us, row.tail_us].map((us) => duration(us)),
    ...[whole, row.energy_uj, row.radio_estimate_uj].map(energy),
    [amount(row.memory_bytes), row.ram_peak_at && note(row.ram_peak_at)],
    amount(row.flash_bytes),
  ];
}

async function showLinkedTable() {
  const hosts = await hostsOnLinks();
  if (!$("#linked")) return;  // The reader has left the view.
  // A typed power is the chosen host's alone. The radio is every row's, so that they compare.
  const all = [...hosts.flat(), ...bench.tables["run-clients"]].filter(isChosen)
    .map((row) => (row.host === bench.device.label ? withEstimates(row) : withTypedRadio(row)));
  const own = bench.tables.linked.filter(isChosen).filter(passes)
    .sort((a, b) => b.standard - a.standard || (a.time_us ?? Infinity) - (b.time_us ?? Infinity));
  const shown = advice.opened.has("linked") ? own : own.slice(0, LINK_PAIRS);
  const lines = shown.flatMap(({ name }) => all.filter((row) => row.name === name)
    .sort((a, b) => b.on_chip - a.on_chip).map((row, place) => linkedLine(row, !place)));
  const open = () => {
    advice.opened.add("linked");
    showOnLinks();
  };
  const headings = ["KEM × signature", "Client", ">Time", ">Computing", ">Waiting", ">Tail",
    ">Energy, estimate", ">CPU energy", ">Radio energy", ">Peak RAM", ">Flash"];
  $("#linked").replaceChildren(...[
    lines.length ? plainTable(headings, lines) : note(`No unshaped run has this handshake for this host's algorithms${isFiltered() ? " within the filters" : ""}.`),
    shown.length < own.length && button(`Show all ${counted(own.length, "pair")}`, open, { class: "more" }),
  ].filter(Boolean));
}

function showOnLinks() {
  const link = chosenLink();
  $("#link-basis").hidden = !link;
  // With no row for the choice, a chart would fall back on another one.
  $("#device-links").classList.toggle("bare", !bench.tables.linked.some((row) => isChosen(row) && row.time_us));
  if (!link) {
    $("#linked").replaceChildren(...askForRun());
    return;
  }
  $("#link-basis").textContent =
    `${link.name}: ${link.about}. Loss and jitter are ignored. ${radioBasis(link)} ${advised().left_out}`;
  later(showLinkedTable);
}

// A chip's handshakes are predicted on links of their own, so the run's link need not be among them.
function followLink() {
  const names = advised().links.map(({ name }) => name);
  linkChoice.link = names.find((name) => name === (asked.get("link") ?? currentView()?.axes.link)) ?? names[0];
}

function linkMenu() {
  const options = advised().links.map(({ name }) => [name, name]);
  return options.length > 0 && menu("Link", "link", options, linkChoice.link, (link) => choose({ link }));
}
