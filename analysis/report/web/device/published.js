// The papers' figures beside this host's (see device/published/).

const MAX_OPEN_FIGURES = 60; // A longer table starts folded.
const timesTheirs = (ratio) => (ratio == null ? EMPTY : `${threeDigits(ratio)}×`);

function orderTable(orders) {
  const headings = ["Order in", ">Compared", ">Rank correlation", ">Median ratio", "Their lowest", "Our lowest"];
  return plainTable(headings, orders.map((order) => [
    order.work, count(order.count), order.correlation?.toFixed(2) ?? EMPTY, timesTheirs(order.ratio),
    order.their_lowest, order.our_lowest,
  ]));
}

function figureTable({ quantity, rows }) {
  const has = (field) => rows.some((row) => row[field] != null);
  const columns = [
    ["Algorithm", (row) => row.name],
    ["Operation", (row) => row.work],
    [`>Their ${quantity}`, (row) => row.published_text],
    [`>Our ${quantity}`, (row) => ms(row.ours)],
    has("ratio") && [">Ratio", (row) => timesTheirs(row.ratio)],
    has("relative") && [">Over the median ratio", (row) => timesTheirs(row.relative)],
    [">Our n", (row) => count(row.n)],
    ["Our code", (row) => element("span", { class: "code" }, row.code,
      row.flags ? element("span", { class: "note" }, ` Host was ${row.flags}.`) : null)],
  ].filter(Boolean);
  const shown = rows.filter(passes);
  const table = plainTable(columns.map(([heading]) => heading), shown.map((row) => columns.map(([, field]) => field(row))));
  if (shown.length <= MAX_OPEN_FIGURES) return table;
  return element("details", {}, element("summary", {}, `The ${counted(shown.length, "figure")}`), table);
}

function paperPart(paper, place, papers) {
  const tables = paper.tables.filter((table) => table.rows.some(passes));
  const repeated = paper.hardware === papers[place - 1]?.hardware;
  return [
    !repeated && element("p", { class: paper.alike ? "note" : "alert" }, paper.hardware),
    element("h3", {}, paper.credit),
    note(paper.note),
    tables.map((table) => [
      element("p", { class: "summary" }, element("b", {}, `${table.title}. `), table.summary),
      table.note ? note(table.note) : null,
      table.orders.length > 0 && orderTable(table.orders),
      figureTable(table),
    ]),
  ];
}

function showPapers() {
  const papers = bench.device.published?.papers ?? [];
  $("#device-published").hidden = !papers.length;
  const unlike = papers.some((paper) => !paper.alike);
  $("#device-published > div").replaceChildren(element("div", {},
    note("A ratio is ours over theirs. ", unlike &&
      `Dividing it by its table's median ratio takes out the hardware's overall speed. A rank
      correlation (Spearman's) is 1 if the algorithms come in the same order, and 0 if the orders
      are unrelated. `, "The summaries cover every figure, whatever the filters."),
    papers.map(paperPart)));
}
