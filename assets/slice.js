// One slice under its map and outlines.
// The wheel and the arrow keys ask for another; dragging pans when zoomed.
const SETTLE_MS = 60;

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

export default function ({ data, parentElement, setTriggerValue }) {
  const part = (name) => parentElement.querySelector(`.${name}`);
  const view = part("view");
  const state = (view.state ??= { pan: [0, 0], turned: 0 });
  // While the user scrolls, answers to earlier requests must not pull the slice back.
  if (!(Date.now() - state.askedAt < 1500) || state.wanted === data.index) state.wanted = data.index;

  part("picture").src = data.picture;
  part("picture").alt = data.alt;
  part("overlay").hidden = part("scale").hidden = !data.overlay;
  if (data.overlay) {
    part("overlay").src = data.overlay.picture;
    part("overlay").style.opacity = data.opacity;
    part("bar").src = data.overlay.bar;
    for (const name of ["low", "high"]) part(name).textContent = data.overlay[name];
  }
  part("shapes").setAttribute("viewBox", `0 0 ${data.size[1]} ${data.size[0]}`);
  part("shapes").replaceChildren(...data.shapes.map((shape) => path(shape, data.zoom)));
  part("key").replaceChildren(...data.shapes.filter((shape) => shape.name).map(keyEntry));
  for (const side of ["left", "right"]) part(side).textContent = data[side];
  part("count").textContent = `${data.index + 1} / ${data.count}`;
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
    state.askedAt = Date.now();
    state.timer ??= setTimeout(() => {
      state.timer = undefined;
      setTriggerValue("wanted", state.wanted);
    }, SETTLE_MS);
  };
  place();

  view.onwheel = (event) => {
    if (data.count === 1) return;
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
