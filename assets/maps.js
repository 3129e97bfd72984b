// What changes a drawn map without the server. A map is a PNG with a palette of 255 colours.
window.doubtmap ??= (() => {
  const TABLE = Array.from({ length: 256 }, (_, byte) => {
    for (let bit = 0; bit < 8; bit++) byte = byte & 1 ? 0xedb88320 ^ (byte >>> 1) : byte >>> 1;
    return byte;
  });
  const checksum = (text) => {
    let sum = -1;
    for (let i = 0; i < text.length; i++) sum = TABLE[(sum ^ text.charCodeAt(i)) & 255] ^ (sum >>> 8);
    return String.fromCharCode(...[24, 16, 8, 0].map((shift) => (~sum >>> shift) & 255));
  };
  let look; // until the visitor changes it, what the server drew is right

  function withChunk(file, name, content) {
    const [start, chunk] = [file.indexOf(name), name + content];
    return file.slice(0, start) + chunk + checksum(chunk) + file.slice(start + chunk.length + 4);
  }

  // A palette is 256 colours, and then their 256 opacities. A colour bar stays opaque.
  function withPalette(url, palette, isMap) {
    const [[head, body], bytes] = [url.split(","), atob(palette)];
    const file = withChunk(atob(body), "PLTE", bytes.slice(0, 768));
    return `${head},${btoa(isMap ? withChunk(file, "tRNS", bytes.slice(768)) : file)}`;
  }

  // data-hue names a map's own colours, and is empty for one whose colours are fixed.
  function restyle(image) {
    if (!look || image.dataset.hue === undefined) return;
    const isMap = image.classList.contains("overlay");
    if (isMap) image.style.opacity = look.opacity;
    const palette = look.palettes[look.colours] ?? look.palettes[image.dataset.hue];
    if (image.dataset.hue && palette) image.src = withPalette(image.src, palette, isMap);
  }

  // The same for a row of maps in Plotly, where a trace's meta and a colour bar's name are the hue.
  function restyleChart(chart) {
    const paletteOf = (hue) => hue && (look.palettes[look.colours] ?? look.palettes[hue]);
    const scale = (bytes) =>
      Array.from({ length: 33 }, (_, step) => {
        const at = Math.round((254 * step) / 32);
        const rgb = [0, 1, 2].map((channel) => bytes.charCodeAt(3 * at + channel));
        return [step / 32, `rgba(${rgb},${(bytes.charCodeAt(768 + at) / 255).toFixed(3)})`];
      });
    const maps = chart.data.filter(({ type }) => type === "heatmap");
    for (const trace of maps) {
      trace.opacity = look.opacity;
      if (paletteOf(trace.meta)) trace.colorscale = scale(atob(paletteOf(trace.meta)));
    }
    for (const bar of chart.layout.images ?? []) {
      if (paletteOf(bar.name)) bar.source = withPalette(bar.source, paletteOf(bar.name));
    }
    if (maps.length) window.Plotly?.redraw(chart);
  }

  function setLook(chosen) {
    look = chosen;
    const roots = [...document.querySelectorAll("*")].map((element) => element.shadowRoot);
    for (const root of [document, ...roots]) root?.querySelectorAll("img[data-hue]").forEach(restyle);
    document.querySelectorAll(".js-plotly-plot").forEach(restyleChart);
  }

  // The upright line in each of these Plotly charts.
  function moveCursor(charts, x) {
    for (const chart of document.querySelectorAll(`${charts} .js-plotly-plot`)) {
      const { shapes = [], xaxis } = chart._fullLayout ?? {};
      const index = shapes.findIndex(({ type }) => type === "line");
      const line = chart.querySelector(`.shapelayer path[data-index="${index}"]`);
      if (line) line.style.translate = `${xaxis.l2p(x) - xaxis.l2p(shapes[index].x0)}px`;
    }
  }

  return { restyle, setLook, moveCursor };
})();
