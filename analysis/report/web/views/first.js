// The first view: the answer, and under it, folded, what does not fit five sentences.

function showFirst() {
  $("#link-note").textContent = currentView().about.join(" ");
  showAnswer();
  const more = findingsOf("answer");
  $("#more-findings").hidden = !more.length;
  $("#more-findings dl").replaceChildren(...definitions(more));
  const fold = $("#every-cell");
  $("#every-cell summary").textContent = cells.length > 1 ? "Every figure of every cell" : "Every figure";
  fold.ontoggle = () => fold.open && showTable();
  if (fold.open) showTable();
}

if (cells.length) {
  tabs.answer = { ...ofHandshakes, title: "Answer", load: loadAnswers, show: showFirst };
} else if (!report.devices.length && !report.capacities.length) {
  const show = () => $("#view").replaceChildren(element("section", {},
    element("h2", {}, "No cell has been measured yet"), note("Write the report again once the run has finished one.")));
  tabs.answer = { title: "Answer", show };
}
