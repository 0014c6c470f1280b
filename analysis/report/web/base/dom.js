// Elements. Text reaches the page only as text nodes, never as markup.

const $ = (selector) => document.querySelector(selector);

function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

const note = (...words) => element("p", { class: "note" }, words);
const alertOf = (words, kind = "") => element("p", { class: `alert ${kind}` }, words);
const button = (label, click, more = {}) =>
  element("button", { type: "button", click, ...more }, label);

const definitions = (pairs) =>
  pairs.flatMap(([term, text]) => [element("dt", {}, term), element("dd", {}, text)]);

// `options` are [value, label].
function menu(label, name, options, value, change) {
  const items = options.map(([value, text]) => element("option", { value }, text));
  const select = element("select", { name, change: () => change(select.value) }, items);
  select.value = value;
  return element("label", {}, label, select);
}

// Runs `job` once the calls have stopped for a moment, as when the reader has finished typing.
function afterPause(job) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(job, 200);
  };
}

// A heading that starts with ">" is that of a column of figures.
// On a phone, each row of a table with more than two columns is a block, whose fields carry their headings.
function plainTable(headings, rows) {
  const titles = headings.map((text) => text.replace(/^>/, ""));
  const look = (place) => ({ class: headings[place].startsWith(">") ? "figure" : null });
  const head = titles.map((text, place) => element("th", { scope: "col", ...look(place) }, text));
  const body = rows.map((row) => element("tr", {}, row.map((value, place) =>
    element("td", { "data-heading": titles[place], ...look(place) }, value))));
  const parts = [element("thead", {}, element("tr", {}, head)), element("tbody", {}, body)];
  return element("div", { class: "scroll" }, element("table", { class: headings.length > 2 ? "blocks" : null }, parts));
}
