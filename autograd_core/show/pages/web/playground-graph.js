// The picture of `playground`: its numbers and colours, the chosen node, and that node's sum.

import { factor, number } from "./numbers.js";
import { op } from "../../../tape/source/web/operations.js";
import { byId, clamp, element } from "./page.js";
import { adopt, halo } from "./picture.js";
import { edges, inputs, nodes, output, outputName, state } from "./playground-state.js";
import { Viewport } from "./viewport.js";

const ROOM = 7, DIGIT_WIDTH = 8.3; // as in playground.py, in characters; and in points
const LANDSCAPE_BONUS = 1.25, TAP = 8; // pixels that a press may move
const PHONE_SCALE = 0.8, TALLEST = 600; // the least that can be read; and in pixels

const frame = byId("picture"), viewport = new Viewport(frame);
const part = (id) => viewport.svg.getElementById(id);
const valueOf = (node) => state.here.all[nodes[node].lines.at(-2)[0]];
const gradOf = (node) => state.here.all[nodes[node].lines.at(-1)[0]];
export const shown = (x) => (state.here.guard ? "?" : number(x));
let layout = null, rim = null, showsAll = false;

export function signOf(x) {
  if (state.here.guard || x === 0) return "faint";
  return !Number.isFinite(x) ? "spoiled" : x > 0 ? "positive" : "negative";
}
const tinted = (x, amount) => `color-mix(in srgb, var(--${signOf(x)}) ${amount}%, var(--paper))`;

/** From 0 to 1 for each number, as in picture.py. */
function strengths(numbers) {
  const largest = Math.max(0, ...numbers.filter(Number.isFinite).map(Math.abs));
  return numbers.map((x) => (Number.isFinite(x) ? Math.sqrt(Math.abs(x) / largest) || 0 : 1));
}

function write(text, words, room) {
  text.textContent = words;
  text.style.fontSize = words.length > room ? `${(13 * (room + 0.5)) / words.length}px` : "";
}

function showNumbers() {
  const { all, guard, x } = state.here;
  const shades = strengths(nodes.map((_, i) => gradOf(i)));
  nodes.forEach(({ name, lines }, i) => {
    lines.forEach((places, k) => {
      const words = places.map((place) => shown(all[place])).join(", ");
      write(part(`a_n${i}-${k}`).querySelector("text"), words, (ROOM + 1) * places.length - 1);
    });
    for (const cell of ["", "-caption"]) {
      const shape = part(`a_n${i}-${lines.length - 1}${cell}`).querySelector("polygon");
      shape.style.fill = tinted(gradOf(i), guard ? 10 : 10 + 40 * shades[i]);
    }
    const words = `${name}: value ${shown(valueOf(i))}, grad ${shown(gradOf(i))}`;
    part(`n${i}`).setAttribute("aria-label", words);
  });
  inputs.forEach(({ node }, i) => { // their values hold on any branch
    if (node !== null) write(part(`a_n${node}-0`).querySelector("text"), number(x[i]), ROOM);
  });
  const slopes = edges.map(({ slope }) => all[slope]), depths = strengths(slopes);
  slopes.forEach((slope, i) => {
    const edge = part(`e${i}`), colour = tinted(slope, 55 + 45 * depths[i]);
    const [line, head] = edge.querySelectorAll("path, polygon");
    line.style.stroke = head.style.stroke = head.style.fill = colour;
    line.style.strokeDasharray = slope === 0 ? "5 2" : "none";
    const texts = [...edge.querySelectorAll("text")];
    for (const text of texts) text.style.fill = `var(--${signOf(slope)})`;
    if (texts.length) write(texts.at(-1), shown(slope), ROOM + 1);
  });
}

