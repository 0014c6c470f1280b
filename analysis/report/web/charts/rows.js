// Which rows a chart draws. drawings/ makes the same choices, so that a command draws the same.

// The rows that have the chart's figures and fit it, and how many units it had to choose from.
function rowsFor(chart, pool) {
  if (chart.scope === "ladder") return { rows: pool, of: pool.length };
  const able = pool.filter((cell) =>
    !chart.needs.length ||
    (cell.outcome === "ok" && chart.needs.every((name) => cell[name] != null)));
  const ranked = [...able].sort((a, b) => a.prominence - b.prominence);
  const units = distinct(ranked, chart.unit);
  const kept = new Set(units.slice(0, chart.limit ?? Infinity));
  return { rows: able.filter((cell) => kept.has(cell[chart.unit])), of: units.length };
}

// By a chart's scope: its cells while the view `number` is chosen, of those that are `passing`.
const POOLS = {
  view: (passing, number) => passing.filter((cell) => cell.view === number),
  family: (passing, number) => passing.filter((cell) =>
    cell.family != null && report.views[cell.view].peers === report.views[number].peers),
  transports: (passing, number) => {
    const own = POOLS.view(passing, number).filter((cell) => cell.beside != null);
    const keys = new Set(own.flatMap((cell) => [cell.key, cell.beside]));
    return cells.filter((cell) => keys.has(cell.key));
  },
  twins: (passing, number) => {
    const firsts = new Set(distinct(POOLS.view(passing, number), "twin"));
    return passing.filter((cell) => cell.twin != null && firsts.has(cell.twin));
  },
  sweep: (passing, _, sweep) => passing
    .filter((cell) => sweep && cell.view in sweep.steps)
    .map((cell) => Object.assign(new Cell(cell.row), { step: sweep.steps[cell.view] })),
};

const poolOf = (scope, sweep) => POOLS[scope](cells.filter(passes), state.view, sweep);
const sweepThrough = (number, name) =>
  report.sweeps.find((sweep) => number in sweep.steps && name.startsWith(sweep.parameter));

// The run and the view that a row of a capacity run is from.
const capacityOf = (row) => report.capacities
  .flatMap((run) => run.views.map((view) => ({ run, view })))
  .find(({ view }) => view.cells.includes(row) || view.steps.includes(row));
