// One slice under its map and outlines.
// The wheel, the arrow keys and the slider turn to another; dragging pans when zoomed.
// Where the server offers it, the other slices are fetched as soon as the visitor comes near.
const [SETTLE_MS, NOTE_MS, LOST_MS] = [60, 300, 1500];

function path({ lines, colour, fill, width, dashed }, zoom) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", "path");
  element.setAttribute("d", lines);
  Object.assign(element.style, {
    fill: colour,
    fillOpacity: fill,
    stroke: colour,
    strokeWidth: width / zoom,
    strokeDasharray: dashed ? `${4 / zoom} ${3 / zoom}` : "none",
    vectorEffect: "non-scaling-stroke",
  });
  return element;
}

function keyEntry({ name, colour, fill, dashed }) {
  const [entry, mark] = ["span", "i"].map((tag) => document.createElement(tag));
  mark.style.borderTop = `${fill ? 9 : 2}px ${dashed ? "dashed" : "solid"} ${colour}`;
  entry.append(mark, name);
  return entry;
}

export default function (component) {
  const { data, parentElement } = component;
  const part = (name) => parentElement.querySelector(`.${name}`);
  const view = part("view");
  const state = (view.state ??= { pan: [0, 0], turned: 0 });
  const slider = part("slider");
  // While the user scrolls, answers to earlier requests must not pull the slice back.
  if (!(Date.now() - state.turnedAt < LOST_MS) || state.wanted === data.index) state.wanted = data.index;
  if (!data.series || data.series !== state.series) state.cuts = {};
  Object.assign(state, { series: data.series, askedAt: 0, cuts: { ...state.cuts, ...data.cuts } });

  function draw() {
    const index = state.wanted in state.cuts ? state.wanted : state.shown in state.cuts ? state.shown : data.index;
    const { picture, overlay, shapes, words } = state.cuts[(state.shown = index)];
    part("picture").src = picture;
    part("picture").alt = `${data.plane} slice ${index + 1} of ${data.count}`;
    part("overlay").hidden = part("scale").hidden = !overlay;
    if (overlay) {
      part("overlay").src = overlay.picture;
      part("bar").src = overlay.bar;
      for (const name of ["low", "high"]) part(name).textContent = overlay[name];
    }
    part("shapes").replaceChildren(...shapes.map((shape) => path(shape, data.zoom)));
    part("key").replaceChildren(...shapes.filter((shape) => shape.name).map(keyEntry));
    part("count").textContent = `${index + 1} / ${data.count}`;
    part("words").textContent = words;
    slider.value = state.wanted + 1;
    if (data.plane === "Axial") window.doubtmap?.moveCursor(".st-key-strip", index + 1);
  }

  function missing() {
    const all = Array.from({ length: data.ahead ? data.count : 0 }, (_, index) => index);
    const distance = (index) => Math.abs(index - state.wanted);
    return all.filter((index) => !(index in state.cuts)).sort((a, b) => distance(a) - distance(b));
  }

  function ask() {
    state.askedAt = Date.now();
    state.timer = undefined;
    const index = Date.now() - state.turnedAt < LOST_MS ? state.wanted : null;
    window.sendFromFragment?.(component, "wanted", { index, missing: missing().slice(0, data.ahead) });
  }

  function fetchAhead() {
    const isNear = part("viewer").matches(":hover, :focus-within");
    if (isNear && missing().length && Date.now() - state.askedAt > LOST_MS) ask();
  }

  part("overlay").style.opacity = data.opacity;
  part("shapes").setAttribute("viewBox", `0 0 ${data.size[1]} ${data.size[0]}`);
  for (const side of ["left", "right"]) part(side).textContent = data[side];
  Object.assign(slider, { max: data.count, ariaLabel: data.axis, hidden: data.is_still || data.count === 1 });
  view.dataset.zoomed = data.zoom > 1;

  const place = () => {
    const reach = (data.zoom - 1) / 2;
    state.pan = state.pan.map((share) => Math.max(-reach, Math.min(reach, share)));
    const [x, y] = state.pan.map((share) => `${100 * share}%`);
    const across = data.mirrored ? -data.zoom : data.zoom;
    part("layers").style.transform = `translate(${x}, ${y}) scale(${across}, ${data.zoom})`;
  };
  const step = (slices) => {
    state.wanted = Math.max(0, Math.min(data.count - 1, state.wanted + slices));
    state.turnedAt = Date.now();
    draw();
    const isHere = state.wanted in state.cuts; // then the server is only told, once it settles
    if (isHere) state.timer = clearTimeout(state.timer);
    state.timer ??= setTimeout(ask, isHere ? NOTE_MS : SETTLE_MS);
  };
  place();
  draw();
  fetchAhead();

  part("viewer").onpointerenter = view.onfocus = slider.onfocus = fetchAhead;
  slider.oninput = () => step(slider.valueAsNumber - 1 - state.wanted);
  view.onwheel = (event) => {
    if (slider.hidden) return;
    event.preventDefault();
    state.turned += event.deltaMode ? 100 * Math.sign(event.deltaY) : event.deltaY;
    if (Math.abs(state.turned) < 40) return; // a touchpad sends many small turns
    step(Math.sign(state.turned));
    state.turned = 0;
  };
  view.onkeydown = (event) => {
    const keys = { ArrowUp: 1, ArrowRight: 1, ArrowDown: -1, ArrowLeft: -1, PageUp: 10, PageDown: -10 };
    if (!(event.key in keys)) return;
    event.preventDefault();
    step(keys[event.key]);
  };
  view.onpointerdown = (event) => view.setPointerCapture(event.pointerId);
  view.onpointermove = (event) => {
    if (!event.buttons) return;
    state.pan[0] += event.movementX / view.clientWidth;
    state.pan[1] += event.movementY / view.clientHeight;
    place();
  };
}
