// The controls of `playground`: sliders, number fields and descent.

import { number } from "./numbers.js";
import { byId, element, enable, offerFullScreen } from "./page.js";
import { showChoice, showGraph, shown, startGraph } from "./playground-graph.js";
import { startPlots } from "./playground-plots.js";
import { descend, gentleRate, inputs, obstacle, outputName, reset } from "./playground-state.js";
import { startAt, state, stepFrom } from "./playground-state.js";

const MOST_STEPS = 20000, NOTCHES = 200; // on each side of a slider's 0
const rateField = byId("rate");
let running = null; // the timer

const controls = inputs.map(({ name }, i) => {
  const input = (type, ariaLabel) => Object.assign(element("input"), { type, ariaLabel });
  const button = Object.assign(element("button", name), { className: "name", title: name });
  const slider = input("range", name), field = input("number", `${name}, as a number`);
  field.step = "any";
  button.onclick = () => plotAlong(i, true);
  slider.oninput = field.oninput = ({ target }) => {
    const isValid = Number.isFinite(target.valueAsNumber);
    field.ariaInvalid = !isValid;
    if (!isValid) return;
    pause();
    startAt(state.here.x.with(i, target.valueAsNumber));
    plotAlong(i, inputs.some(({ node }) => node === state.chosen), target);
  };
  field.onblur = () => refresh();
  byId("sliders").append(button, slider, field);
  return { button, slider, field };
});

function plotAlong(input, choosesNode, typedIn) {
  state.along = input;
  if (choosesNode && ![null, state.chosen].includes(inputs[input].node)) {
    state.chosen = inputs[input].node;
    showChoice();
  }
  refresh(typedIn);
}

function chooseNode(node) {
  const input = inputs.findIndex((each) => each.node === node);
  if (input >= 0) state.along = input;
  state.chosen = node;
  showChoice();
  refresh();
}

/** Why Step and Run do nothing, if they do. */
function hindrance() {
  const rate = rateField.valueAsNumber, reason = obstacle();
  if (reason) return reason;
  if (!(rate > 0)) return "The learning rate must be a number above 0.";
  if (!stepFrom(state.here, rate).every(Number.isFinite)) {
    return "The next step would overflow. Lower the learning rate.";
  }
  return state.path.length > MOST_STEPS ? `Stopped at ${MOST_STEPS} steps. Press Reset.` : null;
}

function hasSettled() {
  const [before, now] = state.path.slice(-2);
  return now && state.here.gradient.every((slope) => Math.abs(slope) < 1e-7)
    && Math.abs(now.f - before.f) < 1e-12;
}

function commentary() {
  const { path } = state, steps = path.length - 1;
  if (!steps) {
    return `Move an input, or choose a node. Each grad is ∂${outputName}/∂node, and arrows carry `
      + "local derivatives: blue if positive, orange if negative.";
  }
  if (hasSettled()) return `Step ${steps}: the gradient is all but 0, so descent has settled.`;
  const [before, now] = path.slice(-2).map(({ f }) => f);
  const change = `Step ${steps}: ${outputName} went from ${number(before)} to ${number(now)}.`;
  return now >= before
    ? `${change} It did not fall: a step that is too long overshoots. Try a lower learning rate.`
    : `${change} Each input moved by −(learning rate × its grad).`;
}

/** Show the state everywhere, except in a field that is being typed in. */
function refresh(typedIn) {
  const { here, reach } = state, trouble = hindrance();
  controls.forEach(({ button, slider, field }, i) => {
    button.ariaPressed = i === state.along;
    Object.assign(slider, { min: -reach[i], max: reach[i], step: reach[i] / NOTCHES });
    slider.value = here.x[i];
    if (field !== typedIn) Object.assign(field, { value: number(here.x[i]), ariaInvalid: false });
  });
  byId("result").textContent = `${outputName} = ${shown(here.f)}`;
  byId("status").ariaLive = running ? "off" : "polite";
  byId("status").textContent = trouble ?? commentary();
  byId("status").classList.toggle("trouble", !!trouble);
  document.body.classList.toggle("untraced", !!here.guard);
  byId("run").textContent = running ? "Pause" : "Run";
  for (const id of ["step", "run"]) enable(byId(id), !trouble);
  showGraph();
  showPlots();
}

function pause() {
  clearTimeout(running);
  running = null;
}

/** The first steps are slow enough to follow, and later ones come in ever larger batches. */
function run() {
  const count = state.path.length;
  running = setTimeout(run, Math.max(30, 200 - 10 * count));
  for (let i = 0; running && i < count / 40; i++) {
    if (!hindrance()) descend(rateField.valueAsNumber);
    if (hindrance() || hasSettled()) pause();
  }
  refresh();
}

/** A handler that stops any run, acts, and shows the result. */
const pausing = (action) => (argument) => {
  pause();
  action(argument);
  refresh();
};

reset();
rateField.value = gentleRate();
rateField.oninput = () => refresh();
byId("step").onclick = pausing(() => hindrance() || descend(rateField.valueAsNumber));
byId("reset").onclick = pausing(reset);
byId("run").onclick = () => (running ? pausing(() => {})() : run());
byId("sliders").classList.toggle("many", inputs.length > 7);
offerFullScreen(byId("full-screen"));
const showPlots = startPlots(pausing(startAt));
startGraph(chooseNode);
refresh();
