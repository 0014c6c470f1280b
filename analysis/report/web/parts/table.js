// The table of cells. The first view has every column, and each of the others those on its subject.

const table = { column: null, descending: false, limit: PAGE_ROWS, everyView: false };

// Cells with different primary times are compared on the latest of them.
const commonTime = (rows) =>
  Object.keys(report.time_ends).findLast((time) => rows.some((cell) => cell.time === time)) ??
  currentView().time;

// Each cell is set against the baseline's pair on its own link and with its own settings.
let baselinesByView = new Map();

function defineAgainstBaseline(name, column, compare) {
  Object.defineProperty(Cell.prototype, name, {
    get() {
      const both = [this, baselinesByView.get(this.view)];
      const known = both.every((cell) => cell?.outcome === "ok" && cell[column(cell)] != null);
      return known && both[0] !== both[1] ? compare(...both.map((cell) => cell[column(cell)])) : null;
    },
  });
}
defineAgainstBaseline("over_baseline_bytes", () => "total_bytes", (own, base) => own - base);
defineAgainstBaseline("over_baseline_trips", () => "round_trips", (own, base) => own - base);
defineAgainstBaseline("over_baseline", (cell) => `${cell.time}_p50`, (own, base) => own / base);

// A size that varies, as Falcon's does, has its least and greatest value under it.
function sizeText(cell, name) {
  const [least, most] = [cell[`${name}_min`], cell[`${name}_max`]];
  return [count(cell[name]), least !== most && [" ", note(`${count(least)} to ${count(most)}`)]];
}

function tableColumns(rows) {
  const differ = (name) => distinct(rows, name).length > 1;
  const any = (name) => rows.some((cell) => cell[name]);
  const text = (name, title, show = (cell) => cell[name]) => ({ name, title, show });
  const numeric = (name, title, format) =>
    ({ name, title, show: (cell) => format(cell[name], cell), class: "figure" });
  const timed = (name, title) => numeric(name, title, (_, cell) => timeText(cell, name));
  const time = commonTime(rows);
  const [median, heading] = [`${time}_p50`, report.time_headings[time]];
  const overClassical = (ratio, cell) => ratio == null ? EMPTY :
    [cell.over_classical_text, cell.time !== time && note(report.time_ends[cell.time])];
  const overBaseline = (name, title, format) => rows.some((cell) => cell[name] != null) &&
    numeric(name, title, (value, cell) => (cell === baselinesByView.get(cell.view) ? "baseline" : format(value)));
  const deadlines = distinct(rows, "deadline_text").filter(Boolean);
  const sized = (name, title) => numeric(name, title, (_, cell) => sizeText(cell, name));
  const naming = [
    text("pair_name", "KEM × signature", (cell) => cellLink(cell, unbroken(cell.pair_name))),
    differ("run_label") && text("run_label", "Run"),
    ...Object.entries(report.axes).map(([name, title]) =>
      differ(name) && text(name, title, (cell) => report.views[cell.view].axes[name])),
    any("reason") && text("outcome", "Outcome"),
    any("flags") && text("flags", "Host was"),
  ];
  const times = [
    timed(median, `${heading} ms, median`),
    (any(`${median}_span`) || !any(`${median}_spread`)) &&
      numeric(`${median}_low`, "95 % interval", (_, cell) => interval(cell, median)),
    any(`${median}_spread`) && numeric(`${time}_p25`, "Middle half (not an interval)",
      (_, cell) => cell[`${median}_spread`] ?? EMPTY),
    timed(`${time}_p95`, `${heading} ms, p95`),
    any("over_classical") && numeric("over_classical", "Over classical", overClassical),
    !state.baselineIsDefault && overBaseline("over_baseline", "Over the baseline (no interval)",
      (ratio) => (ratio == null ? EMPTY : `about ${TWO_DIGITS.format(ratio)}×`)),
    deadlines.length > 1 && numeric("deadline_ms", "Deadline", (_, cell) => cell.deadline_text ?? EMPTY),
    deadlines.length > 0 && numeric("share_over_deadline",
      deadlines.length > 1 ? "Missed it" : `Missed deadline of ${deadlines[0]}`,
      (_, cell) => cell.share_over_deadline_text || EMPTY),
    deadlines.length > 0 && numeric("share_over_deadline_high", "Its 95 % interval",
      (_, cell) => cell.share_over_deadline_span || EMPTY),
  ];
  const ends = [
    sized("client_bytes", "Client bytes"),
    sized("server_bytes", "Server bytes"),
    any("connection_bytes") && numeric("connection_bytes", "Connection bytes, mean", wholeBytes),
  ];
  const trips = differ("transport") ? numeric("all_round_trips", "Round trips in all", count)
    : numeric("round_trips", "Round trips", count);
  const otherTimes = [
    timed("handshake_ms_p50", "Handshake ms, median"),
    ...["connect_ms", "first_byte_ms"].map((other) =>
      other !== time && timed(`${other}_p50`, `${report.time_headings[other]} ms, median`)),
    any("server_cpu_ms_p50") && timed("server_cpu_ms_p50", "Server CPU ms, median"),
    any("connect_share") && numeric("connect_share", "Connect's share", percent),
  ];
  const packed = any("compressed_estimate_bytes") &&
    numeric("compressed_estimate_bytes", "Compressed chain, estimated bytes", estimate);
  const attempts = [
    numeric("n", "n", count),
    any("failures") && numeric("failures", "Failed", count),
    any("disturbed") && numeric("disturbed", "Disturbed, measured again", count),
    any("early_data_refused") && numeric("early_data_refused", "Early data refused", count),
    any("http_status") && numeric("http_status", "HTTP status", count),
  ];
  const level = text("level", "Level");
  const own = {
    answer: [times, ends, trips, otherTimes, packed, attempts, level],
    size: [
      numeric("total_bytes", "TLS bytes", count),
      overBaseline("over_baseline_bytes", "Against the baseline", signed),
      ends, sized("certificate_bytes", "Certificate bytes"), sized("signature_bytes", "Signature bytes"), packed, level,
    ],
    time: [times, otherTimes, attempts],
    why: [
      times[0], trips, overBaseline("over_baseline_trips", "Against the baseline", signed),
      any("why") && text("why", "Cause", (cell) => sentence(cell.why) || EMPTY),
    ],
  };
  return [naming, own[state.tab]].flat(2).filter(Boolean);
}

function beginTable() {
  const change = ({ target }) => {
    table.everyView = target.checked;
    showTable();
  };
  const everyView = report.views.length > 1 && element("label", {},
    element("input", { type: "checkbox", name: "every-view", checked: table.everyView ? "" : null, change }),
    report.runs.length > 1 ? "Every run, link and setting" : "Every link and setting");
  table.limit = PAGE_ROWS;
  $("#table").append(
    element("div", { class: "heading" }, state.tab !== "answer" && element("h2", {}, "Cell by cell"), everyView),
    element("div", { class: "scroll" }), note());
}

function showTable() {
  if (!$("#table .scroll")) beginTable();
  baselinesByView = new Map(cells.filter((cell) => cell.pair === state.baseline?.pair).map((cell) => [cell.view, cell]));
  const rows = table.everyView ? cells.filter(passes) : shownCells().flatMap(withTwin);
  const columns = tableColumns(rows);
  if (columns.some(({ name }) => name === table.column)) rows.sort(inOrder(table));
  const titles = (cell) => ({ outcome: cell.reason });
  const remark = "Choose a pair for its packet ladders. Sorting is not ranking: the findings say which order is sure.";
  showRows("#table", table, showTable, { rows, columns, titles, remark, noun: "cell" });
}
