// Plays the steps of player.py on the picture.

import { byId, clamp, data, element, enable, offerFullScreen, onKeys } from "./page.js";
import { adopt, flow, halo, paint, within } from "./picture.js";
import { Viewport } from "./viewport.js";

const PAUSE = 1200, PAUSE_PER_LINE = 600; // milliseconds, to read a step while playing
const MANY_LINES = 5;

const steps = data, last = steps.length - 1;
const viewport = new Viewport(byId("picture"));
const layouts = byId("layouts").content.children;
const isPhone = matchMedia("(max-width: 600px)");

const part = (id) => viewport.svg.getElementById(id);
const textOf = (id) => within(part(id), "text")[0];
const changing = new Set(steps.flatMap((step) => Object.keys({ ...step.texts, ...step.colours })));
const captions = steps.map(({ lines }) => {
  const block = element("div", ...lines.map((line) => element("p", line)));
  block.classList.toggle("many", lines.length >= MANY_LINES);
  return byId("lines").appendChild(element("div", block));
});
let current = 0, timer = null, showsAll = false, decorations = [];
let firstTexts; // copies of the texts that change, as they are before any step

function loadPicture() {
  viewport.load(document.importNode(layouts[isPhone.matches ? layouts.length - 1 : 0], true));
  adopt(viewport.svg);
  firstTexts = new Map([...changing].map((id) => [id, textOf(id).cloneNode(true)]));
  show(current);
}

function showTexts(step) {
  const soFar = (key) => Object.assign({}, ...steps.slice(0, current + 1).map((s) => s[key]));
  const texts = soFar("texts"), colours = soFar("colours");
  for (const [id, first] of firstTexts) {
    const text = first.cloneNode(true);
    if (id in texts) text.textContent = texts[id];
    if (id in colours) paint(text, "fill", colours[id]);
    text.classList.toggle("changed", id in step.texts);
    textOf(id).replaceWith(text);
  }
}

function showPicture(step) {
  showTexts(step);
  // Last step first, so that the earliest to name an element decides.
  for (let i = last; i >= 0; i--) {
    for (const id of steps[i].reveal) part(id).classList.toggle("unrevealed", i > current);
    for (const id of steps[i].wake) part(id).classList.toggle("asleep", i > current);
  }
  for (const old of viewport.svg.querySelectorAll(".active")) old.classList.remove("active");
  for (const id of step.active) part(id).classList.add("active");
  for (const old of decorations) old.remove();
  aim(step);
  decorations = [
    ...step.active.map((id) => halo(part(id))),
    ...step.forward.map((id) => flow(part(id), null, false)),
    ...Object.entries(step.backward).map(([id, colour]) => flow(part(id), colour, true)),
  ];
}

function aim({ active, near, forward, backward }) {
  if (showsAll) viewport.show();
  else viewport.show(active.map(part), [...near, ...forward, ...Object.keys(backward)].map(part));
}

/** A long caption shrinks a little before it has to be scrolled. */
function showCaption() {
  captions.forEach((caption, i) => caption.classList.toggle("current", i === current));
  const caption = captions[current];
  for (const size of ["1em", "0.92em", "0.85em"]) {
    caption.firstChild.style.setProperty("--size", size);
    if (caption.scrollHeight <= caption.clientHeight) break;
  }
}

function show(index) {
  current = clamp(index, 0, last);
  byId("title").textContent = steps[current].title;
  showCaption();
  byId("counter").textContent = `Step ${current + 1} of ${steps.length}`;
  byId("position").value = current;
  enable(byId("previous"), current > 0);
  enable(byId("next"), current < last);
  showPicture(steps[current]);
}

function goTo(index) {
  clearTimeout(timer);
  timer = null;
  byId("play").textContent = "Play";
  show(index);
}

function playFrom(index) {
  goTo(index);
  if (current === last) return;
  byId("play").textContent = "Pause";
  const lines = Math.min(MANY_LINES, steps[current].lines.length);
  timer = setTimeout(() => playFrom(current + 1), PAUSE + PAUSE_PER_LINE * lines);
}

const next = () => goTo(current + 1), previous = () => goTo(current - 1);
byId("next").onclick = next;
byId("previous").onclick = previous;
byId("play").onclick = () => (timer ? goTo(current) : playFrom((current + 1) % steps.length));
byId("position").max = last;
byId("position").oninput = (event) => goTo(event.target.valueAsNumber);
byId("overview").onclick = (event) => {
  showsAll = !showsAll;
  event.target.textContent = showsAll ? "Follow" : "Show all";
  aim(steps[current]);
};
offerFullScreen(byId("full-screen"));
// A presenter's clicker sends Page Up and Page Down.
onKeys({
  ArrowRight: next, PageDown: next, " ": next,
  ArrowLeft: previous, PageUp: previous,
  Home: () => goTo(0), End: () => goTo(last),
});
isPhone.onchange = loadPicture;
loadPicture();
