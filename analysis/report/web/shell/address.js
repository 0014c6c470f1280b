// The address holds all that the reader has chosen. A control changes it, and the page follows.

let asked = new URLSearchParams();

// Links are named like `rtt=50ms,loss=1%`, and an address is easier to read with those signs left.
const escaped = (text) => encodeURIComponent(text.toWellFormed()).replace(/%(2C|2F|3A|3D|40)/g, decodeURIComponent);

// A change to null takes its name out of the address. A cell stays open for no other choice.
function addressWith(changes) {
  const all = new Map([["view", null], ...asked, ["cell", null], ["cell-run", null], ...Object.entries(changes)]);
  return `#${[...all].filter(([, value]) => value != null).map((pair) => pair.map(escaped).join("=")).join("&")}`;
}

// With `replace`, the back button skips the choice that this one replaces.
function choose(changes, { replace = false } = {}) {
  const address = addressWith(changes);
  if (address !== (location.hash || "#")) history[replace ? "replaceState" : "pushState"](null, "", address);
  followAddress();
}

// A real link, so that it can be copied or opened in another tab.
function linkTo(changes, text, more = {}) {
  const click = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    choose(changes);
  };
  return element("a", { href: addressWith(changes), click, ...more }, text);
}

const cellAddress = (cell) => ({ cell: cell.cell_id, "cell-run": report.runs.length > 1 ? cell.run_label : null });
const pairAddress = (cell) => `${cell.kem},${cell.sig}`;
