// Colouring, lighting and animating the parts of an SVG picture.

const SHAPES = "path, polygon, polyline, line, rect, circle, ellipse";
const FLOW_SPACING = 20; // between arrowheads, in the picture's units

/** The element itself if it matches `selector`, or else those inside it that do. */
export const within = (part, selector) =>
  part.matches(selector) ? [part] : [...part.querySelectorAll(selector)];

/** Colour the "fill" or "stroke" of a shape, in a way that follows the theme. */
export function paint(shape, property, colour) {
  shape.setAttribute(property, colour);
  shape.style.setProperty(`--${property}`, colour);
  shape.classList.add(`themed-${property}`);
}

/** Let page.css recolour a picture for the dark theme, and drop Graphviz's tooltips and links. */
export function adopt(svg) {
  for (const property of ["fill", "stroke"]) {
    for (const shape of svg.querySelectorAll(`[${property}]`)) {
      const colour = shape.getAttribute(property);
      if (CSS.supports("color", colour)) paint(shape, property, colour);
    }
  }
  for (const title of svg.querySelectorAll("title")) title.remove();
  for (const link of svg.querySelectorAll("a")) link.replaceWith(...link.childNodes);
}

/** Put a yellow rim behind `part`. Returns what was added. */
export function halo(part) {
  const rim = document.createElementNS(part.namespaceURI, "g");
  rim.classList.add("halo");
  rim.setAttribute("transform", part.getAttribute("transform") ?? "");
  for (const shape of within(part, SHAPES)) {
    const copy = rim.appendChild(shape.cloneNode());
    for (const name of ["id", "class", "style", "fill", "stroke", "stroke-width"]) {
      copy.removeAttribute(name);
    }
    if (shape === part) copy.removeAttribute("transform");
  }
  part.before(rim);
  return rim;
}

/** Send arrowheads along an edge. Standing still, they show the way too. Returns what was added. */
export function flow(edge, colour, isBackward) {
  const [path] = within(edge, "path");
  const stream = document.createElementNS(path.namespaceURI, "g");
  stream.classList.add(isBackward ? "backward" : "forward");
  const count = Math.max(2, Math.round(path.getTotalLength() / FLOW_SPACING));
  const place = (i) => `${100 * (isBackward ? 1 - i / count : i / count)}%`;
  for (let i = 0; i < count; i++) {
    const head = stream.appendChild(document.createElementNS(path.namespaceURI, "polygon"));
    head.setAttribute("points", isBackward ? "-9,0 1,-5 -2,0 1,5" : "9,0 -1,-5 2,0 -1,5");
    head.classList.add("flow");
    if (colour) paint(head, "fill", colour);
    head.style.offsetPath = `path("${path.getAttribute("d").replace(/\s+/g, " ")}")`;
    head.style.offsetDistance = place(i);
    head.style.setProperty("--next", place(i + 1));
  }
  path.after(stream);
  return stream;
}
