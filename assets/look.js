// The maps' opacity and colours. They change at once; the server only notes them, for exports.
export default function (component) {
  const { data, parentElement } = component;
  const [opacity, colours] = ["input", "select"].map((tag) => parentElement.querySelector(tag));
  if (!colours.length) {
    colours.append(...data.names.map((name) => new Option(name)));
    [opacity.value, colours.value] = [data.opacity, data.colours];
  }
  const chosen = () => ({ opacity: opacity.valueAsNumber, colours: colours.value });
  opacity.oninput = colours.oninput = () => window.doubtmap.setLook({ ...data, ...chosen() });
  opacity.onchange = colours.onchange = () => window.sendFromFragment(component, "chosen", chosen());
}
