// Whether one side of a handshake fits the reader's budgets. docs/guides/advice.md has the rules.

// Of computation, and of the radio if it counts. With a part unknown, `uj` is only the least.
function energyOf(row, withRadio) {
  const parts = { computation: row.energy_uj, ...(withRadio && { radio: row.radio_estimate_uj }) };
  const unknown = Object.keys(parts).filter((name) => parts[name] == null);
  const known = Object.values(parts).filter((value) => value != null);
  const guessed = row.energy_basis !== "measured" || parts.radio != null;
  const uj = known.length ? known.reduce((a, b) => a + b) : null;
  return { uj, unknown, basis: guessed ? "estimate" : "measured" };
}

function levelReason(row, wanted) {
  if (!wanted) return null;
  if (row.classical.length) {
    const verb = row.classical.length > 1 ? "are classical and have" : "is classical and has";
    return `${row.classical.join(" and ")} ${verb} no NIST level`;
  }
  return Number(row.level) < wanted ? `NIST level ${row.level} is below ${wanted}` : null;
}

// Rounding must not make a figure that is over its budget look equal to it.
function overBudget(what, value, budget, show, unit, digits) {
  const exact = (each) => `${each.toLocaleString("en", { maximumFractionDigits: 6 })} ${unit}`;
  const alike = [digits, 3].some((each) => show(value, each) === show(budget, each));
  const [a, b] = alike ? [exact(value), exact(budget)] : [show(value, digits), show(budget)];
  return (label = "") => `${what} ${a}${label} is over the budget of ${b}`;
}

// `over` has the reasons against the pair, and `unknown` the budgets that cannot be checked.
function judge(row, budgets) {
  if (row.outcome !== "ok") return { over: [`its handshake failed: ${row.reason}`], unknown: [] };
  const [over, unknown] = [[levelReason(row, budgets.level)].filter(Boolean), []];
  if (budgets.level && row.level === "unknown") unknown.push("its NIST level is unknown");
  const check = (what, value, budget, show, unit) => {
    if (budget == null) return;
    if (value == null) unknown.push(`its ${what} was not measured`);
    else if (value > budget) over.push(overBudget(what, value, budget, show, unit, row.digits)());
  };
  check("traffic", row.size_bytes, budgets.bytes, (bytes) => `${count(bytes)} bytes`, "bytes");
  if (row.unpriced && budgets.time_us != null) unknown.push(`its time is unknown, as ${row.unpriced}`);
  else check("time", row.time_us, budgets.time_us, duration, "µs");
  check("memory", row.memory_bytes, budgets.memory_bytes, amount, "bytes");
  if (budgets.energy_uj != null) {
    const energy = energyOf(row, budgets.radio);
    const show = (uj, digits) => scaled(uj, ["µJ", "mJ", "J"], digits);
    if (energy.uj > budgets.energy_uj) {
      const what = energy.unknown.length ? "energy of at least" : "energy";
      over.push(overBudget(what, energy.uj, budgets.energy_uj, show, "µJ", row.digits)(` (${energy.basis})`));
    } else if (energy.unknown.length) {
      unknown.push(`the energy of its ${energy.unknown.join(" and its ")} is unknown`);
    }
  }
  return { over, unknown };
}

// What a reader should know of a pair, whether it fits or not.
function marksOf(row, budgets) {
  const close = budgets.time_us != null && row.low_us != null && row.low_us <= budgets.time_us && budgets.time_us < row.high_us;
  return [
    row.superseded.length > 0 && `superseded: ${row.superseded.join(", ")}`,
    !row.standard && !row.superseded.length && !row.classical.length && "not standardised",
    ...row.caveats.map(([name]) => `caveat below: ${name}`),
    row.outcome === "ok" && row.time_us != null && row.low_us == null && "its time has no interval",
    close && "the time budget is too close to its time to be sure",
    row.flags && `host was ${row.flags}`,
  ].filter(Boolean);
}
