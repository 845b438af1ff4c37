// Plots on a canvas: axes, curves, points, heat maps and contours, in the page's theme.

import { clamp } from "./page.js";

const FAR = 1e5; // pixels. A canvas drops a line that ends much further away.

/** The lowest and highest finite numbers, `margin` of their distance further apart. */
export function extent(numbers, margin = 0.05, isLog = false) {
  if (isLog) {
    return extent(Array.from(numbers, Math.log10), margin).map((x) => 10 ** clamp(x, -323, 308.25));
  }
  let low = Infinity, high = -Infinity;
  for (const x of numbers) {
    if (Number.isFinite(x)) [low, high] = [Math.min(low, x), Math.max(high, x)];
  }
  if (low > high) return [0, 1];
  const size = Math.max(-low, high), isFlat = high - low <= 1e-12 * size;
  const room = isFlat ? size / 10 || 1 : margin * high - margin * low;
  return [low - room, high + room].map((x) => clamp(x, -8e307, 8e307));
}

/** Round numbers from `low` to `high`: about `count` of them. */
function ticksOf([low, high], count, isLog) {
  if (isLog && high / low > 20) {
    const powers = ticksOf([Math.log10(low), Math.log10(high)], count).filter(Number.isInteger);
    return powers.map((power) => Number(`1e${power}`));
  }
  const rough = (high - low) / count, unit = 10 ** Math.floor(Math.log10(rough));
  const gap = unit * ([1, 2, 5].find((x) => 1.4 * x * unit >= rough) ?? 10);
  const all = Array.from({ length: 3 * count }, (_, i) => (Math.ceil(low / gap) + i) * gap);
  return all.filter((x) => x <= high).map((x) => Number(x.toPrecision(14)));
}

function tickText(x) {
  const isPlain = x === 0 || (Math.abs(x) >= 1e-3 && Math.abs(x) < 1e5);
  return isPlain ? String(x) : x.toExponential().replace("+", "");
}

/**
 * `new Chart(canvas, paint)` calls `paint(chart)` at each `draw()`, and when the size or theme
 * changes. It starts with `axes`. CSS must give the canvas its width and height.
 * A colour is a CSS colour or the name of a variable, such as "positive".
 */
export class Chart {
  #paint;
  #colours = new Map();
  #x; #y;

