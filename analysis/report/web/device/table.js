// The bench's tables, sortable. Each figure carries its exact value in `data-value`.

const BENCH_TABLES = { operations: "Operations", handshakes: "Handshakes", suites: "Suites, not TLS" };
const benchTable = { name: "operations", operation: "", column: null, descending: false, limit: PAGE_ROWS / 2 };

const CHIP_SIZES = {
  static_bytes: "Static bytes",
  buffer_bytes: "Key and output bytes",
  all_flash_bytes: "Flash bytes, all operations",
};

function fitText(row) {
  if (row.fits == null) return EMPTY;
  const over = Object.entries({ RAM: row.ram_over_bytes, flash: row.flash_over_bytes })
    .filter(([, bytes]) => bytes > 0).map(([room, bytes]) => `${count(bytes)} bytes of ${room}`);
  return row.fits ? "yes" : `no, by ${over.join(" and ")}`;
}

function benchColumns(rows) {
  const text = (name, title) => ({ name, title, show: (row) => row[name] ?? EMPTY });
  const numeric = (name, title, format = count) =>
    ({ name, title, show: (row) => format(row[name], row), class: "figure" });
  const time = (name, title) => numeric(name, title, (us, row) => duration(us, row.digits));
  const own = benchTable.name === "operations"
    ? [text("operation", "Operation"), numeric("message_bytes", "Message bytes"), text("code", "Code")]
    : [text("protocol", "Protocol"), numeric("message_bytes", "Message bytes"), text("side", "Side"),
      numeric("size_bytes", "Bytes, both ways")];
  return [
    { name: "name", title: "Name", show: fullName },
    ...own,
    time("median_us", "Median"),
    numeric("n", "n"),
    // A chip's flag and its power are the same in every row, so the caption has them.
    !bench.device.is_chip && text("flags", "Host was"),
    { name: "fits", title: "Fits", show: fitText },
    numeric("ram_bytes", "RAM bytes"),
    numeric("flash_bytes", "Flash bytes"),
    numeric("median_us_low", bench.device.in_rounds ? "95 % interval" : "Older interval",
      (_, row) => row.interval ?? EMPTY),
    rows.some((row) => row.spread) &&
      numeric("p25_us", "No interval: middle half of calls", (_, row) => row.spread ?? EMPTY),
    numeric("turns", "Turns"),
    numeric("turn_spread", "Moved between turns", percent),
    time("primitives_us", "Primitives"),
    numeric("lab_us", "The lab's client", (us) => duration(us)),
    numeric("energy_uj", "Energy", (uj, row) => joules(uj, row.energy_basis, row.digits)),
    !bench.device.is_chip &&
      numeric("energy_with_idle_uj", "With idle power", (uj, row) => joules(uj, row.energy_basis, row.digits)),
    !bench.device.is_chip && numeric("power_w", "Mean power", (watts, row) =>
      (watts == null ? EMPTY : `${scaled(1000 * watts, ["mW", "W"])} (${row.energy_basis})`)),
    numeric("radio_estimate_uj", "Radio", (uj) => joules(uj, "estimate")),
    numeric("stack_bytes", "Stack bytes"),
    numeric("heap_bytes", "Heap bytes"),
    ...Object.entries(CHIP_SIZES).map(([name, title]) => numeric(name, title)),
    numeric("rejections_mean", "Rejections, mean", (mean) => (mean == null ? EMPTY : threeDigits(mean))),
    numeric("rejections_max", "Rejections, most"),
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
    text("reason", bench.device.is_chip ? "Reason" : "Failed because"),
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
      bench.device.is_chip && `Every figure is emulated. ${bench.device.estimates} “Fits” and the RAM do not count ` +
        "the message, which the advice adds for a device that only signs. ",
      operations.includes("import") && "Here import stands alone; liboqs has it within encaps and verify."],
  });
}
