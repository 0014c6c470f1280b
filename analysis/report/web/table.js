// The sortable table. Each figure carries its exact value in `data-value`.

const PAGE_ROWS = 50;
const table = { column: null, descending: false, limit: PAGE_ROWS, everyView: false };

const wholeBytes = (mean) => count(mean && Math.round(mean));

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
  const deadlines = distinct(rows, "deadline_text").filter(Boolean);
  return [
    text("pair", "KEM × signature", cellLink),
    differ("run_label") && text("run_label", "Run"),
    ...Object.entries(report.axes).map(([name, title]) =>
      differ(name) && text(name, title, (cell) => report.views[cell.view].axes[name])),
    any("reason") && text("outcome", "Outcome"),
    any("flags") && text("flags", "Host was"),
    timed(median, `${heading} ms, median`),
    (any(`${median}_span`) || !any(`${median}_spread`)) &&
      numeric(`${median}_low`, "95 % interval", (_, cell) => interval(cell, median)),
    any(`${median}_spread`) && numeric(`${time}_p25`, "Middle half (not an interval)",
      (_, cell) => cell[`${median}_spread`] ?? EMPTY),
    timed(`${time}_p95`, `${heading} ms, p95`),
    any("over_classical") && numeric("over_classical", "Over classical", overClassical),
    deadlines.length > 1 && numeric("deadline_ms", "Deadline", (_, cell) => cell.deadline_text ?? EMPTY),
    deadlines.length > 0 && numeric("share_over_deadline",
      deadlines.length > 1 ? "Missed it" : `Missed deadline of ${deadlines[0]}`,
      (_, cell) => cell.share_over_deadline_text || EMPTY),
    deadlines.length > 0 && numeric("share_over_deadline_high", "Its 95 % interval",
      (_, cell) => cell.share_over_deadline_span || EMPTY),
    numeric("client_bytes", "Client bytes", count),
    numeric("server_bytes", "Server bytes", count),
    any("connection_bytes") && numeric("connection_bytes", "Connection bytes, mean", wholeBytes),
    differ("transport") ? numeric("all_round_trips", "Round trips in all", count)
      : numeric("round_trips", "Round trips", count),
    timed("handshake_ms_p50", "Handshake ms, median"),
    ...["connect_ms", "first_byte_ms"].map((other) =>
      other !== time && timed(`${other}_p50`, `${report.time_headings[other]} ms, median`)),
    any("server_cpu_ms_p50") && timed("server_cpu_ms_p50", "Server CPU ms, median"),
    any("connect_share") && numeric("connect_share", "Connect's share", percent),
    any("compressed_estimate_bytes") &&
      numeric("compressed_estimate_bytes", "Compressed chain, estimated bytes", estimate),
    numeric("n", "n", count),
    any("failures") && numeric("failures", "Failed", count),
    any("disturbed") && numeric("disturbed", "Disturbed, measured again", count),
    any("early_data_refused") && numeric("early_data_refused", "Early data refused", count),
    any("http_status") && numeric("http_status", "HTTP status", count),
    text("level", "Level"),
  ].filter(Boolean);
}

// Empty figures come last in either direction.
const inOrder = ({ column, descending }) => (a, b) => {
  const [x, y] = [a[column], b[column]];
  if (x == null || y == null) return (x == null) - (y == null);
  const order = typeof x === "number" ? x - y : x.localeCompare(y, "en", { numeric: true });
  return descending ? -order : order;
};

// `sorting` is the state of the table that `show` draws in `section`.
function tableHeading(column, sorting, show, section) {
  const sorted = sorting.column === column.name;
  const sort = () => {
    Object.assign(sorting, { column: column.name, descending: sorted && !sorting.descending });
    show();
    $(`${section} [aria-sort] button`).focus({ preventScroll: true });
  };
  const direction = sorted ? (sorting.descending ? "descending" : "ascending") : null;
  return element("th", { class: column.class, "aria-sort": direction }, button(column.title, sort));
}

// The first rows, and a note that offers more. `titles` gives a row's tooltips, by column.
function showRows(section, sorting, show, { rows, columns, titles, noun, remark, moreClass }) {
  const heading = (column) => tableHeading(column, sorting, show, section);
  const line = (row) => element("tr", { "data-cell": row.cell_id }, columns.map(({ name, ...column }) =>
    element("td", { class: column.class, "data-column": name, "data-value": row[name] ?? "", title: titles(row)[name] },
      column.show(row))));
  $(`${section} .scroll`).replaceChildren(element("table", {},
    element("thead", {}, element("tr", {}, columns.map(heading))),
    element("tbody", {}, rows.slice(0, sorting.limit).map(line))));
  const more = () => {
    sorting.limit *= 5;
    show();
  };
  $(`${section} > .note`).replaceChildren(element("span", {},
    `${count(Math.min(sorting.limit, rows.length))} of ${counted(rows.length, noun)}. `, remark,
    rows.length > sorting.limit && button("Show more", more, { class: moreClass })));
}

function showTable() {
  const rows = table.everyView ? cells.filter(passes) : shownCells().flatMap(withTwin);
  const columns = tableColumns(rows);
  if (columns.some(({ name }) => name === table.column)) rows.sort(inOrder(table));
  const titles = (cell) => ({ outcome: cell.reason });
  const remark = "Sorting is not ranking: the findings say which order is sure.";
  showRows("#table", table, showTable, { rows, columns, titles, remark, noun: "cell" });
}

if (report.views.length > 1) {
  const change = ({ target }) => {
    table.everyView = target.checked;
    showTable();
  };
  $("#table .controls").append(element("label", {},
    element("input", { type: "checkbox", name: "every-view", change }),
    report.runs.length > 1 ? "Every run, link and setting" : "Every link and setting"));
}
