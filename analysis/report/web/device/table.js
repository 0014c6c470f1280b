// The bench's tables, sortable. Each figure carries its exact value in `data-value`.

const BENCH_TABLES = { operations: "Operations", handshakes: "Handshakes", suites: "Suites, not TLS" };
const benchTable = { name: "operations", operation: "", column: null, descending: false, limit: PAGE_ROWS / 2 };

function benchColumns(rows) {
  const text = (name, title) => ({ name, title, show: (row) => row[name] ?? EMPTY });
  const numeric = (name, title, format = count) =>
    ({ name, title, show: (row) => format(row[name], row), class: "figure" });
  const time = (name, title) => numeric(name, title, (us, row) => duration(us, row.digits));
  const own = benchTable.name === "operations"
    ? [text("operation", "Operation"), numeric("message_bytes", "Message bytes"), text("code", "Code")]
    : [text("protocol", "Protocol"), text("side", "Side"), numeric("size_bytes", "Bytes, both ways")];
  return [
    text("name", "Name"),
    ...own,
    time("median_us", "Median"),
    numeric("n", "n"),
    text("flags", "Host was"),
    numeric("median_us_low", bench.device.in_rounds ? "95 % interval" : "Older interval",
      (_, row) => row.interval ?? EMPTY),
    rows.some((row) => row.spread) &&
      numeric("p25_us", "No interval: middle half of calls", (_, row) => row.spread ?? EMPTY),
    numeric("turns", "Turns"),
    numeric("turn_spread", "Moved between turns", percent),
    time("primitives_us", "Primitives"),
    numeric("lab_us", "The lab's client", (us) => duration(us)),
    numeric("energy_uj", "Energy", (uj, row) => joules(uj, row.energy_basis, row.digits)),
    numeric("radio_estimate_uj", "Radio", (uj) => joules(uj, "estimate")),
    numeric("stack_bytes", "Stack bytes"),
    numeric("heap_bytes", "Heap bytes"),
    time("mean_us", "Mean"),
    numeric("cv", "CV", percent),
    ...Object.entries({ min_us: "Least", p95_us: "p95", p99_us: "p99", max_us: "Most" })
      .map(([name, title]) => time(name, title)),
    numeric("cycles", "Cycles"),
    numeric("instructions", "Instructions"),
    ...["public_key", "secret_key", "ciphertext", "signature"].map((name) =>
      numeric(`${name}_bytes`, sentence(`${name.replace("_", " ")} bytes`).slice(0, -1))),
    text("kem_code", "KEM code"),
    text("sig_code", "Signature code"),
    text("level", "Level"),
    text("reason", "Failed because"),
  ].filter(Boolean).filter(({ name }) => rows.some((row) => row[name] != null && row[name] !== ""));
}

function benchTableMenus(names, operations) {
  const choose = (field) => (value) => {
    Object.assign(benchTable, { [field]: value, limit: PAGE_ROWS / 2 });
    showBenchTable();
    $(`#device-table [name=${field}]`).focus();
  };
  const options = [["", "any"], ...operations.map((each) => [each, each])];
  return [
    menu("Table", "name", names.map((name) => [name, BENCH_TABLES[name]]), benchTable.name, choose("name")),
    operations.length > 0 && menu("Operation", "operation", options, benchTable.operation, choose("operation")),
  ].filter(Boolean);
}

function showBenchTable() {
  const names = Object.keys(BENCH_TABLES).filter((name) => bench.tables[name].length);
  $("#device-table").hidden = !names.length;
  if (!names.length) return;
  if (!names.includes(benchTable.name)) benchTable.name = names[0];
  const operations = distinct(bench.tables[benchTable.name], "operation").filter(Boolean);
  if (!operations.includes(benchTable.operation)) benchTable.operation = "";
  const rows = shownRows(benchTable.name)
    .filter((row) => !benchTable.operation || row.operation === benchTable.operation);
  if (benchTable.column) rows.sort(inOrder(benchTable));
  $("#device-table .controls").replaceChildren(...benchTableMenus(names, operations));
  showRows("#device-table", benchTable, showBenchTable, {
    rows,
    columns: benchColumns(rows),
    titles: (row) => ({ energy_uj: row.energy_note || null, lab_us: row.lab, code: row.implementation }),
    noun: "row",
    remark: ["Sorting is not ranking. ",
      operations.includes("import") && "Here import stands alone; liboqs has it within encaps and verify."],
    moreClass: "more",
  });
}
