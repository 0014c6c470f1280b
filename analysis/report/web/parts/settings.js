// What the modes and chains of this link cost, and what is left of a cost at the last byte.

// `times` are those on which the rows are set against their references.
function settingsRow(cell, times) {
  const onWire = (text) => overQuic(cell) && note(`${text} on the wire`);
  const inAll = (bytes, text) => bytes != null && note(`${text(bytes)} in all`);
  if (cell.key === cell.family) {
    const link = cellLink(cell, `${cell.pair_name} · ${cell.variant_name}`);
    const bytes = [count(cell.total_bytes), onWire(count(cell.wire_bytes)), inAll(cell.connection_bytes, wholeBytes)];
    return [link, bytes, count(cell.round_trips), times.map((time) =>
      element("div", {}, `${timeText(cell, `${time}_p50`)} ms ${report.time_ends[time]}`))];
  }
  const guess = cell.compressed_estimate_bytes != null &&
    `; the chain would take ${estimate(cell.compressed_estimate_bytes)} bytes (an estimate)`;
  const name = element("div", { class: "variant" },
    cellLink(cell, cell.variant_name), cell.outcome !== "ok" && note(cell.outcome, guess),
    cell.other_server && note(`served by ${cell.other_server}, which changes the times too`));
  const bytes = [signed(cell.extra_bytes), cell.extra_wire_bytes != null && onWire(signed(cell.extra_wire_bytes)),
    inAll(cell.extra_connection_bytes, signed)];
  return [name, bytes, signed(cell.extra_round_trips),
    cell.extra_time ? [cell.extra_time, note(report.time_ends[cell.extra_until])] : EMPTY];
}

function showSettings() {
  const pool = poolOf("family");
  const families = new Set(distinct(rowsFor(chartsOf().settings, pool).rows, "family"));
  const rows = pool.filter((cell) => families.has(cell.family)).sort((a, b) =>
    a.family - b.family || (b.key === b.family) - (a.key === a.family));
  const headings = ["Pair and setting", ">TLS bytes", ">Round trips", ">Time (95 % interval)"];
  const times = Object.keys(report.time_ends).filter((time) =>
    rows.some((cell) => cell.extra_until === time));
  const body = rows.map((cell) => settingsRow(cell, times));
  $("#settings").hidden = !rows.length;
  $("#settings .panels").replaceChildren(
    ...(rows.length ? [figure("settings", pool), plainTable(headings, body)] : []));
}

function showTransfer(shown) {
  const { rows } = rowsFor(chartsOf().transfer, shown);
  rows.sort((a, b) => a.last_byte_ms_p50 - b.last_byte_ms_p50);
  const parts = [figure("transfer", shown)];
  if (rows.some((cell) => cell.over_classical_connect)) {
    parts.push(plainTable(
      ["Over the classical pair", ">At connect", ">At the last byte"],
      rows.map((cell) => [cellLink(cell),
        cell.over_classical_connect ?? "reference", cell.over_classical_last_byte ?? "reference"])));
  }
  $("#transfer").hidden = !rows.length;
  $("#transfer .panels").replaceChildren(...parts.filter(Boolean));
}
