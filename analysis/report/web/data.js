// The report's data (see model.py), and what the reader has chosen.

const report = JSON.parse($("#data").textContent);

// Reads a cell's row by the column's name. Thousands of objects this wide are slow to make.
class Cell {
  constructor(row) {
    this.row = row;
  }
}
report.columns.forEach((name, place) =>
  Object.defineProperty(Cell.prototype, name, { get() { return this.row[place]; } }));
const cells = report.cells.map((row) => new Cell(row));

const FILTERS = {
  level: "NIST level",
  kem_family: "KEM",
  sig_family: "Signature",
  status: "Status",
  outcome: "Outcome",
};
const state = { view: 0, filters: {}, search: "" };

// A filter passes a row that has no such field: a KEM has no signature's family.
const matches = ({ filters, search }, row, name) =>
  Object.entries(filters).every(([field, value]) => !value || !(field in row) || row[field] === value) &&
  search.toLowerCase().split(/\s+/).every((word) => name.toLowerCase().includes(word));

const passes = (cell) => matches(state, cell, cell.pair);
const overQuic = (cell) => cell.transport === "quic";
const currentView = () => report.views[state.view];
const chartsOf = (view = currentView()) =>
  report.charts[`${view.time} ${view.why_time} ${view.axes.transport}`];
const shownCells = () => cells.filter((cell) => cell.view === state.view && passes(cell));
const distinct = (rows, name) => [...new Set(rows.map((row) => row[name]))];

// Cells with different primary times are compared on the latest of them.
const commonTime = (rows) =>
  Object.keys(report.time_ends).findLast((time) => rows.some((cell) => cell.time === time)) ??
  currentView().time;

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
