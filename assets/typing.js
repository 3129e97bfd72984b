// Streamlit sends a field's text on Enter, when it loses the focus, or after a pause if it is live,
// which a text area cannot be. A tap on some touch screens does none of these, nor does a reload.
if (!window.typingIsSent) {
  window.typingIsSent = true;
  const FIELDS = ':is(textarea, [type="text"], [type="number"]):not([role="combobox"])';
  const PAUSE_MS = 300;
  const ON_ITS_WAY_MS = 600;
  const SURELY_KEPT_MS = 5000;
  let field, isSent, timer;
  let typedAt = -Infinity;

  const send = () => {
    clearTimeout(timer);
    if (!isSent) field?.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", ctrlKey: true, bubbles: true }));
    isSent = true;
  };
  const typed = (event) => {
    if (!event.target.matches?.(FIELDS)) return;
    clearTimeout(timer);
    [field, isSent, typedAt] = [event.target, false, performance.now()];
    if (field.matches("textarea") && !event.isComposing) timer = setTimeout(send, PAUSE_MS);
  };
  document.addEventListener("input", typed, true);
  document.addEventListener("compositionend", typed, true);
  window.addEventListener("pointerdown", send, true);
  window.addEventListener(
    "click",
    (event) => {
      send();
      // Going to another page cancels the run that would keep the text, so that gets a head start.
      const link = event.isTrusted && event.target.closest?.("a");
      if (!link || performance.now() - typedAt > PAUSE_MS + ON_ITS_WAY_MS) return;
      event.preventDefault();
      event.stopPropagation();
      setTimeout(() => link.click(), ON_ITS_WAY_MS);
    },
    true,
  );

  // A reload leaves no time to send the last text. The tab carries it over, and it is typed again.
  window.addEventListener("pagehide", () => {
    const key = field?.closest('[class*="st-key-"]')?.className.match(/st-key-\S+/)[0];
    const mayBeLost = performance.now() - typedAt < SURELY_KEPT_MS || (field?.type === "number" && !isSent);
    if (key && field.isConnected && mayBeLost) sessionStorage.typing = JSON.stringify([key, field.value]);
  });
  const typeAgain = (key, text, before) => {
    const found = document.querySelector(`.${key} ${FIELDS}`);
    // A field that has only just appeared is still being given its old value.
    if (!found || found !== before) return setTimeout(typeAgain, PAUSE_MS, key, text, found);
    if (found === field || found.value === text) return;
    Reflect.set(Object.getPrototypeOf(found), "value", text, found); // or React sees no change
    found.dispatchEvent(new Event("input", { bubbles: true }));
    timer = setTimeout(send, PAUSE_MS);
  };
  if (sessionStorage.typing) typeAgain(...JSON.parse(sessionStorage.typing));
  sessionStorage.removeItem("typing");
}
