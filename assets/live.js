// The camera, or a patch to drag over the image. A frame is sent only once the last is answered,
// so those in between are dropped, and the maps follow at the model's own rate.
const PATCH = 0.3; // of the shorter side
const LOST_MS = 15000; // after this, a frame is no longer waited for
const make = (tag, properties = {}) => Object.assign(document.createElement(tag), properties);
const clamp = (share) => Math.max(0, Math.min(1, share));

function figure(panel, frame) {
  const [element, caption, layers, scale] = ["figure", "figcaption", "div", "small"].map((x) => make(x));
  const overlay = make("img", { className: "overlay", src: panel.overlay, alt: panel.title });
  const bar = make("img", { src: panel.bar, alt: "Colour scale" });
  overlay.style.opacity = panel.opacity;
  for (const image of [overlay, bar]) {
    image.dataset.hue = panel.hue;
    window.doubtmap?.restyle(image);
  }
  caption.append(make("b", { textContent: panel.title }), make("span", { textContent: panel.subtitle }));
  layers.append(make("img", { className: "ground", src: frame, alt: "" }), overlay);
  scale.append(panel.ends[0], bar, panel.ends[1]);
  element.append(caption, layers, scale);
  return element;
}

function start(canvas, hint, state) {
  const pen = canvas.getContext("2d");
  const { picture, patch, side } = state.data;
  const source = picture ? make("img", { src: picture }) : make("video", { muted: true, playsInline: true });
  const moved = patch && make("img", { src: patch });
  let place = [0.25, 0.25];
  let stream;

  async function openCamera() {
    try {
      source.srcObject = stream = await navigator.mediaDevices.getUserMedia({ video: true });
      await source.play();
    } catch {
      hint.textContent = navigator.mediaDevices
        ? "The camera could not be opened. Allow it in the browser, or drag a patch instead."
        : "A browser gives its camera only to https:// and to this computer. Drag a patch instead.";
    }
  }

  function draw() {
    const [width, height] = picture
      ? [source.naturalWidth, source.naturalHeight]
      : [source.videoWidth, source.videoHeight];
    if (!width || (moved && !moved.naturalWidth)) return false;
    const zoom = side / Math.max(width, height);
    [canvas.width, canvas.height] = [Math.round(zoom * width), Math.round(zoom * height)];
    pen.drawImage(source, 0, 0, canvas.width, canvas.height);
    const size = PATCH * Math.min(canvas.width, canvas.height);
    if (moved) pen.drawImage(moved, place[0] * canvas.width - size / 2, place[1] * canvas.height - size / 2, size, size);
    return true;
  }

  function tick() {
    if (!canvas.isConnected) {
      clearInterval(timer);
      return stream?.getTracks().forEach((track) => track.stop());
    }
    if (!window.sendFromFragment) return; // the page's scripts have not run yet
    if (state.isPaused || document.hidden) return;
    if ((picture && !state.isNew) || !draw() || Date.now() - state.sentAt < LOST_MS) return;
    [state.isNew, state.sentAt, state.frame] = [false, Date.now(), canvas.toDataURL("image/jpeg", 0.92)];
    window.sendFromFragment(state.component, "frame", { number: ++state.sent, picture: state.frame });
  }

  const move = (across, down) => ([place, state.isNew] = [[clamp(across), clamp(down)], true]);
  if (picture) {
    canvas.tabIndex = 0;
    canvas.onpointerdown = canvas.onpointermove = (event) => {
      if (!event.buttons) return;
      canvas.setPointerCapture(event.pointerId);
      move(event.offsetX / canvas.clientWidth, event.offsetY / canvas.clientHeight);
    };
    canvas.onkeydown = (event) => {
      const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
      if (!step) return;
      event.preventDefault();
      move(place[0] + 0.05 * step[0], place[1] + 0.05 * step[1]);
    };
  } else openCamera();
  const timer = setInterval(tick, 33);
}

export default function (component) {
  const { data, parentElement } = component;
  const part = (name) => parentElement.querySelector(`.${name}`);
  const canvas = part("source");
  const isFirst = !canvas.state;
  const state = Object.assign((canvas.state ??= { sent: 0 }), { data, component });
  if (isFirst) {
    canvas.ariaLabel = part("hint").textContent = data.hint;
    start(canvas, part("hint"), state);
    part("pause").onclick = () => {
      state.isPaused = !state.isPaused;
      part("pause").textContent = state.isPaused ? "Resume" : "Pause";
    };
  }
  if (data.answer?.number === state.sent && state.sentAt) {
    state.sentAt = undefined;
    part("verdict").textContent = data.answer.verdict;
    part("maps").replaceChildren(...data.answer.panels.map((panel) => figure(panel, state.frame)));
    part("live").dataset.answered = state.sent;
  }
  // A run of the whole page cancels the frame that was on its way, and may change the maps' style.
  if (data.run !== state.run) Object.assign(state, { run: data.run, sentAt: undefined, isNew: true });
}
