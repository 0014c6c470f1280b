// TCP and QUIC side by side, for each pair. Twins have each other's key as `beside`.

// A cell with its twin, the one over TCP first.
function withTwin(cell) {
  if (cell.beside == null) return [cell];
  return overQuic(cell) ? [cells[cell.beside], cell] : [cell, cells[cell.beside]];
}

function transportEntry(cell) {
  if (cell.outcome !== "ok") return cellLink(cell, cell.outcome);
  const median = `${cell.time}_p50`;
  return [
    cellLink(cell, `${timeText(cell, median)} ms`),
    note(cell[`${median}_span`] ?? "no interval"),
    cell.all_round_trips != null && note(counted(cell.all_round_trips, "round trip")),
  ];
}

function transportVerdict(quic) {
  const winner = { quic: "QUIC is faster", tcp: "TCP is faster" }[quic.faster];
  return [winner && element("b", {}, winner), element("p", {}, quic.over_tcp ?? EMPTY)];
}

function transportReasons(tcp, quic) {
  const told = (cell) => {
    const name = cell.transport.toUpperCase();
    if (cell.outcome !== "ok") return note(`${name}: ${cell.reason}`);
    if (cell.lead_lost) return note(`QUIC loses its lead because ${cell.lead_lost}.`);
    return cell.why ? note(`Over ${name}, ${cell.why}.`) : null;
  };
  const flattered = quic.spared_round_trips > 0 && element("p", { class: "alert" },
    `Flattered by the initial window of ${quic.server_quic_stack}. The usual one would take an ` +
    `estimated ${counted(quic.spared_round_trips, "more round trip")}.`);
  return [told(quic), told(tcp), flattered];
}

function showTransports(shown) {
  const twins = shown.map(withTwin).filter((both) => both.length === 2);
  $("#transports").hidden = !twins.length;
  if (!twins.length) return;
  const chart = chartsOf().transports;
  const { rows, of } = rowsFor(chart, twins.flat());
  const charted = new Set(distinct(rows, "pair"));
  const size = (both) => Math.min(...both.map((cell) => cell.total_bytes ?? Infinity));
  const body = twins
    .filter(([tcp]) => of <= chart.limit || charted.has(tcp.pair))
    .sort((a, b) => size(a) - size(b))
    .map(([tcp, quic]) => [
      element("b", {}, tcp.pair_name), transportEntry(tcp), transportEntry(quic),
      transportVerdict(quic), transportReasons(tcp, quic)]);
  $("#transports .until").textContent = report.time_ends[currentView().time];
  $("#transports .chosen").textContent = report.views[twins[0][1].view].quic_settings;
  $("#transports > div").replaceChildren(...[
    figure("transports", poolOf("transports")),
    plainTable(["KEM × signature", ">TCP", ">QUIC", "QUIC against TCP", "Why"], body),
  ].filter(Boolean));
}
