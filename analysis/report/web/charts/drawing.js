// Draws the definitions of charts/ with their rows, in the page's colours and at its width.

// Above this many rows, a canvas is much quicker than SVG.
const MAX_SVG_ROWS = 1000;
// Errors only: Vega warns of every layer that has no rows, which is usual here.
const EMBED = { mode: "vega-lite", actions: false, logLevel: 1 };
const PAUSE_MS = 20;  // Long enough for the browser to paint.
const LEAST_ROOM = 280;
const darkPage = matchMedia("(prefers-color-scheme: dark)");
const drawn = new Map();
let queue = Promise.resolve();
let waiting = 0;

// One job at a time, with a pause between, so that the page answers while it draws.
function later(job) {
  waiting += 1;
  document.body.setAttribute("aria-busy", "true");
  queue = queue
    .then(() => new Promise((resume) => setTimeout(resume, PAUSE_MS)))
    .then(job)
    .catch((error) => console.error(error))
    .then(() => document.body.setAttribute("aria-busy", String(--waiting > 0)));
}

// A definition holds no text of a user's, so only colours are replaced.
function specOf(chart, rows, room, dark = false) {
  const light = JSON.stringify(chart.spec);
  const spec = JSON.parse(dark
    ? light.replace(/#[0-9a-f]{6}\b|\bwhite\b/g, (colour) => report.dark_colours[colour] ?? colour)
    : light);
  const fields = [...new Set(light.match(/\w+/g)).add("key")]
    .filter((name) => name !== "row" && rows.some((row) => name in row));
  spec.data = { values: rows.map((row) => Object.fromEntries(fields.map((name) => [name, row[name]]))) };
  spec.params[0].value = room;
  // A canvas has no elements for a screen reader, and their descriptions are slow to make.
  if (rows.length > MAX_SVG_ROWS) spec.config.aria = false;
  return { ...spec, description: chart.title };
}

function forgetRemoved() {
  for (const [place, { result }] of drawn) {
    if (!place.isConnected) {
      result.finalize();
      drawn.delete(place);
    }
  }
}

async function draw(place, chart, rows) {
  forgetRemoved();
  if (!place.isConnected) return;
  const [dark, large] = [darkPage.matches, rows.length > MAX_SVG_ROWS];
  const options = { ...EMBED, renderer: large ? "canvas" : "svg", tooltip: { theme: dark ? "dark" : "light" } };
  const embed = (room) => {
    drawn.get(place)?.result.finalize();
    place.replaceChildren(element("div", { class: dark ? "dark" : null }));
    return vegaEmbed(place.firstChild, { ...specOf(chart, rows, room, dark), background: null }, options);
  };
  const room = Math.max(LEAST_ROOM, place.clientWidth);
  let result = await embed(room);
  // Labels overhang a chart by an amount that only drawing it shows. Shrinking would shrink its text.
  const over = large ? 0 : place.querySelector("svg").getAttribute("width") - room;
  if (over > 0 && over < room / 3) {
    result.finalize();
    result = await embed(room - over);
  }
  // Vega announces even a layer that has no marks.
  place.querySelectorAll("[role=graphics-symbol]:not([aria-label])").forEach((node) => node.removeAttribute("role"));
  drawn.set(place, { result, chart, rows });
  if (!["cell", "ladder", "device", "capacity"].includes(chart.scope)) {
    result.view.addEventListener("click", (_, item) => {
      if (cells[item?.datum?.key]) openCell(cells[item.datum.key]);
    });
  }
}

darkPage.addEventListener("change", () => {
  for (const [place, { chart, rows }] of drawn) later(() => draw(place, chart, rows));
});
