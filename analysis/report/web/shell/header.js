// The header, the navigation, and the banners above a view.

const doubtedCells = cells.filter((cell) => cell.warnings);
const warningCount = report.warnings.length + new Set(doubtedCells.map((cell) => cell.warnings)).size;

function showHeader(tab) {
  $("#outline").textContent = (tab.outline?.() ?? []).filter(Boolean).join(" · ");
  $("#tabs").replaceChildren(...tabNames().map((name) => {
    const link = viewLink(name, tabs[name].title);
    link.id = `to-${name}`;
    if (name === state.tab) link.setAttribute("aria-current", "page");
    return link;
  }));
  const badge = viewLink("environment", counted(warningCount, "warning"));
  $("#warning-count").replaceWith(Object.assign(badge, { id: "warning-count", hidden: !warningCount }));
}

function showBanners(tab) {
  const [notice, tally] = [tab.notice?.(), tab.tally?.()];
  const nothingLeft = tally && tally[0].length > 0 && !tally[0].some(passes);
  $("#doubts").replaceChildren(...[
    ...[...new Set(tab.doubts?.())].map((text) => text && alertOf(text, "grave")),
    notice && alertOf(notice),
    nothingLeft && alertOf(`No ${tally[1]} of this view passes the filters.`),
  ].filter(Boolean));
}

// As a link, it would put its own target in the place of the reader's choices.
$("#skip").addEventListener("click", (event) => {
  event.preventDefault();
  $("#main").focus();
});
