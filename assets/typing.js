// Streamlit sends a field's text only on Enter, or when the field loses the focus. A reload does
// neither, nor does a tap on some touch screens. So a review's fields are also sent after a pause
// in typing, and before any click.
if (!window.typingIsSent) {
  window.typingIsSent = true;
  const FIELDS = '.st-key-review-form :is(textarea, input), .st-key-case-label input';
  const PAUSE_MS = 300;
  const ON_ITS_WAY_MS = 600;
  let unsent, timer;
  let typedAt = -Infinity;

  const send = () => {
    clearTimeout(timer);
    unsent?.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", ctrlKey: true, bubbles: true }));
    unsent = undefined;
  };
  const typed = (event) => {
    if (!event.target.matches?.(FIELDS)) return;
    clearTimeout(timer);
    [unsent, typedAt] = [event.target, performance.now()];
    if (!event.isComposing) timer = setTimeout(send, PAUSE_MS);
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
}
