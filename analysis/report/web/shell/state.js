// What the address comes to in this report. Whatever the report lacks gives way to its default.

// In the order of the navigation. A view that has data puts itself in `tabs`, with its `title` and:
//   show()              fills a copy of its template
//   outline(), doubts() the texts of the header and of the banners
//   axes()              the link and the settings that its figures are for
//   baseline()          the cell that its costs are counted from
//   scope(), variant()  its menus: those that are always at hand, and those of the settings
//   tally()             the rows that the filters narrow, and their noun
//   load()              a promise of what it must unpack first
const TAB_ORDER = ["answer", "size", "time", "why", "devices", "capacity", "environment"];
const tabs = {};
const tabNames = () => TAB_ORDER.filter((name) => name in tabs);

const SETTINGS = Object.keys(report.axes).filter((axis) => axis !== "link");

const state = {
  tab: null,
  view: 0,  // A number in report.views: a run, a link and its settings.
  baseline: null,  // A cell of that view.
  baselineIsDefault: true,
  filters: {},
  search: "",
  device: null,
  capacity: null,
  cell: null,  // The one that is open.
};

const currentView = () => report.views[state.view];
const currentRun = () => report.runs[currentView().run];
const viewsOfRun = (run = currentView().run) => report.views.filter((view) => view.run === run);
const chartsOf = (view = currentView()) =>
  report.charts[`${view.time} ${view.why_time} ${view.axes.transport}`];

const searchWords = () => state.search.toLowerCase().split(/\s+/).filter(Boolean);
const isFiltered = () => Object.keys(state.filters).length + searchWords().length > 0;

// A filter passes a row that has no such field: a KEM has no signature's family.
// Handshakes and capacity have pairs, and a bench's rows have `ids` and a `name`.
function passes(row) {
  if (!Object.entries(state.filters).every(([field, value]) => !(field in row) || row[field] === value)) return false;
  if (!state.search) return true;
  const names = (row.pair_name ? `${row.pair} ${row.pair_name}` : `${row.ids ?? row.pair ?? ""} ${row.name ?? ""}`).toLowerCase();
  return searchWords().every((word) => names.includes(word));
}

const shownCells = () => cells.filter((cell) => cell.view === state.view && passes(cell));

// Of these views, the first that has most in common with `axes`, where the link outweighs all settings.
// Further axes decide between those that tie.
function nearest(views, axes, ...further) {
  const weight = (axis) => (axis === "link" ? SETTINGS.length + 1 : 1);
  const likeness = (view) =>
    Object.keys(axes).reduce((sum, axis) => sum + (view.axes[axis] === axes[axis]) * weight(axis), 0);
  const most = Math.max(...views.map(likeness));
  const best = views.filter((view) => likeness(view) === most);
  return further.length ? nearest(best, ...further) : best[0];
}

const askedAxes = () =>
  Object.fromEntries(Object.keys(report.axes).filter((axis) => asked.has(axis)).map((axis) => [axis, asked.get(axis)]));

const askedBaseline = (choices) => choices.find((cell) => pairAddress(cell) === asked.get("baseline")) ?? choices[0] ?? null;

function readState() {
  const labelled = (items, name) => items.find(({ label }) => label === asked.get(name)) ?? items[0] ?? null;
  const offered = ([field, { options }]) => options.some(([value]) => value === asked.get(field));
  state.tab = tabNames().find((name) => name === asked.get("view")) ?? tabNames()[0];
  state.filters = Object.fromEntries(Object.entries(report.filters).filter(offered).map(([field]) => [field, asked.get(field)]));
  state.search = cells.length === 1 && !tabs.devices && !tabs.capacity ? "" : asked.get("search") ?? "";
  state.device = labelled(report.devices, "host");
  state.capacity = labelled(report.capacities, "capacity-run");
  if (!cells.length) return;
  const run = labelled(distinct(report.views, "run").map((number) => report.runs[number]), "run");
  state.view = report.views.indexOf(nearest(viewsOfRun(report.runs.indexOf(run)), askedAxes()));
  const choices = baselineChoices();
  state.baseline = askedBaseline(choices);
  state.baselineIsDefault = state.baseline === (choices[0] ?? null);
  const label = asked.get("cell-run") ?? run.label;
  state.cell = cells.find((cell) => cell.cell_id === asked.get("cell") && cell.run_label === label) ?? null;
}
