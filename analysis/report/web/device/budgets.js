// What the advice is about, and the form of its budgets.

// A budget's label, and how many of its own unit make the field's.
const BUDGET_FIELDS = {
  bytes: ["Bytes", 1],
  time_us: ["Deadline, ms", 1000],
  memory_bytes: ["Memory, kB", 1000],
  flash_bytes: ["Flash, kB", 1000],
  energy_uj: ["Energy, mJ", 1000],
};
const PROCESSORS = { microcontroller: "a microcontroller", linux: "a Linux device" };
const advice = {
  class: "",
  work: "handshake",
  handshake: "plain",
  onLink: false,
  message_bytes: null,
  opened: new Set(),
  budgets: {
    side: "client", level: 1, radio: null,
    ...Object.fromEntries(Object.keys(BUDGET_FIELDS).map((name) => [name, null])),
  },
};

// What advice/from_operations.py says of the chosen host.
const advised = () => bench.tables.advised[0];
const onChip = () => advised().on_chip;
const forHandshakes = () => advice.work === "handshake";
const handshakeAdvised = () => bench.device.variants.find(({ name }) => name === advice.handshake);

// The advice and the energies are about the handshake of the other views, unless the reader names one.
function followHandshake() {
  const { variants } = bench.device;
  const { name } = variants.find((each) => each.name === asked.get("handshake")) ??
    variants.find(({ views }) => views.includes(state.view)) ?? variants[0];
  if (name !== advice.handshake) panelStates.energy.chosen.handshake = name;
  advice.handshake = linkChoice.handshake = name;
}

const deviceClass = () => report.device_classes.find((each) => each.name === advice.class);
// Only a chip's handshakes are advised on a link.
const linkAdvised = () => onChip() && forHandshakes() && advice.onLink && chosenLink();
// Until the reader says, the radio counts wherever there is a figure for it.
const countsRadio = (rows) => advice.budgets.radio ?? rows.some((row) => row.radio_estimate_uj != null);

// The kind of processor that the class's budgets are for, if the host is of another.
function processorLacked() {
  const wanted = deviceClass()?.processor;
  return wanted && (wanted === "microcontroller") !== onChip() ? PROCESSORS[wanted] : null;
}

function chooseClass(name) {
  advice.class = name;
  if (deviceClass()) {
    const { side, link, level, bytes, time_ms, memory_bytes, flash_bytes, energy_uj } = deviceClass();
    const [time_us, radio] = [time_ms && time_ms * 1000, energy_uj == null ? null : true];
    advice.budgets = { side, level, bytes, time_us, memory_bytes, flash_bytes, energy_uj, radio };
    advice.onLink = advised().links.some(({ name }) => name === link);
    if (advice.onLink) choose({ link });
  }
  redrawAdvice("class");
}

function redrawAdvice(focused) {
  showBudgets();
  $(`#advice [name=${focused}]`)?.focus();
  showAdvice();
}

// The other views follow it, if the run has that handshake.
function handshakeMenu() {
  const { variants } = bench.device;
  return variants.length > 1 && menu("Handshake", "handshake", variants.map(({ name }) => [name, name]), advice.handshake, (name) => {
    const views = variants.find((each) => each.name === name).views
      .map((number) => report.views[number]).filter((view) => view.run === currentView().run);
    const settings = views.length ? viewAddress(viewsOfRun(), nearest(views, currentView().axes)) : {};
    choose({ ...settings, link: asked.get("link"), handshake: name });
  });
}

function showBudgets() {
  const { budgets } = advice;
  const leaveClass = () => {
    advice.class = $("#advice [name=class]").value = "";
    showAdvice();
  };
  const set = (name, value) => {
    budgets[name] = value;
    leaveClass();
  };
  const classes = [["", "my own budgets"], ...report.device_classes.map(({ name }) => [name, name])];
  const levels = [[0, "any, or none"], ...[1, 2, 3, 5].map((level) => [level, `${level} or more`])];
  const sides = ["client", "server"].map((side) => [side, side]);
  const change = ({ target }) => set("radio", target.checked);
  const fields = Object.entries(BUDGET_FIELDS)
    .filter(([name]) => name !== "flash_bytes" || onChip() || budgets.flash_bytes != null);
  $("#advice form").replaceChildren(...[
    ...workMenus(),
    menu("Device class", "class", classes, advice.class, chooseClass),
    forHandshakes() && menu("Side", "side", sides, budgets.side, (side) => set("side", side)),
    forHandshakes() && onChip() && advised().links.length > 0 &&
      menu("Time and radio", "on_link", [["", "computing alone"], ["link", "on the chosen link"]], advice.onLink ? "link" : "", (on) => {
        advice.onLink = Boolean(on);
        leaveClass();
      }),
    menu("Least NIST level", "level", levels, budgets.level ?? 0, (level) => set("level", Number(level))),
    ...fields.map(([name, [label, unit]]) =>
      numberField(label, name, budgets[name] && budgets[name] / unit, (value) =>
        // 1.005 × 1000 is not 1005 in binary.
        set(name, value && Number((value * unit).toPrecision(12))))),
    element("label", {}, element("input", { type: "checkbox", name: "radio", change }), "Count the radio"),
  ].filter(Boolean));
}
