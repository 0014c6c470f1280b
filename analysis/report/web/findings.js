// The findings that head a view, for the chosen link and settings.

// A line would otherwise break at a hyphen, as in ML-DSA-65.
const unbroken = (name) => name.split(/( )/).map((part) => (part === " " ? part : element("span", { class: "unbroken" }, part)));

// A number is a cell's key, and a list holds stressed text.
const wordsOf = (words) => words.map((word) => {
  if (typeof word === "number") return cellLink(cells[word], unbroken(cells[word].pair_name));
  return Array.isArray(word) ? element("b", {}, word) : word.replace("NIST level ", "NIST\u00a0level\u00a0");
});

// They are of all the pairs. One that names only pairs that the filters hide is hidden with them.
function findingsOf(tab) {
  const bears = ([, words]) => {
    const named = words.filter((word) => typeof word === "number");
    return !named.length || named.some((key) => passes(cells[key]));
  };
  const found = (currentView()?.findings[tab] ?? []).filter(bears).map(([topic, words]) => [topic, wordsOf(words)]);
  const narrowed = found.length > 0 && tab !== "environment" && cells.some((cell) => cell.view === state.view && !passes(cell));
  return narrowed ? [...found, ["Filters", ["These findings also count the pairs that your filters hide."]]] : found;
}
