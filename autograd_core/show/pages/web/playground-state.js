// The numbers of `playground`: the function at any point, and the descent so far.

import { number } from "./numbers.js";
import { data } from "./page.js";

export const { inputs, nodes, edges } = data;
export const output = nodes.length - 1, outputName = nodes[output].name;
const fixedLeaves = data.fixed.map(Number);
const RUNAWAY = 1e9; // times the size of the first value

/** Everything at `x`. If Python would go another way there, `guard` says where, and all is NaN. */
export function evaluate(x) {
  const all = [];
  generated.everything(x, fixedLeaves, all);
  const guard = data.guards.find(({ condition, outcome }) => (all[condition] !== 0) !== outcome);
  if (guard) all.fill(NaN);
  const gradient = inputs.map(({ grad }) => all[grad]);
  return { x, all, guard, gradient, f: all[nodes[output].lines.at(-2)[0]] };
}

/** Half the width of a slider that holds `x` with room to spare. */
function reachFor(x) {
  const least = Math.min(1e307, Math.max(2, 1.25 * Math.abs(x)));
  const unit = 10 ** Math.floor(Math.log10(least));
  return unit * [1, 2, 3, 5, 10].find((multiple) => multiple * unit >= least);
}

export const state = {
  here: null, // what `evaluate` gave for the inputs as they are
  path: [], // { x, f } at the start and after each step
  reach: [], // of each slider
  mapReach: [], // the same, except that it does not follow a descent that runs away
  along: 0, // the input that is plotted
  chosen: inputs[0].node ?? output,
};

function visit(x) {
  const { f } = (state.here = evaluate(x));
  state.path.push({ x, f });
  state.reach = x.map((at, i) => (Math.abs(at) <= state.reach[i] ? state.reach[i] : reachFor(at)));
  if (!(f > state.path[0].f) && !Number.isNaN(f)) state.mapReach = state.reach;
}

export function startAt(x) {
  if (state.path.length > 1) state.reach = state.mapReach;
  state.path = [];
  visit(x);
  state.mapReach = state.reach;
}

/** Back to where the descent began, and from there to where the page did. */
export function reset() {
  const x = state.path.length > 1 ? state.path[0].x : inputs.map(({ start }) => start);
  state.mapReach = state.reach = [];
  startAt(x);
}

export const stepFrom = ({ x, gradient }, rate) => x.map((at, i) => at - rate * gradient[i]);
export const descend = (rate) => visit(stepFrom(state.here, rate));

/** The power of ten, up to 0.1, at which the first steps all go down. */
export function gentleRate() {
  const goesDown = (rate) => {
    let point = state.here;
    for (let i = 0; i < 30; i++) {
      const next = evaluate(stepFrom(point, rate));
      if (next.f > point.f + 1e-9 * Math.abs(point.f)) return false;
      point = next;
    }
    return true;
  };
  return [0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6].find(goesDown) ?? 0.01;
}

/** Why no step can be taken from here, if none can. */
export function obstacle() {
  const { here: { guard, f, gradient, all }, path } = state, steps = path.length - 1;
  if (guard?.line) {
    return `Here Python would take another branch at line ${guard.line}. This page has only the `
      + "traced one, so it shows no numbers. Move back or Reset, or write the branch with where().";
  }
  if (guard) {
    return "Here Python would raise an error: a function inside refuses these inputs, as a loss "
      + "refuses a probability above 1. Move back or Reset.";
  }
  const limit = RUNAWAY * Math.max(1, Math.abs(path[0].f));
  if (steps && f > limit) {
    return `Diverged at step ${steps}: the steps overshoot to where the slope is steeper, so each `
      + "is longer than the last. Reset, and lower the learning rate.";
  }
  if (steps && f < -limit) {
    return `Diverged at step ${steps}: ${outputName} keeps falling, and may have no lowest point `
      + "this way. Press Reset.";
  }
  if ([f, ...gradient].every(Number.isFinite)) return null;
  const first = nodes.find(({ lines }) => !Number.isFinite(all[lines.at(-2)[0]]));
  const cause = Number.isFinite(f)
    ? "The gradient is not finite here"
    : `${first.name} is ${number(all[first.lines.at(-2)[0]])} here, out of an operation's range`;
  return steps
    ? `Diverged at step ${steps}. ${cause}. Reset, and lower the learning rate.`
    : `${cause}, so descent cannot start. Move an input, or Reset.`;
}
