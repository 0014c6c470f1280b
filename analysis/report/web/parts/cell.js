// One cell: its figures, its parts and its two packet ladders.

function tiles(cell) {
  const tile = (label, value, detail) =>
    element("div", {}, label, element("b", {}, value), detail);
  const time = (name, percent) => {
    const column = `${name}_p${percent}`;
    const label = `${report.time_headings[name]}, ${percent === 50 ? "median" : "p95"}`;
    if (cell[column] == null) return tile(label, EMPTY, "too few attempts got this far");
    const [span, spread] = [cell[`${column}_span`], cell[`${column}_spread`]];
    const none = spread ? `no interval; middle half of attempts: ${spread}` : "no interval";
    return tile(label, `${timeText(cell, column)} ms`, span ? `95 % interval: ${span}` : none);
  };
  const attempts = [
    `${count(cell.failures)} failed`,
    cell.disturbed && `${count(cell.disturbed)} more were disturbed, and do not count`,
    cell.early_data_refused && `early data refused in ${count(cell.early_data_refused)}`,
    cell.http_status && `HTTP status ${cell.http_status}`,
  ];
  return element("div", { class: "tiles" },
    time(cell.time, 50),
    time(cell.time, 95),
    cell.time !== "connect_ms" && time("connect_ms", 50),
    cell.time !== "first_byte_ms" && cell.mode !== "full" && time("first_byte_ms", 50),
    cell.server_cpu_ms_p50 != null &&
      tile("Server CPU, median", `${timeText(cell, "server_cpu_ms_p50")} ms`, "for one connection"),
    tile("TLS bytes", count(cell.total_bytes),
      `${count(cell.client_bytes)} up, ${count(cell.server_bytes)} down`),
    cell.connection_bytes != null && tile("Connection bytes", wholeBytes(cell.connection_bytes),
      `mean; ${wholeBytes(cell.connection_bytes_up)} up, ${wholeBytes(cell.connection_bytes_down)} down`),
    cell.deadline_text && tile(`Missed deadline of ${cell.deadline_text}`, cell.share_over_deadline_text || EMPTY,
      cell.share_over_deadline_span ? `95 % interval: ${cell.share_over_deadline_span}` : "no interval"),
    tile("Round trips", count(cell.round_trips),
      cell.round_trips == null ? "the capture cannot tell" : overQuic(cell) ? "in all" : "after TCP's own"),
    cell.client_datagrams != null && tile("Datagrams", count(cell.client_datagrams + cell.server_datagrams),
      `${count(cell.client_datagrams)} up, ${count(cell.server_datagrams)} down`),
    cell.padding_bytes != null && tile("Bytes of padding", count(Math.round(cell.padding_bytes)),
      `and ${count(Math.round(cell.quic_overhead_bytes))} of QUIC's overhead`),
    tile("Handshakes", count(cell.n), attempts.filter(Boolean).join("; ")));
}

function everyColumn(cell) {
  const names = report.summary_columns.filter((name) => cell[name] != null && cell[name] !== "");
  return element("details", {},
    element("summary", {}, "Its row of summary.csv"),
    element("dl", { class: "facts" }, definitions(names.map((name) => [name, String(cell[name])]))));
}

function ladderPanels(cell, heading = "h3") {
  const panels = element("div", { class: "panels cell-panels ladders" });
  later(async () => {
    const ladders = await laddersOf(cell);
    const figures = ladders.map((ladder) =>
      figure("ladder", ladder.rungs, { cell, which: ladder.which, caption: ladder.title, remark: sentence(ladder.why) }));
    panels.append(...figures.filter(Boolean));
    if (!ladders.length) {
      panels.append(note("None: no attempt was timed, or the run's evidence lacks its ladders."));
    }
  });
  return [
    element(heading, {}, "Packet ladders"),
    note("As the client's capture saw them, in order and not to scale. Shaded rungs are waits; " +
      "those under 0.5 % of the time are left out.",
      overQuic(cell) && " Time 0 is when the client begins its key share, before its first datagram."),
    panels,
  ];
}

function cellPanel(cell) {
  const view = report.views[cell.view];
  const parts = ["cell-anatomy", "cell-why"].map((name) =>
    figure(name, [cell], {
      chart: chartsOf(view)[name],
      caption: chartsOf(view)[name].title,
      remark: name === "cell-why" ? sentence(cell.why) : null,
    }));
  return element("div", {},
    element("div", { class: "heading" }, element("h2", { id: "cell-name" }, cell.pair_name),
      button("Close", () => $("#cell").close())),
    note(report.runs.length > 1 && `Run ${cell.run_label}. `, `${view.about.join(" ")} `,
      `Level: ${cell.level}. Status: ${cell.status}. Id: ${cell.cell_id}.`,
      cell.code_points && ` Code points: ${cell.code_points}.`),
    cell.flags ? alertOf(`Host was ${cell.flags}.`, "grave") : null,
    cell.outcome === "ok" ? tiles(cell) : alertOf(`${cell.outcome}: ${cell.reason}`),
    cell.warnings ? alertOf(cell.warnings) : null,
    element("div", { class: "panels cell-panels" }, parts),
    cell.outcome !== "unsupported" && ladderPanels(cell),
    everyColumn(cell));
}

const openCell = (cell) => choose(cellAddress(cell));
let cellInDialog = null;

function showOpenCell() {
  if (cellInDialog === state.cell) return;
  cellInDialog = state.cell;
  const dialog = $("#cell");
  if (state.cell) {
    dialog.replaceChildren(cellPanel(state.cell));
    if (!dialog.open) dialog.showModal();
    dialog.scrollTop = 0;
  } else {
    dialog.close();
    dialog.replaceChildren();
  }
}

// The event comes late, when another cell may be open already.
$("#cell").addEventListener("close", ({ target }) => !target.open && state.cell && choose({}));
$("#cell").addEventListener("click", ({ target, clientX, clientY }) => {
  const { left, right, top, bottom } = target.getBoundingClientRect();
  const outside = clientX < left || clientX > right || clientY < top || clientY > bottom;
  if (target === $("#cell") && outside) target.close();
});
