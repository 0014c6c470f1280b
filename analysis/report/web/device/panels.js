// The charts of a host, each with its menus (see device/panels.py).

// These tables also draw on the report's runs, or on its other benches.
const SHARED_TABLES = ["hosts", "primitives", "priced", "linked"];
const TYPED_FOR = { power_w: "energy_uj", radio_uj_per_byte: "radio_estimate_uj" };
const panelStates = Object.fromEntries(
  Object.keys(report.panels).map((name) => [name, { chosen: {}, whole: false }]));

// The same choice as Panel.takes.
const panelTakes = (panel, row) =>
  (!panel.kind || row.kind === panel.kind) &&
  (!panel.any_of.length || panel.any_of.some((name) => row[name]));

// Each menu narrows the rows for the next. A choice that is not on offer gives way to the default.
function narrowed(panel, own, pool, redraw) {
  const [menus, words, rules] = [[], [], []];
  for (const [field, label] of Object.entries(panel.menus)) {
    const values = distinct(pool, field);
    const usual = [...panel.defaults, values[0]].find((each) => values.includes(each));
    const value = values.includes(own.chosen[field]) ? own.chosen[field] : usual;
    if (value !== usual) rules.push(`${label.toLowerCase()}=${value}`);
    const options = groupedBy(pool, (row) => row[field]).map(([each, [row]]) => [each, row[`${field}_name`] ?? each]);
    pool = pool.filter((row) => row[field] === value);
    if (values.length === 1 && report.optional_menus.includes(field)) continue;
    words.push(`${label}: ${new Map(options).get(value)}`);
    menus.push(menu(label, field, options, value, (chosen) => {
      own.chosen[field] = chosen;
      redraw(`[name=${field}]`);
    }));
  }
  return { pool, menus, words: words.join("; "), rules };
}

// The same words as Panel.remark.
function panelRemark(panel, rows) {
  const own = (bench.device.is_chip ? panel.chip_note : null) ?? panel.note;
  const more = rows.some((row) => row.energy_basis === "estimate") && panel.estimate_note;
  return [own, more, (panel.section === "energy" || more) && assumptions()].filter(Boolean).join(" ");
}

// testbed/cli/charts/device.py reads these rules.
function panelCommand(name, panel, menuRules, whole) {
  const { run, name: host } = bench.device;
  const folders = SHARED_TABLES.includes(panel.table) ? everyFolder() : [run];
  const rivals = report.devices.filter((each) => each !== bench.device && folders.includes(each.run))
    .map((each) => ({ run: each.run, host: each.name }));
  const typed = Object.entries(bench.typed)
    .filter(([word, value]) => value != null && panel.any_of.includes(TYPED_FOR[word]));
  const ofKind = bench.tables[panel.table].filter((row) => !panel.kind || row.kind === panel.kind);
  const rules = [
    ...axisRules({ run, host }, rivals, ["host", "run"]), ...menuRules, ...filterRules(ofKind),
    ...typed.map((rule) => rule.join("=")), ...(whole ? ["rows=all"] : []),
  ];
  return { name, folders, rules };
}

function panelFigure(name) {
  const [panel, own] = [report.panels[name], panelStates[name]];
  const all = shownRows(panel.table).filter((row) => panelTakes(panel, row));
  if (!all.length) return null;
  const redraw = (focused) => {
    const fresh = panelFigure(name);
    node.replaceWith(fresh);
    fresh.querySelector(focused)?.focus({ preventScroll: true });
  };
  const { pool, menus, words, rules } = narrowed(panel, own, all, redraw);
  const { limit, unit, title } = panel.chart;
  const units = distinct(pool, unit).length;
  const some = limit && units > limit && !own.whole && `${limit} of ${counted(units, panel.noun)}.`;
  const toggle = () => {
    own.whole = !own.whole;
    redraw("footer .note button");
  };
  const rest = limit && units > limit && (panel.can_grow
    ? button(own.whole ? "Show fewer" : "Show all", toggle)
    : "Filter to see others.");
  const remark = panelRemark(panel, pool);
  const modelled = bench.device.is_chip || pool.some((row) => row.modelled);
  const about = [`Host ${bench.device.label}: ${bench.device.machine}`, words, remark, modelled && report.modelled];
  // A chip's figures carry what its model leaves out, in place of the doubt that QEMU's times get.
  const rows = pool.map((row) => (row.modelled ?? bench.device.is_chip ? { ...row, emulated: false } : row));
  const mark = modelled && element("span", { class: "emulated", title: report.modelled }, "emulated");
  const node = figure(name, rows, {
    chart: { ...panel.chart, noun: panel.noun, limit: own.whole ? null : limit },
    caption: [element("b", {}, title, mark), menus],
    remark: [remark, " ", some || null, " ", rest || null],
    origin: { about, command: () => panelCommand(name, panel, rules, own.whole && units > limit) },
  });
  return node;
}

function showSection(section) {
  const names = Object.keys(report.panels)
    .filter((name) => report.panels[name].section === section.dataset.panels);
  const figures = names.map(panelFigure).filter(Boolean);
  section.querySelector(".panels")?.remove();
  section.append(element("div", { class: "panels" }, figures));
  section.hidden = !figures.length;
}
