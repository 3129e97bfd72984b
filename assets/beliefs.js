// A bar for each class, and each bar a button. Names may be users' text, so they are set as text.
export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".beliefs");
  const focused = parentElement.activeElement?.dataset.index;
  const make = (tag, properties = {}) => Object.assign(document.createElement(tag), properties);

  root.replaceChildren(
    ...data.map(({ index, name, belief, note, chosen }) => {
      const button = make("button", {
        type: "button",
        title: name,
        ariaPressed: String(chosen),
        onclick: () => setTriggerValue("clicked", index),
      });
      button.dataset.index = index;
      button.style.setProperty("--belief", `${100 * belief}%`);
      button.append(
        make("span", { textContent: name }),
        make("small", { textContent: note }),
        make("b", { textContent: belief.toFixed(2) }),
      );
      return button;
    }),
  );
  [...root.children].find((button) => button.dataset.index === focused)?.focus();
}
