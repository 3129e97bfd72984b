// Streamlit sends a field's text on Enter, when it loses the focus, or after a pause if it is live,
// which a text area cannot be. A tap on some touch screens does none of these, nor does a reload.
if (!window.typingIsSent) {
  window.typingIsSent = true;
  const FIELDS = ':is(textarea, [type="text"], [type="number"]):not([role="combobox"])';
  const PAUSE_MS = 300;
  const ON_ITS_WAY_MS = 600;
  const SURELY_KEPT_MS = 5000;
  const typedAt = new Map();
  let field, isSent, timer;

  const sinceTyping = (input) => performance.now() - (typedAt.get(input) ?? -Infinity);
  const enter = (input) => input?.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", ctrlKey: true, bubbles: true }));
  const send = () => {
    clearTimeout(timer);
    if (!isSent) enter(field);
    isSent = true;
  };
  const typed = (event) => {
    if (!event.target.matches?.(FIELDS)) return;
    clearTimeout(timer);
    [field, isSent] = [event.target, false];
    typedAt.set(field, performance.now());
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
      if (!link || sinceTyping(field) > PAUSE_MS + ON_ITS_WAY_MS) return;
      event.preventDefault();
      event.stopPropagation();
      setTimeout(() => link.click(), ON_ITS_WAY_MS);
    },
    true,
  );

  // A reload leaves no time to send the last texts. The tab carries them over, and they are typed again.
  window.addEventListener("pagehide", () => {
    const keyOf = (input) => input.closest('[class*="st-key-"]')?.className.match(/st-key-\S+/)[0];
    const mayBeLost = (input) =>
      sinceTyping(input) < SURELY_KEPT_MS || (input === field && input.type === "number" && !isSent);
    const carried = [...typedAt.keys()].filter((input) => input.isConnected && keyOf(input) && mayBeLost(input));
    sessionStorage.typing = JSON.stringify(carried.map((input) => [keyOf(input), input.value]));
  });
  const typeAgain = (key, text, before) => {
    const found = document.querySelector(`.${key} ${FIELDS}`);
    // A field that has only just appeared is still being given its old value.
    if (!found || found !== before) return setTimeout(typeAgain, PAUSE_MS, key, text, found);
    if (typedAt.has(found) || found.value === text) return;
    Reflect.set(Object.getPrototypeOf(found), "value", text, found); // or React sees no change
    found.dispatchEvent(new Event("input", { bubbles: true }));
    setTimeout(enter, PAUSE_MS, found);
  };
  for (const [key, text] of JSON.parse(sessionStorage.typing ?? "[]")) typeAgain(key, text);
  sessionStorage.removeItem("typing");
}
