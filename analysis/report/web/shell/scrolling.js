// A box that scrolls can be reached with Tab and scrolled with the arrow keys. One that fits is no stop.

function markScrollingBoxes() {
  const boxes = [...document.querySelectorAll(".scroll")].map((box) => [box, box.scrollWidth > box.clientWidth]);
  for (const [box, scrolls] of boxes) {
    const name = box.closest("figure")?.ariaLabel ?? box.closest("section, details, dialog")?.querySelector("h2, summary")?.textContent;
    const marks = { tabindex: 0, role: "group", "aria-label": `${name} (scrolls)` };
    for (const [mark, value] of Object.entries(marks)) {
      if (scrolls) box.setAttribute(mark, value);
      else box.removeAttribute(mark);
    }
  }
}

let markingFrame;

function markSoon() {
  cancelAnimationFrame(markingFrame);
  markingFrame = requestAnimationFrame(markScrollingBoxes);
}

new MutationObserver(markSoon).observe(document.body, { childList: true, subtree: true });
addEventListener("toggle", markSoon, true);
addEventListener("resize", markSoon);
