// Who completes with whom: for each pair, a table of clients against servers.

const STACKS = ["client_stack", "server_stack"];
const MAX_STACK_TABLES = 4;

// The cells whose view is the present one but for its stacks.
function acrossStacks() {
  const { run, axes } = currentView();
  const others = Object.keys(axes).filter((axis) => !STACKS.includes(axis));
  const alike = report.views.map((view) =>
    view.run === run && others.every((axis) => view.axes[axis] === axes[axis]));
  return cells.filter((cell) => alike[cell.view] && passes(cell));
}

function meeting(cell) {
  if (!cell) return EMPTY;
  if (cell.outcome !== "ok") return element("div", { class: cell.outcome }, cellLink(cell, cell.outcome));
  const median = `${cell.time}_p50`;
  const trips = cell.round_trips == null ? "" : `, ${counted(cell.round_trips, "round trip")}`;
  return [
    cellLink(cell, `${timeText(cell, median)} ms`),
    cell[`${median}_span`] ? note(interval(cell, median)) : null,
    note(`${count(cell.total_bytes)} bytes${trips}`),
    cell.kem === "default" && note(`chose ${published(cell.chosen_group)}`),
    cell.failures ? note(`${count(cell.failures)} of ${count(cell.n)} failed`) : null,
  ];
}

// A client's first hello is the same whatever the server.
function clientHeading(name, own) {
  const cell = own.find((each) => each.client_hello_segments);
  return [
    element("b", {}, name),
    cell && note(`hello in ${counted(cell.client_hello_segments, overQuic(cell) ? "datagram" : "segment")}`),
    cell && note(`key shares: ${cell.offered_key_shares.split(" ").map(published).join(", ")}`),
  ];
}

function stackTable([pair, own]) {
  const servers = distinct(own, "server_stack");
  const rows = groupedBy(own, (cell) => cell.client_stack).map(([client, met]) => [
    clientHeading(client, met),
    ...servers.map((server) => meeting(met.find((cell) => cell.server_stack === server))),
  ]);
  const gaps = own.filter((cell) => cell.outcome !== "ok");
  const reasons = distinct(gaps, "reason").map((reason) => element("li", {}, reason));
  return element("div", {},
    element("h3", {}, pair),
    plainTable(["Client", ...servers.map((server) => `>${server} server`)], rows),
    element("ul", { class: "reasons" }, reasons));
}

function showStacks() {
  const pool = acrossStacks();
  const pairs = distinct(pool, "view").length > 1 ? groupedBy(pool, (cell) => cell.pair_name) : [];
  const hidden = pairs.length - MAX_STACK_TABLES;
  const rest = hidden > 0 ? [note(`The filters above choose among ${counted(hidden, "more pair")}.`)] : [];
  $("#stacks").hidden = !pairs.length;
  $("#stacks .until").textContent = report.time_ends[currentView().time];
  $("#stacks > div").replaceChildren(...pairs.slice(0, MAX_STACK_TABLES).map(stackTable), ...rest);
}
