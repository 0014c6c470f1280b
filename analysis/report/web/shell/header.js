// The header, the navigation, and the banners above a view.

const pageTitle = document.title;
const doubtedCells = cells.filter((cell) => cell.warnings);
const warningCount = report.warnings.length + new Set(doubtedCells.map((cell) => cell.warnings)).size;

function showHeader(tab) {
  document.title = state.tab === tabNames()[0] ? pageTitle : `${tab.title} · ${pageTitle}`;
  const facts = (tab.outline?.() ?? []).filter(Boolean);
  $("#outline").replaceChildren(...facts.flatMap((fact, place) => [place ? " · " : "", element("span", {}, fact)]));
  $("#tabs").replaceChildren(...tabNames().map((name) => {
    const link = viewLink(name, tabs[name].title);
    link.id = `to-${name}`;
    if (name === state.tab) link.setAttribute("aria-current", "page");
    return link;
  }));
  const badge = viewLink("environment", counted(warningCount, "warning"));
  $("#warning-count").replaceWith(Object.assign(badge, { id: "warning-count", hidden: !warningCount }));
}

// A figure must not pass for one of the link or setting that the address names.
function unmetChoice(shown) {
  const wanted = askedAxes();
  const unmet = Object.keys(wanted).filter((axis) => axis in shown && shown[axis] !== wanted[axis]);
  const named = (axes) => unmet.map((axis) => `${report.axes[axis].toLowerCase()} “${axes[axis] || "empty"}”`).join(" and ");
  const accept = () => choose(Object.fromEntries(unmet.map((axis) => [axis, shown[axis]])));
  return unmet.length > 0 && alertOf([
    `This view has no figures for the ${named(wanted)}, and shows the ${named(shown)}. `,
    button("Use that everywhere", accept, { class: "quiet" })]);
}

function unmetBaseline(shown) {
  return shown && asked.has("baseline") && asked.get("baseline") !== pairAddress(shown) && alertOf([
    `Your baseline is not on offer with this link and these settings, so the baseline is ${shown.pair_name}. `,
    button("Use the default everywhere", () => choose({ baseline: null }), { class: "quiet" })]);
}

function showBanners(tab) {
  const tally = tab.tally?.();
  const nothingLeft = tally && tally[0].length > 0 && !tally[0].some(passes);
  $("#doubts").replaceChildren(...[
    ...[...new Set(tab.doubts?.())].map((text) => text && alertOf(text, "grave")),
    unmetChoice(tab.axes?.() ?? {}),
    unmetBaseline(tab.baseline?.()),
    nothingLeft && alertOf(`No ${tally[1]} of this view passes the filters.`),
  ].filter(Boolean));
}

// As a link, it would put its own target in the place of the reader's choices.
$("#skip").addEventListener("click", (event) => {
  event.preventDefault();
  $("#main").focus();
});
