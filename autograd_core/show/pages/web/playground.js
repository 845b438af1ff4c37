// The controls of `playground`: sliders, number fields and descent.

import { anyNumber, learningRate, numberField, numberSlider } from "./fields.js";
import { number } from "./numbers.js";
import { byId, element, enable, offerFullScreen } from "./page.js";
import { showChoice, showGraph, shown, startGraph } from "./playground-graph.js";
import { startPlots } from "./playground-plots.js";
import { descend, gentleRate, hasSettled, inputs, misstep, obstacle } from "./playground-state.js";
import { outputName, reset, startAt, state, stepFrom } from "./playground-state.js";

const MOST_STEPS = 20000;
let running = null; // the timer

const showRate = numberField(byId("rate"), "The learning rate", learningRate, () => state.rate, (rate) => {
  state.rate = rate;
  refresh();
});

const controls = inputs.map(({ name }, i) => {
  const words = name.split(/(?<=_)/).flatMap((word) => [word, element("wbr")]);
  const button = Object.assign(element("button", ...words), { className: "name" });
  const slider = Object.assign(element("input"), { ariaLabel: `${name} slider` }), field = element("input");
  const move = (x, refit) => {
    pause();
    startAt(state.here.x.with(i, x), refit);
    plotAlong(i, inputs.some(({ node }) => node === state.chosen));
  };
  const kind = anyNumber(() => 10 ** Math.floor(Math.log10(state.reach[i] / 20)));
  button.onclick = () => plotAlong(i, true);
  byId("sliders").append(button, slider, field);
  const showField = numberField(field, name, kind, () => state.here.x[i], (x) => move(x, i));
  return { button, showField, showSlider: numberSlider(slider, move) };
});

function plotAlong(input, choosesNode) {
  state.along = input;
  if (choosesNode && ![null, state.chosen].includes(inputs[input].node)) {
    state.chosen = inputs[input].node;
    showChoice();
  }
  refresh();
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
  const reason = obstacle();
  if (reason) return reason;
  if (!stepFrom(state.here, state.rate).every(Number.isFinite)) {
    return "The next step would overflow. Lower the learning rate.";
  }
  return state.path.length > MOST_STEPS ? `Stopped at ${MOST_STEPS} steps. Press Reset.` : null;
}

function commentary() {
  const { path } = state, steps = path.length - 1;
  if (!steps) {
    return `Move an input, or choose a node. Each grad is ∂${outputName}/∂node, and arrows carry `
      + "local derivatives: blue if positive, orange if negative.";
  }
  const [before, now] = path.slice(-2).map(({ loss }) => number(loss)), fault = misstep();
  if (!fault && hasSettled()) return `Step ${steps}: no input has further to fall, so descent has settled.`;
  return `Step ${steps}: ${outputName} went from ${before} to ${now}. `
    + (fault ?? "Each input moved by −(learning rate × its grad).");
}

function refresh() {
  const { here, reach } = state, trouble = hindrance();
  controls.forEach(({ button, showSlider, showField }, i) => {
    button.ariaPressed = i === state.along;
    showSlider(here.x[i], reach[i]);
    showField();
  });
  showRate();
  byId("result").textContent = `${outputName} = ${shown(here.loss)}`;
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
    if (!hindrance()) descend();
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
state.rate = gentleRate();
byId("step").onclick = pausing(() => hindrance() || descend());
byId("reset").onclick = pausing(reset);
byId("run").onclick = () => (running ? pausing(() => {})() : run());
byId("sliders").classList.toggle("many", inputs.length > 7);
offerFullScreen(byId("full-screen"));
const showPlots = startPlots(pausing(startAt));
startGraph(chooseNode);
refresh();
