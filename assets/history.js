// Streamlit adds a history entry for every change of the link, so Back would seem to do nothing.
if (!Object.hasOwn(history, "pushState")) {
  const push = history.pushState.bind(history);
  history.pushState = (state, unused, url) => {
    const samePage = new URL(url, location.href).pathname === location.pathname;
    samePage ? history.replaceState(state, unused, url) : push(state, unused, url);
  };
  // It also opens each link of a text in a new tab, even one to the manual.
  addEventListener("click", ({ target }) => {
    const link = target.closest?.('a[href^="manual?"]');
    if (link) link.target = "_self";
  }, true);
}
