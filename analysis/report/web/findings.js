// The findings of the chosen run and link, and lists of cells that share a text.

const MAX_NAMED = 3;

function cellLink(cell, text = cell.pair) {
  const click = (event) => {
    event.preventDefault();
    openCell(cell);
  };
  return element("a", { class: "cell", href: "#cell", click }, text);
}

function namedCells(some, name = "pair") {
  const links = some.slice(0, MAX_NAMED).map((cell, i) => [i ? ", " : "", cellLink(cell, cell[name])]);
  return [links, some.length > MAX_NAMED ? ` and ${count(some.length - MAX_NAMED)} more` : ""];
}

// An item for each distinct text, with the cells that have it.
const itemsByText = (some, text, name) =>
  groupedBy(some, text).map(([words, group]) =>
    element("li", {}, namedCells(group, name), `: ${words}`));

function showFindings() {
  const view = currentView();
  const part = (word) => (typeof word === "number" ? cellLink(cells[word]) : word);
  const sentences = view.findings.map(([topic, words]) => [topic, words.map(part)]);
  $("#sentences").replaceChildren(...definitions(sentences));
  $("#link-note").textContent = view.about.join(" ");

  const doubtful = cells.filter((cell) => cell.view === state.view && cell.warnings).length;
  const topics = [
    report.warnings.length && counted(report.warnings.length, "warning"),
    doubtful && `doubts about the times of ${counted(doubtful, "cell")}`,
  ].filter(Boolean);
  const link = element("a", { href: "#warnings" }, topics.join(", and "));
  $("#alert").replaceChildren("Before you quote these figures, read the ", link, ".");
  $("#alert").hidden = !topics.length;
}
