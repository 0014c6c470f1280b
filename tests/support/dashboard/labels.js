// The labels of the page, or of its open dialog, that are cut off or that cover each other.
// A label is one line of text, as its four corners, so that a rotated one is judged as it lies.
() => {
  const SLACK_PX = 2;
  const root = document.querySelector("dialog[open]") ?? document.body;
  const cornersOf = ({ left, right, top, bottom }) => [[left, top], [right, top], [right, bottom], [left, bottom]];
  const within = (corners, { left, right, top, bottom }) => corners.every(([x, y]) =>
    x > left - SLACK_PX && x < right + SLACK_PX && y > top - SLACK_PX && y < bottom + SLACK_PX);
  const shown = (node) => node.checkVisibility({ opacityProperty: true, visibilityProperty: true });

  // Two rectangles are apart if the direction of one of their sides separates them.
  const overlap = (a, b) => [a, b].every((own) => [1, 3].every((corner) => {
    const [dx, dy] = [own[corner][0] - own[0][0], own[corner][1] - own[0][1]];
    const [p, q] = [a, b].map((corners) => corners.map(([x, y]) => (x * dx + y * dy) / Math.hypot(dx, dy)));
    return Math.min(Math.max(...p), Math.max(...q)) - Math.max(Math.min(...p), Math.min(...q)) > SLACK_PX;
  }));

  function chartLabels(svg) {
    const lines = [...svg.querySelectorAll("text:not(:has(tspan)), tspan")].filter((node) => node.textContent.trim() && shown(node));
    return lines.map((node) => {
      const { x, y, width, height } = node.getBBox();
      const corners = cornersOf({ left: x, right: x + width, top: y, bottom: y + height })
        .map((point) => new DOMPoint(...point).matrixTransform(node.getScreenCTM()))
        .map((point) => [point.x, point.y]);
      const cut = node.textContent.endsWith("…") || !within(corners, svg.getBoundingClientRect());
      return { text: node.textContent, corners, cut, node, layer: svg };
    });
  }

  // What scrolls can be brought into sight, and lies in a layer of its own.
  function pageLabels(node) {
    const parent = node.parentElement;
    if (!node.data.trim() || parent.closest("svg, select, #skip") || !shown(parent)) return [];
    const range = new Range();
    range.selectNodeContents(node);
    const scrolling = parent.closest(".scroll, pre");
    const frame = scrolling ? parent.closest("td, th") : parent.closest("td, th, button, .tiles > div, section, dialog, body");
    return [...range.getClientRects()].filter(({ width }) => width > SLACK_PX).map(cornersOf).map((corners) => {
      const cut = frame && !within(corners, frame.getBoundingClientRect()) && !(frame.open && within(corners, { ...frame.getBoundingClientRect().toJSON(), bottom: Infinity }));
      return { text: node.data.trim(), corners, cut, node, layer: scrolling ?? root };
    });
  }

  // A menu draws its text by itself, and is compared with a copy that has all the room it wants.
  function isCut(select) {
    const copy = select.cloneNode();
    copy.append(select.selectedOptions[0].cloneNode(true));
    copy.style = "position: absolute; width: auto; min-width: 0; max-width: none; white-space: nowrap";
    select.after(copy);
    const cut = copy.offsetWidth > select.offsetWidth + SLACK_PX && copy.offsetHeight >= select.offsetHeight;
    copy.remove();
    return cut;
  }

  scrollTo(0, 0);  // The filters stay in sight, over whatever is scrolled under them.
  const labels = [...root.querySelectorAll("figure svg")].flatMap(chartLabels);
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) labels.push(...pageLabels(walker.currentNode));
  const where = ({ layer }) => layer.closest("[data-chart]")?.dataset.chart ?? "page";
  const faults = labels.filter(({ cut }) => cut).map((label) => `${where(label)}: “${label.text}” is cut off`);
  for (const own of Map.groupBy(labels, ({ layer }) => layer).values()) {
    own.forEach((a, place) => own.slice(0, place)
      .filter((b) => a.node !== b.node && overlap(a.corners, b.corners))
      .forEach((b) => faults.push(`${where(a)}: “${a.text}” covers “${b.text}”`)));
  }
  for (const select of [...root.querySelectorAll("select")].filter(shown).filter(isCut)) {
    faults.push(`menu: “${select.selectedOptions[0].text}” is cut off`);
  }
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  if (root.open && root.scrollWidth > root.clientWidth) faults.push("the dialog scrolls sideways");
  return faults;
}
