// A chart as a file: on white, under its title and all that the page says around it.

// As in drawings/drawing.py and export/figures.py.
const [SAVED_ROOM, TITLE_LETTER, ABOUT_LETTER, PNG_SCALE] = [520, 7.2, 5.6, 3];
const MAX_PNG_PIXELS = 16e6;  // The largest canvas that Safari makes.

const inLines = (texts, letters) => texts.filter(Boolean).flatMap((text) =>
  text.match(new RegExp(`\\S.{0,${Math.floor(letters) - 1}}(?=\\s|$)|\\S+`, "g")) ?? []);

function doubtOf(chart, rows) {
  const words = chart.scope === "device" ? report.device_flag_words : report.flag_words;
  const flags = Object.entries(words).filter(([name]) => rows.some((row) => row[name]));
  const hosts = new Set(rows.filter((row) => flags.some(([name]) => row[name])).map((row) => row.flagged_host));
  const host = ["Host", hosts.size === 1 && [...hosts][0]].filter(Boolean).join(" ");
  return flags.length > 0 && `${host} was ${flags.map(([, word]) => word).join(" and ")}: times are in doubt`;
}

// What a picture of these cells must say of their run, link and settings.
function aboutCells(name, scope, rows) {
  const views = distinct(rows, "view").map((number) => report.views[number]);
  const run = report.runs.length > 1 && scope !== "twins" && report.runs[views[0].run].label;
  const { held } = (scope === "sweep" && sweepThrough(rows[0].view, name)) || {};
  const shared = views[0].about.filter((text) => views.every((view) => view.about.includes(text)));
  const ofTimes = !["size", "round-trips", "anatomy", "cell-anatomy"].includes(name);
  const quic = scope === "transports" && views.find((view) => view.quic_settings)?.quic_settings;
  const caveats = new Set(views.flatMap((view) => [view.partial, ...(ofTimes ? view.caveats : [])]));
  return [run, held ? `With ${held}` : shared.join(" "), quic, [...caveats].join(" ")];
}

async function save(kind, name, chart, rows, about) {
  const title = {
    text: inLines([chart.title], SAVED_ROOM / TITLE_LETTER),
    subtitle: inLines(about, SAVED_ROOM / ABOUT_LETTER),
  };
  const result = await vegaEmbed(element("div"), { ...specOf(chart, rows, SAVED_ROOM), title }, EMBED);
  let blob = new Blob([await result.view.toSVG()], { type: "image/svg+xml" });
  if (kind === "png") {
    const { width, height } = await result.view.toCanvas();
    const canvas = await result.view.toCanvas(Math.min(PNG_SCALE, Math.sqrt(MAX_PNG_PIXELS / width / height)));
    blob = await new Promise((done) => canvas.toBlob(done));
  }
  result.finalize();
  const href = URL.createObjectURL(blob);
  element("a", { href, download: `${name}.${kind}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
