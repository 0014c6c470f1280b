// Draws what the address asks for. Only the view that is shown is in the document.

const shownNow = { address: null, tab: null, search: null };

// A control that is drawn again keeps the focus. If it is gone, the view takes it.
function keepingFocus(draw) {
  const old = document.activeElement;
  const home = old.parentElement?.closest("[id]");
  draw();
  if (old.isConnected) return;
  const again = old.id ? document.getElementById(old.id) : old.name && $(`#${home.id} [name="${old.name}"]`);
  (again || $("#main")).focus({ preventScroll: true });
}

function showTab() {
  const tab = tabs[state.tab];
  const loading = tab.load?.();
  if (loading) {
    later(() => loading.then(showTab));
    return;
  }
  keepingFocus(() => {
    if (shownNow.tab !== state.tab) {
      $("#view").replaceChildren($(`#${state.tab}-view`).content.cloneNode(true));
      if (shownNow.tab) scrollTo(0, 0);
      shownNow.tab = state.tab;
    }
    showHeader(tab);
    showFilters(tab);
    showBanners(tab);
    tab.show();
  });
}

function followAddress() {
  // A typed plus sign is that of a mode, such as mutual+resumed, and no space.
  asked = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
  readState();
  // What the reader has typed since the last pause stays.
  if (shownNow.search !== state.search) searchField.value = shownNow.search = state.search;
  // A cell opens over the view, which stays as it is.
  if (shownNow.address !== addressWith({})) {
    shownNow.address = addressWith({});
    showTab();
  }
  showOpenCell();
  later(() => {});
}

let shownWidth = innerWidth;
addEventListener("resize", afterPause(() => {
  if (innerWidth === shownWidth) return;  // A phone's address bar changes only the height.
  shownWidth = innerWidth;
  showTab();
}));
addEventListener("hashchange", followAddress);
followAddress();
