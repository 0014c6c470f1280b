// The first screen: the answer's sentences and its chart, put together as in answer/answer.py.

let storedAnswers;

const loadAnswers = () =>
  storedAnswers ? null : unpack(report.answers).then((stored) => { storedAnswers = stored; });

const baselineChoices = () => currentView().baselines.map((key) => cells[key]);
const filledIn = (template, values) => template.replace(/\{(\w+)\}/g, (_, name) => values[name]);

function answerOf(stored, shown, all, wanted) {
  const { templates, pairs, costs } = stored;
  const here = shown.length < all.length ? templates.filtered : templates.here;
  const choice = choosePair(stored, shown);
  if (!shown.length) return { sentences: [[templates.no_match]], rows: [] };
  if (!choice) return { sentences: [[filledIn(templates.no_result, { here })], pairs[shown[0].key].words], rows: [] };

  const { cell, kind, among } = choice;
  const gaps = shown.filter((each) => !hasResult(each) && pairs[each.key].kind <= kind).length;
  const ground = filledIn(templates[choice.ground], {
    count: count(among),
    kind: filledIn(stored.kinds[kind], { s: among > 1 ? "s" : "" }),
    here,
    gaps: gaps ? filledIn(templates.gaps, { count: count(gaps) }) : "",
  });
  const costAgainst = (other) => costs[`${cell.key} ${other?.key ?? ""}`];
  const base = costAgainst(wanted) ? wanted : baselineChoices()[0];
  const roles = [
    [cell, "advised"],
    ...(base && base !== cell ? [[base, "baseline"]] : []),
    ...rivalsOf(stored, choice, base, shown).map((rival) => [rival, "rival"]),
  ];
  return {
    sentences: [pairs[cell.key].words, ...(all.length > 1 ? [[ground]] : []), ...costAgainst(base)],
    rows: roles.map(([each, role], place) =>
      Object.assign(new Cell(each.row), { role, place, standing: pairs[each.key].standing })),
    remark: base === wanted ? null : templates.not_stored,
  };
}

function showAnswer() {
  const all = cells.filter((cell) => cell.view === state.view);
  const { sentences, rows, remark } = answerOf(storedAnswers, shownCells(), all, state.baseline);
  const chart = storedAnswers.charts[currentView().time];
  const unlike = rows[1]?.role === "baseline" && storedAnswers.unlike_bars.includes(`${rows[0].key} ${rows[1].key}`);
  $("#answer").replaceChildren(...[
    element("div", { class: "sentences" },
      sentences.map((words) => element("p", {}, wordsOf(words))),
      remark && element("div", { class: "note", role: "status" }, remark)),
    figure("answer", rows, { chart, remark: [...currentView().caveats, unlike && storedAnswers.templates.unlike_bars].filter(Boolean).join(" ") }),
  ].filter(Boolean));
}
