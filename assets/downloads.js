// A download is made from the page's last run. So a click on one waits for any change that is
// still on its way, such as text that was typed just before.
if (!window.downloadsWait) {
  window.downloadsWait = true;
  const BUTTON = '[data-testid="stDownloadButton"] button';
  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  // Only a state that we know is waited for. Under any other name, a download is late but comes.
  const BUSY = '[data-test-script-state="running"], [data-test-script-state="rerunRequested"]';
  const isRunning = () => document.querySelector(BUSY);
  let changedAt = -Infinity; // when a field last changed, unless a run has begun since

  document.addEventListener("input", () => (changedAt = performance.now()), true);
  new MutationObserver(() => isRunning() && (changedAt = -Infinity)).observe(document.body, {
    subtree: true,
    attributeFilter: ["data-test-script-state"],
  });

  document.addEventListener(
    "click",
    async (event) => {
      const clicked = event.isTrusted && event.target.closest?.(BUTTON);
      if (!clicked) return;
      event.stopPropagation();
      if (document.activeElement.matches("input, textarea")) document.activeElement.blur();
      do await pause(250);
      while (isRunning() || performance.now() - changedAt < 4000);
      const same = (each) => each.textContent === clicked.textContent;
      (clicked.isConnected ? clicked : [...document.querySelectorAll(BUTTON)].find(same))?.click();
    },
    true,
  );
}
