// A chart on the page, with the buttons that save it and the command that draws it.

// A chart keeps its room while it is drawn again, so that the page does not jump.
const heights = new Map();
// The charts whose command is unfolded. It stays so when a filter changes it.
const unfolded = new Set();

// Its command, and the lines under a saved picture's title.
function originOf(name, { scope }, rows, cell = rows[0]) {
  if (scope === "capacity") {
    const { run, view } = capacityOf(rows[0]);
    const about = [report.capacities.length > 1 && run.label, run.about.machine, view.about.join(" ")];
    return { command: () => capacityCommand(name, rows), about };
  }
  if (["cell", "ladder"].includes(scope)) {
    return { command: () => cellCommand(name, cell), about: [cell.pair_name, ...aboutCells(name, scope, [cell])] };
  }
  const number = ["view", "sweep"].includes(scope) ? rows[0].view : state.view;
  const flags = name === "answer" ? baselineFlags(rows) : [];
  return { command: () => ({ ...viewCommand(name, scope, number), flags }), about: aboutCells(name, scope, rows) };
}

function commandBox(name, command) {
  const [code, said] = [element("code"), element("span", { role: "status", class: "note" })];
  const copy = async () => {
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(code.textContent);
      said.textContent = "Copied.";
    } catch {  // A page that is served without HTTPS has no clipboard.
      said.textContent = "It is selected. Copy it with your keyboard.";
    }
  };
  const box = element("div", { class: "command" }, code, element("div", {}, button("Copy", copy), said));
  const show = (open) => {
    unfolded[open ? "add" : "delete"](name);
    // A line would otherwise break at the hyphens of a flag.
    const words = (word, place) => [place ? " " : "", element("span", {}, word)];
    if (open) code.replaceChildren(...commandWords(command()).flatMap(words));
    box.hidden = !open;
    toggle.setAttribute("aria-expanded", open);
  };
  const toggle = button("Command", () => show(box.hidden), { class: "quiet" });
  show(unfolded.has(name));
  return [toggle, box];
}

function someOf(chart, of) {
  return chart.limit && of > chart.limit ? `${chart.limit} of ${counted(of, chart.noun)}` : null;
}

// Null if no row has the chart's figures. A chart that may `scroll` is never shrunk to fit.
// A ladder names its `cell`, and `which` handshake it is. A device's chart brings its `origin`.
function figure(name, pool, { caption, remark, scroll, cell, which, origin, chart = chartsOf()[name] } = {}) {
  const { rows, of } = rowsFor(chart, pool);
  if (!rows.length) return null;
  const called = which ? `${name}-${which}` : name;
  const { command, about } = origin ?? originOf(called, chart, rows, cell);
  const place = element("div", { class: scroll ? "scroll" : "fit" });
  place.style.minHeight = `${heights.get(name) ?? 200}px`;
  later(async () => {
    await draw(place, chart, rows);
    place.style.minHeight = "";
    if (place.isConnected) heights.set(name, place.offsetHeight);
  });
  const [some, doubt] = [someOf(chart, of), doubtOf(chart, cell ? [cell] : rows)];
  const first = chart.scope === "capacity" ? "the baseline and the fastest." : "those in the findings first. Filter to see others.";
  const lines = [...about, which && caption, chart.note, some, doubt];
  const saver = (kind) =>
    button(`Save ${kind.toUpperCase()}`, () => save(kind, called, chart, rows, lines), { class: "quiet" });
  const [toggle, box] = commandBox(called, command);
  const said = [remark, chart.note, some && !origin && `${some}: ${first}`].filter(Boolean);
  return element("figure", { "data-chart": name, "aria-label": chart.title },
    caption && element("figcaption", {}, caption),
    doubt && element("p", { class: "doubt" }, doubt),
    place,
    element("footer", {}, note(said.map((each) => [each, " "])),
      element("div", { class: "tools" }, saver("svg"), saver("png"), toggle)),
    box);
}
