// Thumbnails as buttons. Titles and captions may be users' text, so they are only ever set as text.
export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".gallery");
  const focused = parentElement.activeElement?.dataset.id;
  const make = (tag, properties = {}) => Object.assign(document.createElement(tag), properties);

  root.style.setProperty("--columns", data.columns);
  root.replaceChildren(
    ...data.groups.map((group) => {
      const tiles = make("div", { className: "tiles", role: "group", ariaLabel: group.title });
      for (const tile of group.tiles) {
        const button = make("button", {
          type: "button",
          title: tile.label,
          ariaPressed: String(tile.id === data.selected),
          onclick: () => setTriggerValue("clicked", tile.id),
        });
        button.dataset.id = tile.id;
        button.append(make("img", { src: tile.picture, alt: tile.label }));
        if (tile.caption) button.append(make("span", { textContent: tile.caption }));
        tiles.append(button);
      }
      const section = make("section");
      section.append(make("p", { textContent: group.title }), tiles);
      return section;
    }),
  );
  [...root.querySelectorAll("button")].find((button) => button.dataset.id === focused)?.focus();
}
