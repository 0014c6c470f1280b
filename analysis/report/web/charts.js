// Draws the definitions of charts/ with the rows that the reader has chosen.

// Above this many rows, a canvas is much quicker than SVG.
const MAX_SVG_ROWS = 1000;
// Errors only: Vega warns of every layer that has no rows, which is usual here.
const EMBED = { mode: "vega-lite", actions: false, logLevel: 1 };
const PAUSE_MS = 20;  // Long enough for the browser to paint.
const drawn = new Map();
// A chart keeps its room while it is drawn again, so that the page does not jump.
const heights = new Map();
let queue = Promise.resolve();
let waiting = 0;

// The same choice as rows_for in export/figures.py.
function rowsFor(chart, pool) {
  const able = pool.filter((cell) =>
    !chart.needs.length ||
    (cell.outcome === "ok" && chart.needs.every((name) => cell[name] != null)));
  const ranked = [...able].sort((a, b) => a.prominence - b.prominence);
  const units = distinct(ranked, chart.unit);
  const kept = new Set(units.slice(0, chart.limit ?? Infinity));
  return { rows: able.filter((cell) => kept.has(cell[chart.unit])), of: units.length };
}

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

async function draw(place, chart, rows) {
  for (const [old, result] of drawn) {
    if (!old.isConnected) {
      result.finalize();
      drawn.delete(old);
    }
  }
  if (!place.isConnected) return;
  const used = new Set(JSON.stringify(chart.spec).match(/\w+/g)).add("key");
  const fields = [...used].filter((name) => name in rows[0] && name !== "row");
  const values = rows.map((row) => Object.fromEntries(fields.map((name) => [name, row[name]])));
  const room = { name: "room", value: Math.max(300, place.clientWidth) };
  const spec = { ...chart.spec, params: [room, ...chart.spec.params.slice(1)], data: { values } };
  // The same words as export/figures.py, since a saved picture travels without the page's warnings.
  const words = chart.scope === "device" ? report.device_flag_words : report.flag_words;
  const flags = Object.entries(words).filter(([name]) => rows.some((row) => row[name]));
  if (flags.length) {
    const hosts = new Set(rows.filter((row) => flags.some(([name]) => row[name])).map((row) => row.flagged_host));
    const host = ["Host", hosts.size === 1 && [...hosts][0]].filter(Boolean).join(" ");
    const text = `${host} was ${flags.map(([, word]) => word).join(" and ")}: times are in doubt`;
    spec.title = { text, color: "#a33f00", fontSize: 11, frame: "bounds" };
  }
  // A canvas has no elements for a screen reader, and their descriptions are slow to make.
  if (rows.length > MAX_SVG_ROWS) spec.config = { ...spec.config, aria: false };
  const renderer = rows.length > MAX_SVG_ROWS ? "canvas" : "svg";
  const target = place.appendChild(element("div"));
  const result = await vegaEmbed(target, spec, { ...EMBED, renderer });
  drawn.set(place, { ...result, spec });
  place.style.minHeight = "";
  if (!["cell", "ladder", "device", "capacity"].includes(chart.scope)) {
    result.view.addEventListener("click", (_, item) => {
      if (cells[item?.datum?.key]) openCell(cells[item.datum.key]);
    });
  }
}

// `heading` has the lines that stand around the chart on the page, its title first.
async function pictureOf(place, heading) {
  const { view, spec } = drawn.get(place);
  if (!heading) return view.toSVG();
  const [text, ...subtitle] = [...heading, spec.title?.text].filter(Boolean);
  const title = { text, subtitle, offset: 12, frame: "bounds" };
  const titled = await vegaEmbed(element("div"), { ...spec, title }, EMBED);
  return titled.view.toSVG().finally(() => titled.finalize());
}

async function save(place, name, heading) {
  const svg = new Blob([await pictureOf(place, heading)], { type: "image/svg+xml" });
  const href = URL.createObjectURL(svg);
  element("a", { href, download: `${name}.svg` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Null if no row has the chart's figures. A chart that may `scroll` is never shrunk to fit.
function figure(name, pool, { caption, remark, scroll, heading, chart = chartsOf()[name] } = {}) {
  const { rows, of } = chart.scope === "ladder" ? { rows: pool } : rowsFor(chart, pool);
  if (!rows.length) return null;
  const place = element("div", { class: scroll ? "scroll" : "fit" });
  place.style.minHeight = `${heights.get(name) ?? 200}px`;
  later(async () => {
    await draw(place, chart, rows);
    if (place.isConnected) heights.set(name, place.offsetHeight);
  });
  const some = chart.scope !== "device" && chart.limit && of > chart.limit &&
    `${chart.limit} of ${count(of)} pairs: ${chart.scope === "capacity"
      ? "the baseline and the fastest." : "those in the findings first. Filter to see others."}`;
  return element("figure", { "data-chart": name, "aria-label": chart.title },
    caption && element("figcaption", {}, caption),
    place,
    element("footer", {}, note(some || remark), button("Save SVG", () => save(place, name, heading))));
}
