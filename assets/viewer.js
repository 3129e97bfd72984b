// One large map over the photo, with the others beside it. Switching and pointing need no server.
// Class names may be users' text, so they are only ever set as text.
const make = (tag, properties = {}) => Object.assign(document.createElement(tag), properties);
const percent = (share) => `${100 * share}%`;
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

function colour(image, source, { hue }) {
  image.src = source;
  image.dataset.hue = hue;
  window.doubtmap?.restyle(image);
}

export default function (component) {
  const { data, parentElement } = component;
  const part = (name) => parentElement.querySelector(`.${name}`);
  const [root, stage, readout] = ["viewer", "stage", "readout"].map(part);
  const state = (root.state ??= { asGiven: false });
  // A click shows its map at once. The server's word counts again as soon as it changes.
  if (state.told !== data.selected) state.selected = state.told = data.selected;
  const grids = data.readout.rows.map(({ values }) => {
    const bytes = Uint8Array.from(atob(values), (letter) => letter.charCodeAt(0));
    return new Int16Array(bytes.buffer);
  });

  const ground = () => (state.asGiven && data.given) || data.photo;

  function paint(image, covered, overlay, panel) {
    const { picture, box, coarse } = ground();
    const [top, left, bottom, right] = box;
    image.src = picture;
    image.classList.toggle("under-map", Boolean(panel.overlay));
    image.classList.toggle("coarse", coarse);
    overlay.classList.toggle("coarse", data.coarse);
    covered.hidden = !panel.overlay;
    overlay.style.opacity = panel.opacity;
    if (panel.overlay) colour(overlay, panel.overlay, panel);
    Object.assign(covered.style, {
      top: percent(top),
      left: percent(left),
      height: percent(bottom - top),
      width: percent(right - left),
    });
  }

  function thumbnail(panel, selected) {
    const [image, overlay] = ["ground", "overlay"].map((x) => make("img", { className: x, alt: "" }));
    const covered = make("div", { className: "covered" });
    const button = make("button", { type: "button", className: "thumbnail" });
    button.ariaPressed = String(panel === selected);
    button.dataset.name = panel.name;
    button.onclick = () => {
      state.selected = panel.name;
      draw();
      window.sendFromFragment(component, "chosen", panel.name);
    };
    covered.append(overlay);
    button.append(image, covered, make("b", { textContent: panel.title }));
    paint(image, covered, overlay, panel);
    return button;
  }

  function tag({ text, across, down, colour }) {
    const label = make("span", { textContent: text });
    // Near an edge, a label leans inwards so that it stays whole.
    const lean = across < 0.25 || across > 0.75 ? across : 0.5;
    Object.assign(label.style, {
      left: percent(across),
      top: percent(down),
      translate: `${percent(-lean)} -50%`,
      borderColor: colour,
    });
    return label;
  }

  function draw() {
    const panel = data.panels.find(({ name }) => name === state.selected) ?? data.panels[1];
    const focused = parentElement.activeElement?.dataset.name;
    root.style.setProperty("--aspect", ground().aspect);
    root.classList.toggle("wide", ground().aspect > 1.55);
    root.style.setProperty("--count", data.panels.length);
    paint(part("ground"), part("covered"), part("overlay"), panel);
    part("ground").alt = `${panel.title}: ${panel.why_empty || panel.subtitle}`;
    for (const name of ["title", "subtitle", "note"]) part(name).textContent = panel[name];
    readout.hidden = true; // until the pointer moves, it would show an earlier result
    part("why-empty").textContent = panel.why_empty;
    part("why-empty").hidden = !panel.why_empty;
    part("tags").replaceChildren(...panel.tags.map(tag));
    part("scale").style.visibility = panel.bar ? "visible" : "hidden";
    if (panel.bar) {
      colour(part("scale img"), panel.bar, panel);
      [part("low").textContent, part("high").textContent] = panel.ends;
    }
    part("switch").hidden = !data.given;
    part("switch").textContent = state.asGiven ? "Show the original" : "Show the model's input";
    part("thumbnails").replaceChildren(...data.panels.map((each) => thumbnail(each, panel)));
    [...part("thumbnails").children].find(({ dataset }) => dataset.name === focused)?.focus();
  }

  // The pointer's place in the stage, and its cell of the readout, if it is over one.
  function locate(event) {
    const frame = stage.getBoundingClientRect();
    const [x, y] = [event.clientX - frame.left, event.clientY - frame.top];
    const [top, left, bottom, right] = ground().box;
    const { height, width } = data.readout;
    const row = Math.floor((height * (y / frame.height - top)) / (bottom - top));
    const column = Math.floor((width * (x / frame.width - left)) / (right - left));
    const isOutside = event.target === part("switch") || row < 0 || row >= height || column < 0 || column >= width;
    return { frame, x, y, cell: isOutside ? null : row * width + column };
  }

  function read(event) {
    const { frame, x, y, cell } = locate(event);
    readout.hidden = cell === null;
    if (readout.hidden) return;
    readout.replaceChildren(
      ...data.readout.rows.flatMap(({ title, colour, names }, index) => {
        const value = grids[index][cell];
        const label = make("span", { textContent: title });
        label.style.setProperty("--colour", colour);
        return [label, make("b", { textContent: names ? names[value] : (value / 100).toFixed(2) })];
      }),
    );
    const [across, down] = [readout.offsetWidth, readout.offsetHeight];
    const beside = x + 16 + across < frame.width ? x + 16 : x - 16 - across;
    readout.style.left = `${Math.max(0, beside)}px`;
    readout.style.top = `${clamp(y + 16, 0, frame.height - down)}px`;
  }

  stage.onpointermove = stage.onpointerdown = read;
  stage.onpointerleave = (event) => (readout.hidden = event.pointerType === "mouse");
  // The first grid has the classes. A tap only reads, since a finger cannot hover.
  stage.onclick = (event) => {
    const { cell } = locate(event);
    if (!data.readout.clickable || cell === null || grids[0][cell] < 0 || event.pointerType === "touch") return;
    state.told = undefined; // the server's choice of map counts, even if it is the same as before
    window.sendFromFragment(component, "clicked", grids[0][cell]);
  };
  stage.classList.toggle("clickable", data.readout.clickable);
  part("switch").onclick = () => {
    state.asGiven = !state.asGiven;
    draw();
  };
  draw();
}
