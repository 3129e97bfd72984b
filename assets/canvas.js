// A picture to paint on. The strokes are kept here, and sent whole whenever one ends.
const SIDE = 560;

export default function ({ data, parentElement, setStateValue }) {
  const [canvas, undo, clear] = ["canvas", ".undo", ".clear"].map((x) => parentElement.querySelector(x));
  const state = (canvas.state ??= { strokes: data.strokes, earlier: [], ground: new Image() });
  const told = JSON.stringify(data.strokes);
  if (!data.is_echo && told !== state.told) state.strokes = data.strokes; // another tab has painted
  state.told = told;
  const pen = canvas.getContext("2d");
  canvas.ariaLabel = data.alt;

  const draw = () => {
    if (!state.ground.naturalWidth) return;
    canvas.width = SIDE;
    canvas.height = (SIDE * state.ground.naturalHeight) / state.ground.naturalWidth;
    pen.imageSmoothingEnabled = false;
    pen.drawImage(state.ground, 0, 0, canvas.width, canvas.height);
    pen.lineCap = pen.lineJoin = "round";
    for (const { points, width, colour } of [...state.strokes, ...(state.live ? [state.live] : [])]) {
      pen.lineWidth = width * canvas.width;
      pen.strokeStyle = `rgb(${colour.map((share) => 255 * share)})`;
      pen.beginPath();
      for (const [x, y] of [points[0], ...points]) pen.lineTo(x * canvas.width, y * canvas.height);
      pen.stroke();
    }
    clear.disabled = !state.strokes.length;
    undo.disabled = clear.disabled && !state.earlier.length;
  };
  const send = (strokes) => {
    state.strokes = strokes;
    draw();
    setStateValue("strokes", strokes);
  };
  const change = (strokes) => {
    state.earlier.push(state.strokes);
    send(strokes);
  };
  const place = (event) => {
    const box = canvas.getBoundingClientRect();
    const shares = [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
    return shares.map((share) => Number(Math.max(0, Math.min(1, share)).toFixed(4)));
  };

  canvas.onpointerdown = (event) => {
    if (event.button || state.strokes.length >= data.most_strokes) return;
    canvas.setPointerCapture(event.pointerId);
    state.live = { points: [place(event)], width: data.width, colour: data.colour };
    draw();
  };
  canvas.onpointermove = (event) => {
    if (!state.live || state.live.points.length >= data.most_points) return;
    state.live.points.push(place(event));
    draw();
  };
  canvas.onpointerup = canvas.onpointercancel = () => {
    const stroke = state.live;
    state.live = undefined;
    if (stroke) change([...state.strokes, stroke]);
  };
  undo.onclick = () => send(state.earlier.pop() ?? state.strokes.slice(0, -1));
  clear.onclick = () => change([]);
  state.ground.onload = draw;
  state.ground.src = data.picture;
  draw();
}