  constructor(canvas, paint) {
    [this.canvas, this.pen, this.#paint] = [canvas, canvas.getContext("2d"), paint];
    new ResizeObserver(() => this.draw()).observe(canvas);
    new MutationObserver(() => {
      this.#colours.clear();
      this.draw();
    }).observe(document.documentElement, { attributeFilter: ["class"] });
  }

  draw() {
    const { canvas, pen } = this, { clientWidth: width, clientHeight: height } = canvas;
    if (!width || !height) return;
    canvas.width = Math.round(width * window.devicePixelRatio); // which also resets the pen
    canvas.height = Math.round(height * window.devicePixelRatio);
    pen.scale(canvas.width / width, canvas.height / height);
    this.em = Math.max(11, 0.68 * parseFloat(getComputedStyle(canvas).fontSize));
    Object.assign(pen, { font: `${this.em}px system-ui, sans-serif`, lineJoin: "round" });
    this.box = { left: 0, top: 0, right: width, bottom: height };
    this.#paint(this);
  }

  /** A colour as [red, green, blue], each up to 255. */
  rgb(colour) {
    if (!this.#colours.has(colour)) {
      const pen = document.createElement("canvas").getContext("2d");
      pen.fillStyle = getComputedStyle(this.canvas).getPropertyValue(`--${colour}`) || colour;
      pen.fillRect(0, 0, 1, 1);
      this.#colours.set(colour, [...pen.getImageData(0, 0, 1, 1).data.slice(0, 3)]);
    }
    return this.#colours.get(colour);
  }

  css(colour, alpha = 1) {
    return `rgb(${this.rgb(colour).join(" ")} / ${alpha})`;
  }

  /** `x` and `y` are [low, high]. `bare` leaves no margins. What follows is clipped to the axes. */
  axes({ x, y, xLabel = "", yLabel = "", logY = false, wholeX = false, bare = false }) {
    const { pen, em, box } = this;
    [this.#x, this.#y] = [x, logY ? y.map(Math.log10) : y];
    this.logY = logY;
    if (!bare) {
      const ys = ticksOf(y, clamp(Math.round(box.bottom / (4 * em)), 3, 6), logY);
      const widest = Math.max(2.2 * em, ...ys.map((tick) => pen.measureText(tickText(tick)).width));
      box.left = widest + (yLabel ? 2 : 0.6) * em;
      box.top = 0.6 * em;
      box.right -= em;
      box.bottom -= (xLabel ? 2.7 : 1.5) * em;
      const xs = ticksOf(x, clamp(Math.round((box.right - box.left) / (6 * em)), 2, 6));
      for (const tick of wholeX ? xs.filter(Number.isInteger) : xs) {
        this.curve([tick, tick], y, { colour: "rule", width: 0.6 });
        this.text(tickText(tick), this.toPixel(tick, 1)[0], box.bottom + 0.9 * em);
      }
      for (const tick of ys) {
        this.curve(x, [tick, tick], { colour: "rule", width: 0.6 });
        this.text(tickText(tick), box.left - 0.4 * em, this.toPixel(0, tick)[1], { textAlign: "right" });
      }
      this.text(xLabel, (box.left + box.right) / 2, box.bottom + 2.1 * em, { room: box.right - box.left });
      pen.save();
      pen.rotate(-Math.PI / 2);
      this.text(yLabel, -(box.top + box.bottom) / 2, 0.7 * em, { room: box.bottom });
      pen.restore();
    }
    pen.beginPath();
    pen.rect(box.left, box.top, box.right - box.left, box.bottom - box.top);
    Object.assign(pen, { strokeStyle: this.css("faint"), lineWidth: 1 }).stroke();
    pen.clip();
  }

  toPixel(x, y) {
    const { left, top, right, bottom } = this.box;
    const share = (value, [low, high]) => (value - low) / (high - low);
    const up = share(this.logY ? Math.log10(y) : y, this.#y);
    return [left + share(x, this.#x) * (right - left), bottom - up * (bottom - top)];
  }

  /** The [x, y] under a pointer event. */
  pointAt({ clientX, clientY }) {
    const { left, top, right, bottom } = this.box, corner = this.canvas.getBoundingClientRect();
    const along = (share, [low, high]) => low + clamp(share, 0, 1) * (high - low);
    const y = along((bottom - clientY + corner.y) / (bottom - top), this.#y);
    return [along((clientX - corner.x - left) / (right - left), this.#x), this.logY ? 10 ** y : y];
  }

  /** Words at a place in pixels, squeezed if they are wider than `room`. */
  text(words, left, top, { textAlign = "center", colour = "quiet", room = FAR } = {}) {
    Object.assign(this.pen, { textAlign, textBaseline: "middle", fillStyle: this.css(colour) });
    this.pen.fillText(words, left, top, room);
  }

  /** A line with a gap at each number that is not finite. With `xs` null, x counts from 0. */
  curve(xs, ys, { colour = "ink", width = 2, dash = [], alpha = 1 } = {}) {
    const { pen } = this;
    pen.beginPath();
    for (let i = 0, joins = false; i < ys.length; i++) {
      const pixel = this.toPixel(xs ? xs[i] : i, ys[i]), isFinite = pixel.every(Number.isFinite);
      const shrink = Math.min(1, FAR / Math.hypot(...pixel)); // which keeps its direction
      if (isFinite) pen[joins ? "lineTo" : "moveTo"](pixel[0] * shrink, pixel[1] * shrink);
      joins = isFinite;
    }
    pen.setLineDash(dash);
    Object.assign(pen, { strokeStyle: this.css(colour, alpha), lineWidth: width }).stroke();
    pen.setLineDash([]);
  }

  point(x, y, { colour = "ink", radius = 4, rim = "paper", rimWidth = 1.2 } = {}) {
    const { pen } = this;
    pen.beginPath();
    pen.arc(...this.toPixel(x, y), radius, 0, 2 * Math.PI);
    Object.assign(pen, { fillStyle: this.css(colour) }).fill();
    Object.assign(pen, { strokeStyle: this.css(rim), lineWidth: rimWidth }).stroke();
  }

  /** `entries` are { label, colour, dash }. They go in the top right corner. */
  legend(entries) {
    const { pen, em, box } = this;
    const width = 2.6 * em + Math.max(0, ...entries.map((x) => pen.measureText(x.label).width));
    const left = box.right - width - 1;
    pen.fillStyle = this.css("paper", 0.8);
    pen.fillRect(left, box.top + 1, width, 1.25 * em * entries.length);
    entries.forEach(({ label, colour = "ink", dash = [] }, i) => {
      const top = box.top + (0.8 + 1.25 * i) * em;
      pen.beginPath();
      pen.moveTo(left + 0.3 * em, top);
      pen.lineTo(left + 1.8 * em, top);
      pen.setLineDash(dash);
      Object.assign(pen, { strokeStyle: this.css(colour), lineWidth: 2 }).stroke();
      pen.setLineDash([]);
      this.text(label, left + 2.2 * em, top, { textAlign: "left", colour: "ink" });
    });
  }

  /** Blue above 0 and orange below, at full `strength` from ±`limit`. As [r, g, b, alpha]. */
  signed(value, limit = 1, strength = 0.75) {
    if (!Number.isFinite(value)) return [...this.rgb("spoiled"), 255 * strength];
    const share = Math.min(1, Math.abs(value) / limit);
    return [...this.rgb(value > 0 ? "positive" : "negative"), 255 * strength * share];
  }

  /** Fill the axes with a grid: rows of `columns` numbers, the lowest y first. */
  heatMap(grid, columns, colourOf = (value) => this.signed(value)) {
    const rows = grid.length / columns, { left, top, right, bottom } = this.box;
    const small = Object.assign(document.createElement("canvas"), { width: columns, height: rows });
    const image = this.pen.createImageData(columns, rows);
    grid.forEach((value, i) => {
      const row = rows - 1 - Math.floor(i / columns);
      image.data.set(colourOf(value, i), 4 * (row * columns + (i % columns)));
    });
    small.getContext("2d").putImageData(image, 0, 0);
    this.pen.drawImage(small, left, top, right - left, bottom - top);
  }

  /** Lines where such a grid crosses `levels`. Its numbers are those at the middles of cells. */
  contours(grid, columns, levels, { colour = "quiet", width = 1, alpha = 1 } = {}) {
    const { pen } = this, { left, top, right, bottom } = this.box, rows = grid.length / columns;
    const across = (i) => left + (((i % columns) + 0.5) / columns) * (right - left);
    const up = (i) => bottom - ((Math.floor(i / columns) + 0.5) / rows) * (bottom - top);
    pen.beginPath();
    for (let i = 0; i < grid.length - columns; i++) {
      const corners = [i, i + 1, i + 1 + columns, i + columns], heights = corners.map((k) => grid[k]);
      if ((i + 1) % columns === 0 || !heights.every(Number.isFinite)) continue;
      const low = Math.min(...heights), high = Math.max(...heights);
      for (const level of levels.filter((x) => low <= x && x < high)) {
        let crossings = 0;
        corners.forEach((a, side) => {
          const b = corners[(side + 1) % 4], t = (level - grid[a]) / (grid[b] - grid[a]);
          if (grid[a] > level === grid[b] > level) return;
          const pixel = [across, up].map((place) => place(a) + t * (place(b) - place(a)));
          pen[crossings++ % 2 ? "lineTo" : "moveTo"](...pixel);
        });
      }
    }
    Object.assign(pen, { strokeStyle: this.css(colour, alpha), lineWidth: width }).stroke();
  }
}
