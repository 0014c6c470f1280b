// The `pqtls plot` command that draws a chart. testbed/cli/charts/ reads its rules.

// For any POSIX shell. zsh expands a word that starts with an equals sign.
const shellWord = (text) => (/^(?!=)[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

// `folders` are labels of report.sources.
function commandWords({ name, folders, rules, flags = [] }) {
  const { folders: named, deadline_s: deadline } = report.sources;
  const ofRun = report.runs.some((run) => run.folders.some((label) => folders.includes(label)));
  const all = [...rules, ...(deadline && ofRun ? [`deadline=${deadline}s`] : [])];
  return [
    "pqtls", "plot", ...folders.map((label) => named[label]), "--chart", name,
    ...all.flatMap((rule) => ["--where", rule]), ...flags, "--out", `${name}.pdf`,
  ].map(shellWord);
}

// The reader's filters, but for those on a field that the rows lack.
function filterRules(rows) {
  const set = Object.entries(state.filters).filter(([field, value]) => value && rows.some((row) => field in row));
  const search = state.search.trim().split(/\s+/).join(" ");
  return [...set, ...(search ? [["search", search]] : [])].map((rule) => rule.join("="));
}

// As few rules on these axes as tell `own` from each of its `rivals`. The first axes are preferred.
function axisRules(own, rivals, axes) {
  let kept = axes;
  for (const axis of [...axes].reverse()) {
    const fewer = kept.filter((each) => each !== axis);
    if (rivals.every((rival) => fewer.some((each) => rival[each] !== own[each]))) kept = fewer;
  }
  return kept.map((axis) => `${axis}=${own[axis]}`);
}

const foldersOf = (cell) => report.runs[report.views[cell.view].run].folders;
const everyFolder = () => Object.keys(report.sources.folders);

function cellCommand(name, cell) {
  const rivals = cells.filter((each) => each !== cell && foldersOf(each) === foldersOf(cell));
  const rules = axisRules(cell, rivals, ["kem", "sig", ...Object.keys(report.axes)]);
  return { name, folders: foldersOf(cell), rules };
}

// `number` is a view in which the page draws this chart.
function viewCommand(name, scope, number) {
  const passing = cells.filter(passes);
  const keysIn = (view) => POOLS[scope](passing, view, sweepThrough(view, name)).map((cell) => cell.key).join();
  const choices = groupedBy(cells, (cell) => cell.view).map(([view, [cell]]) => ({
    ...Object.fromEntries(Object.keys(report.axes).map((axis) => [axis, cell[axis]])),
    view, run: foldersOf(cell)[0],
  }));
  const own = choices.find(({ view }) => view === number);
  const drawn = keysIn(number);
  const rivals = choices.filter(({ view, run }) =>
    (scope === "twins" || run === own.run) && ![drawn, ""].includes(keysIn(view)));
  return {
    name,
    folders: scope === "twins" ? everyFolder() : foldersOf(own),
    rules: [...axisRules(own, rivals, [...Object.keys(report.axes), "run"]), ...filterRules(cells)],
  };
}

// The advised pair may be the baseline too.
function baselineFlags(rows) {
  const base = rows.find((row) => row.role === "baseline") ?? rows[0];
  const [usual] = currentView().baselines;
  return usual == null || base.key === usual ? [] : ["--baseline", `${base.kem}-${base.sig}`];
}

function capacityCommand(name, rows) {
  const { run, view } = capacityOf(rows[0]);
  const rivals = run.views.filter((each) => each !== view).map((each) => each.cells[0]);
  const rules = axisRules(view.cells[0], rivals, Object.keys(report.axes));
  return { name, folders: [run.label], rules: [...rules, ...filterRules(view.cells)] };
}
