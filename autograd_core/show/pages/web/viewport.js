// A window on an SVG picture. A small picture fills it, and a large one pans at a readable size.

import { clamp } from "./page.js";

const MARGIN = 10; // around what is shown, in the picture's units
const GLIDE = 350; // milliseconds
// The size of the picture's usual text, as a multiple of the page's.
const SMALLEST_TEXT = 0.72, USUAL_TEXT = 0.95, LARGEST_TEXT = 2;
const SMALLEST_IF_WHOLE = 0.64; // on a wide screen, seeing it all is worth slightly smaller text

/** The middle of a window `size` wide: near `wanted`, and inside or around `low` to `high`. */
function settle(wanted, size, low, high) {
  const ends = [low + size / 2, high - size / 2];
  return clamp(wanted, Math.min(...ends), Math.max(...ends));
}

export class Viewport {
  #subject = [[], []];
  #camera = null; // the point in the middle, and pixels for each of the picture's units
  #glide = 0;
  #size = ""; // of the frame, when the camera was last aimed

  /** `frame` is an element with the class "viewport". */
  constructor(frame) {
    this.frame = frame;
    new ResizeObserver(() => {
      if (this.#size !== `${frame.clientWidth} ${frame.clientHeight}`) this.#aim(false);
    }).observe(frame);
    frame.onpointerdown = (event) => this.#drag(event);
  }

  load(svg) {
    const { x, y, width, height } = svg.viewBox.baseVal;
    this.svg = svg;
    this.whole = new DOMRect(x, y, width, height);
    this.frame.replaceChildren(svg);
    this.#subject = [[], []];
    this.#aim(false);
  }

  /** Show all of the elements `needed`, and those `wanted` that fit readably. With none, all. */
  show(needed = [], wanted = []) {
    this.#subject = [needed, wanted];
    this.#aim(matchMedia("(prefers-reduced-motion: no-preference)").matches);
  }

  #around(parts) {
    const toPicture = this.svg.getScreenCTM().inverse();
    const corners = parts.flatMap((part) => {
      const { left, top, right, bottom } = part.getBoundingClientRect();
      return [new DOMPoint(left, top), new DOMPoint(right, bottom)];
    }).map((corner) => corner.matrixTransform(toPicture));
    const [xs, ys] = [corners.map((p) => p.x), corners.map((p) => p.y)];
    const [x, y] = [Math.min(...xs) - MARGIN, Math.min(...ys) - MARGIN];
    return new DOMRect(x, y, Math.max(...xs) + MARGIN - x, Math.max(...ys) + MARGIN - y);
  }

  #scaleToFit(box) {
    return Math.min(this.frame.clientWidth / box.width, this.frame.clientHeight / box.height);
  }

  /** The scale at which the picture's usual text is as large as the page's. */
  #textScale() {
    const size = (part) => parseFloat(getComputedStyle(part).fontSize);
    const sizes = [...this.svg.querySelectorAll("text")].map(size).sort((a, b) => a - b);
    return size(this.frame) / (sizes[sizes.length >> 1] ?? size(this.frame));
  }

  #target() {
    const [needed, wanted] = this.#subject;
    const text = this.#textScale(), fit = this.#scaleToFit(this.whole);
    const middle = (box) => ({ x: box.x + box.width / 2, y: box.y + box.height / 2 });
    const smallest = this.frame.clientWidth >= 760 ? SMALLEST_IF_WHOLE : SMALLEST_TEXT;
    if (!needed.length || fit >= smallest * text) {
      return { ...middle(this.whole), scale: Math.min(fit, LARGEST_TEXT * text) };
    }
    const core = this.#around(needed), shown = [...needed];
    const fitWith = (part, others) => this.#scaleToFit(this.#around([...others, part]));
    for (const part of wanted.toSorted((a, b) => fitWith(b, needed) - fitWith(a, needed))) {
      if (fitWith(part, shown) >= SMALLEST_TEXT * text) shown.push(part);
    }
    const context = this.#around(shown);
    const readable = clamp(this.#scaleToFit(context), SMALLEST_TEXT * text, USUAL_TEXT * text);
    const scale = Math.min(readable, this.#scaleToFit(core));
    return this.#keep(this.#keep({ ...middle(context), scale }, this.whole), core);
  }

  #keep({ x, y, scale }, box) {
    return {
      x: settle(x, this.frame.clientWidth / scale, box.left, box.right),
      y: settle(y, this.frame.clientHeight / scale, box.top, box.bottom),
      scale,
    };
  }

  #aim(glides) {
    cancelAnimationFrame(this.#glide);
    this.#size = `${this.frame.clientWidth} ${this.frame.clientHeight}`;
    if (!this.frame.clientWidth || !this.frame.clientHeight) return; // as in a hidden tab
    const from = this.#camera, to = this.#target(), start = performance.now();
    this.frame.classList.toggle("cropped", to.scale > this.#scaleToFit(this.whole));
    const advance = () => {
      const t = Math.min(1, (performance.now() - start) / GLIDE), eased = t * t * (3 - 2 * t);
      const between = (key) => from[key] + eased * (to[key] - from[key]);
      this.#look({ x: between("x"), y: between("y"), scale: between("scale") });
      if (t < 1) this.#glide = requestAnimationFrame(advance);
    };
    if (glides && from) advance();
    else this.#look(to);
  }

  #look(camera) {
    const { x, y, scale } = (this.#camera = camera);
    const width = this.frame.clientWidth / scale, height = this.frame.clientHeight / scale;
    this.svg.setAttribute("viewBox", [x - width / 2, y - height / 2, width, height].join(" "));
  }

  #drag(start) {
    if (start.button || !start.isPrimary || !this.frame.matches(".cropped")) return;
    cancelAnimationFrame(this.#glide);
    const { x, y, scale } = this.#camera;
    this.frame.setPointerCapture(start.pointerId);
    this.frame.onlostpointercapture = () => (this.frame.onpointermove = null);
    this.frame.onpointermove = (event) => {
      if (event.pointerId !== start.pointerId) return;
      const dx = (event.clientX - start.clientX) / scale;
      const dy = (event.clientY - start.clientY) / scale;
      this.#look(this.#keep({ x: x - dx, y: y - dy, scale }, this.whole));
    };
  }
}
