// Links to a cell or a view, and lists of cells that share a text.

const MAX_NAMED = 3;

const viewLink = (tab, text) => linkTo({ view: tab, part: null }, text);
const cellLink = (cell, text = cell.pair_name) => linkTo(cellAddress(cell), text, { class: "cell" });

// For a list that mixes links and settings.
const fullCellName = (cell) =>
  [cell.pair_name, report.views.length > 1 && `(${report.views[cell.view].label})`].filter(Boolean).join(" ");

function namedCells(some, name = (cell) => cell.pair_name) {
  const links = some.slice(0, MAX_NAMED).map((cell, i) => [i ? ", " : "", cellLink(cell, name(cell))]);
  return [links, some.length > MAX_NAMED ? ` and ${count(some.length - MAX_NAMED)} more` : ""];
}

// An item for each distinct text, with the cells that have it.
const itemsByText = (some, text, name) =>
  groupedBy(some, text).map(([words, group]) =>
    element("li", {}, namedCells(group, name), `: ${words}`));
