// The findings of the chosen run and link.

const baselineChoices = () => cells.filter((cell) => cell.view === state.view && cell.quantum_halves === 0);

function allFindings() {
  const part = (word) => (typeof word === "number" ? cellLink(cells[word]) : word);
  return currentView().findings.map(([topic, words]) => [topic, words.map(part)]);
}

const findingsOf = (tab) => (tab === "answer" ? allFindings().slice(3) : []);

function showAnswer() {
  const sentences = allFindings().slice(0, 3).map(([, words]) => element("p", {}, words));
  $("#answer").replaceChildren(...[
    element("div", { class: "sentences" }, sentences), figure("why", shownCells())].filter(Boolean));
}