/** The chain rule at the chosen node: one term for each arrow that leaves it. */
function showSum() {
  const { chosen, here } = state;
  const coloured = (x, words) =>
    Object.assign(element("b", words), { style: `color: var(--${signOf(x)})` });
  const note = (words) => element("small", words);
  const pieces = [[element("b", `∂${outputName}/∂${nodes[chosen].name}`)]];
  const terms = edges.filter(({ from }) => from === chosen)
    .map(({ to, slope }) => [nodes[to].name, gradOf(to), here.all[slope]]);
  if (here.guard) pieces.push([" = ?"]);
  else if (chosen === output) pieces.push([" = 1", note("  The backward pass starts here.")]);
  else {
    terms.forEach(([name, upstream, local], i) => pieces.push([
      i ? "  +  " : "  =  ", note(`via ${name}: upstream `), coloured(upstream, factor(upstream)),
      " × ", note("local "), coloured(local, factor(local)),
    ]));
    const products = terms.map(([, upstream, local]) => factor(op.chain(upstream, local)));
    if (terms.length > 1) pieces.push([`  =  ${products.join(" + ")}`]);
    pieces.push(["  =  ", coloured(gradOf(chosen), number(gradOf(chosen)))]);
    if (terms.some(([, a, b]) => Number.isNaN(a * b) && op.chain(a, b) === 0)) {
      pieces.push([note("  A term with a zero factor counts as 0.")]);
    }
  }
  byId("sum").replaceChildren(...pieces.map((piece) => element("span", ...piece)));
}

export function showGraph() {
  showNumbers();
  showSum();
}

export function showChoice() {
  const { chosen } = state, box = part(`n${chosen}`);
  nodes.forEach((_, i) => {
    part(`n${i}`).setAttribute("tabindex", i === chosen ? 0 : -1);
    part(`n${i}`).setAttribute("aria-pressed", i === chosen);
  });
  edges.forEach(({ from }, i) => part(`e${i}`).classList.toggle("term", from === chosen));
  rim?.remove();
  rim = halo(box);
  const users = edges.filter(({ from }) => from === chosen).map(({ to }) => part(`n${to}`));
  viewport.show(showsAll ? [] : [box], users);
  byId("overview").hidden = !showsAll && !frame.matches(".cropped");
}

/** Load the layout that comes out larger in the frame. */
function fitLayout() {
  const [right, down] = byId("layouts").content.children;
  const scale = ({ viewBox: { baseVal: { width, height } } }) =>
    Math.min(1.2, frame.clientWidth / width, frame.clientHeight / height);
  // On a phone the page scrolls, so the frame can grow to hold all of a small graph.
  const { width: across, height: tall } = down.viewBox.baseVal;
  const fitsPhone = PHONE_SCALE * tall <= TALLEST && PHONE_SCALE * across <= frame.clientWidth;
  if (fitsPhone) frame.style.setProperty("--whole", `${Math.min(TALLEST, tall)}px`);
  const best = LANDSCAPE_BONUS * scale(right) >= scale(down) ? right : down;
  if (best !== layout) {
    viewport.load(document.importNode((layout = best), true));
    adopt(viewport.svg);
    for (const box of frame.querySelectorAll(".node")) box.setAttribute("role", "button");
    for (const text of frame.querySelectorAll(".edge text:last-of-type")) {
      const middle = Number(text.getAttribute("x")) + (DIGIT_WIDTH * text.textContent.length) / 2;
      text.setAttribute("x", middle);
      text.setAttribute("text-anchor", "middle");
    }
    showGraph();
  }
  showChoice();
}

/** Show the graph, and call `choose(node)` when a pointer or a key picks one. */
export function startGraph(choose) {
  const chooseAndFocus = (node) => {
    choose(node);
    part(`n${node}`).focus({ preventScroll: true });
  };
  // Not a click, which goes to the frame while the frame can be dragged.
  let press = null;
  frame.addEventListener("pointerdown", (event) => (press = [event.target.closest(".node"), event]));
  frame.addEventListener("pointerup", ({ clientX, clientY }) => {
    const [box, start] = press ?? [];
    press = null;
    if (box && Math.hypot(clientX - start.clientX, clientY - start.clientY) < TAP) {
      chooseAndFocus(Number(box.id.slice(1)));
    }
  });
  frame.onkeydown = (event) => {
    const moves = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1, Home: -1e3, End: 1e3 };
    if (!Object.hasOwn(moves, event.key) || event.altKey || event.metaKey) return;
    event.preventDefault();
    chooseAndFocus(clamp(state.chosen + moves[event.key], 0, output));
  };
  byId("overview").onclick = ({ target }) => {
    showsAll = !showsAll;
    target.textContent = showsAll ? "Zoom in" : "Show all";
    showChoice();
  };
  fitLayout();
  new ResizeObserver(() => requestAnimationFrame(fitLayout)).observe(frame);
}
