// The steps of answer/choice.py, for the pairs that pass the filters. `stored` is page_answers.py's.

const hasResult = (cell) => cell.outcome === "ok" && cell.total_bytes > 0;
const medianMs = (cell) => cell[`${cell.time}_p50`] ?? Infinity;
const leastOf = (rows, figure) => rows.reduce((least, row) => Math.min(least, figure(row)), Infinity);

// Ties keep their order, as in Python.
const sortedBy = (rows, ...figures) => [...rows].sort((a, b) => {
  const figure = figures.find((each) => each(a) !== each(b));
  return figure ? figure(a) - figure(b) : 0;
});

function boundsOf(cell, column = `${cell.time}_p50`) {
  const [value, low, high] = ["", "_low", "_high"].map((end) => cell[column + end]);
  return value == null || low == null ? null : { low, high: high ?? Infinity };
}

// Undefined if it takes a paired comparison that the page does not hold.
function surelySlower(stored, cell, other) {
  const [own, theirs] = [boundsOf(cell), boundsOf(other)];
  if (own.low > theirs.high || own.high < theirs.low) return own.low > theirs.high;
  return stored.slower[`${cell.key} ${other.key}`];
}

function chooseByMedian(stored, field) {
  const size = (cell) => cell.total_bytes;
  const byRoughTime = (some) => {
    const limitMs = stored.host_factor * leastOf(some, medianMs);
    return sortedBy(some.filter((cell) => medianMs(cell) <= limitMs), size, medianMs)[0];
  };
  if (field.length === 1) return { cell: field[0], ground: "only" };
  const ranked = sortedBy(field.filter((cell) => boundsOf(cell)), medianMs);
  if (!ranked.length) return { cell: byRoughTime(field), ground: "unranked" };
  const leaders = [...ranked.slice(0, stored.leaders), sortedBy(ranked, (cell) => boundsOf(cell).high)[0]];
  const quick = [];
  let unpaired = false;
  for (const cell of sortedBy(ranked, size)) {
    const verdicts = leaders.filter((other) => other !== cell).map((other) => surelySlower(stored, cell, other));
    if (verdicts.includes(true)) continue;
    unpaired ||= !quick.length && verdicts.includes(undefined);
    if (quick.push(cell) === 2) break;
  }
  const cell = quick[0] ?? ranked[0];
  const unranked = field.filter((each) => medianMs(each) < Infinity && !boundsOf(each));
  const close = unranked.filter((each) => medianMs(each) <= boundsOf(cell).high);
  if (close.length) return { cell: byRoughTime([cell, ...close]), ground: "some_ranked" };
  if (!quick.length) return { cell, ground: "circle" };
  if (unranked.some((each) => size(each) < size(cell))) return { cell, ground: "some_ranked" };
  if (unpaired) return { cell, ground: "unpaired" };
  const least = leastOf(field.filter((each) => each !== cell), size);
  if (quick.length === 1 && !unranked.length) return { cell, ground: size(cell) < least ? "best" : "fastest" };
  if (size(cell) === least) return { cell, ground: "as_small" };
  return { cell, ground: size(cell) < least ? "smallest" : "tied" };
}

function tailBounds(stored, cell, column) {
  if (!cell.deadline_ms && cell[column] == null && cell.failure_rate > stored.beyond_p95) {
    return { low: cell[`${column}_low`] ?? Infinity, high: Infinity };
  }
  return boundsOf(cell, column) ?? { low: 0, high: Infinity };
}

function choosePair(stored, shown) {
  const good = shown.filter(hasResult);
  if (!good.length) return null;
  const kind = leastOf(good, (cell) => stored.pairs[cell.key].kind);
  const field = good.filter((cell) => stored.pairs[cell.key].kind === kind);
  const choice = { ...chooseByMedian(stored, field), kind, among: field.length };
  const column = stored.pairs[choice.cell.key].tail;
  if (!column) return choice;
  const tail = (cell) => tailBounds(stored, cell, column);
  const best = leastOf(field, (cell) => tail(cell).high);
  if (tail(choice.cell).low <= best) return choice;
  const { cell } = chooseByMedian(stored, field.filter((each) => tail(each).low <= best));
  return { ...choice, cell, ground: cell.deadline_ms ? "deadline" : "tail" };
}

function rivalsOf(stored, { cell: advised, kind }, base, shown) {
  const kindOf = (cell) => stored.pairs[cell.key].kind;
  const left = sortedBy(shown.filter((cell) => hasResult(cell) && cell !== advised && cell !== base), kindOf, medianMs);
  const sorts = [
    (cell) => kindOf(cell) === kind,
    (cell) => kindOf(cell) === kind && cell.total_bytes < advised.total_bytes,
    (cell) => kindOf(cell) === kind && cell.level > advised.level,
    (cell) => kind < kindOf(cell) && kindOf(cell) < stored.kem_only,
    (cell) => kind < kindOf(cell) && kindOf(cell) === stored.kem_only && cell.kem === stored.hybrid,
  ];
  const taken = sorts.flatMap((wanted) => {
    const place = left.findIndex(wanted);
    return place < 0 ? [] : left.splice(place, 1);
  });
  return [...taken, ...left.slice(0, Math.max(0, stored.rivals - taken.length))];
}
