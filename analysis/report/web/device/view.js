// The view of devices. It has parts, of which one is drawn at a time.

// Each part's title and sections.
const DEVICE_PARTS = {
  advice: ["Advice", "advice", "device-links"],
  speed: ["Speed", "device-rankings", "device-heatmaps", "device-averages", "device-families", "device-sizes", "device-radar"],
  causes: ["Causes", "device-signing", "device-messages", "device-implementations", "device-profiles"],
  memory: ["Memory", "device-room", "device-memory"],
  energy: ["Energy", "device-operation-energy", "device-energy"],
  handshakes: ["Handshakes", "device-exchanges", "device-suites"],
  checks: ["Comparisons", "device-anomalies", "device-hosts", "device-published"],
  table: ["Every figure", "device-table"],
};

// The sections that are more than charts: whether the host has data for each, and what draws it.
const OWN_SECTIONS = {
  advice: [() => bench.tables.priced.length || bench.tables.work.length, beginAdvice],
  "device-links": [() => advised().links.length || onChip(), () => {
    showSection($("#device-links [data-panels]"));
    showOnLinks();
  }],
  "device-anomalies": [() => bench.device.searched, showAnomalies],
  "device-published": [() => bench.device.published?.papers.length, showPapers],
  "device-table": [() => measuredRows().length, showBenchTable],
};

// Whatever the filters, so that the navigation stays as it is.
function hasData(id) {
  if (id in OWN_SECTIONS) return OWN_SECTIONS[id][0]();
  return Object.values(report.panels).some((panel) =>
    panel.section === $(`#${id}`).dataset.panels && bench.tables[panel.table].some((row) => panelTakes(panel, withEstimates(row))));
}

// With `but`, a section that the reader is typing in, or that is up to date already, stays as it is.
function showPart(but) {
  const offered = Object.keys(DEVICE_PARTS).filter((name) => DEVICE_PARTS[name].slice(1).some(hasData));
  const part = offered.find((name) => name === asked.get("part")) ?? offered[0];
  $("#device-head nav").replaceChildren(...offered.map((name) =>
    linkTo({ part: name }, DEVICE_PARTS[name][0], { id: `to-part-${name}`, "aria-current": name === part ? "page" : null })));
  $("#device-head").dataset.part = part;
  for (const section of document.querySelectorAll("#view section")) {
    section.hidden = !DEVICE_PARTS[part]?.includes(section.id, 1) || !hasData(section.id);
    if (section.hidden) section.querySelector(".panels")?.remove();
    else if (section.id !== but) (OWN_SECTIONS[section.id]?.[1] ?? showSection)(section);
  }
}

function showDevices() {
  const redraw = afterPause(() => $("#device-head") && keepingFocus(() => showPart("advice")));
  showDeviceAlerts();
  showAssumed(() => {
    if (!$("#advice").hidden) showAdvice();
    redraw();
  });
  showHostsNotes();
  showPowerNote();
  showPart();
}

function loadDevice() {
  const { device } = state;
  if (bench.device === device) {
    followHandshake();
    followLink();
    return null;
  }
  // One host's power says nothing of the next one's.
  const typed = { power_w: null, radio_uj_per_byte: null };
  return unpack(device.tables).then((tables) => Object.assign(bench, { device, tables, typed }));
}

function benchCounts() {
  const { operations, handshakes, suites } = bench.tables;
  return [
    [new Set(operations.map((row) => `${row.kind} ${row.name}`)).size, "algorithm"],
    [distinct(handshakes, "name").length, "handshake pair"],
    [distinct(suites, "name").length, "suite"],
  ].filter(([size]) => size).map(([size, noun]) => counted(size, noun));
}

tabs.devices = {
  title: "Devices",
  load: loadDevice,
  outline: () => [
    `Host ${state.device.label}`, state.device.machine,
    ...(bench.device === state.device ? benchCounts() : []), state.device.date,
  ],
  doubts: () => state.device.doubts,
  // Only the advice is on a link.
  axes: () => (linkChoice.link && (asked.get("part") ?? "advice") === "advice" ? { link: linkChoice.link } : {}),
  scope: () => [linkMenu(), hostMenu()],
  variant: () => [handshakeMenu()],
  tally: () => measuredRows().length > 0 && [measuredRows(), "row"],
  show: showDevices,
};
