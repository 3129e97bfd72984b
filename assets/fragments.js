// Streamlit sends all that changes in one instant as one message, and if a fragment changed too,
// it runs only that fragment. So a click at the instant of a camera's frame would be lost.
// A component in a fragment therefore sends with this, which waits until the rest of the page has
// had no input for a moment. If some still comes in the same instant, the whole page is run.
window.sendFromFragment ??= (() => {
  const QUIET_MS = 400; // longer than a text field waits before it sends
  const timers = new WeakMap();
  const sending = new Map(); // the components in the message that is about to leave
  let inputs = [];

  const recentInputs = () => inputs.filter(({ at }) => performance.now() - at < QUIET_MS);
  const note = (event) => {
    const path = event.composedPath();
    inputs = [...recentInputs(), { at: performance.now(), path }];
    sending.forEach((setTriggerValue, root) => path.includes(root) || setTriggerValue("collision", true));
  };
  for (const type of ["pointerdown", "pointerup", "click", "keydown", "input", "change", "drop"]) {
    window.addEventListener(type, note, true);
  }

  return function send(component, name, value) {
    const { parentElement: root, setTriggerValue } = component;
    clearTimeout(timers.get(root)); // only the newest value is sent
    if (!root.isConnected) return;
    if (recentInputs().some(({ path }) => !path.includes(root))) {
      timers.set(root, setTimeout(send, 50, component, name, value));
      return;
    }
    setTriggerValue(name, value);
    sending.set(root, setTriggerValue);
    setTimeout(() => sending.delete(root));
  };
})();
