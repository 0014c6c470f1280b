// The report's data (see page_data.py).

const report = JSON.parse($("#data").textContent);

// Reads a cell's row by the column's name. Thousands of objects this wide are slow to make.
class Cell {
  constructor(row) {
    this.row = row;
  }
}
Object.assign(Cell.prototype, report.shared);
report.columns.forEach((name, place) =>
  Object.defineProperty(Cell.prototype, name, { get() { return this.row[place]; } }));
const cells = report.cells.map((row) => new Cell(row));

// For a name that stands outside a pair, as the group that a client chose.
const published = (id) => (Object.hasOwn(report.names, id) ? report.names[id] : id);
const overQuic = (cell) => cell.transport === "quic";
const distinct = (rows, name) => [...new Set(rows.map((row) => row[name]))];

function groupedBy(rows, key) {
  const groups = new Map();
  for (const row of rows) {
    if (!groups.has(key(row))) groups.set(key(row), []);
    groups.get(key(row)).push(row);
  }
  return [...groups];
}

function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

let unpacked;

async function laddersOf(cell) {
  unpacked ??= unpack(report.ladders);
  const named = (rung) => Object.fromEntries(report.rung_fields.map((name, i) => [name, rung[i]]));
  const ladders = (await unpacked)[cell.key] ?? [];
  return ladders.map((ladder) => ({ ...ladder, rungs: ladder.rungs.map(named) }));
}
