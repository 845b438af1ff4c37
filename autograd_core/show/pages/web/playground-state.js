// The numbers of `playground`: the function at any point, and the descent so far.

import { lowerThe, safeRate, verdict } from "./divergence.js";
import { number } from "./numbers.js";
import { data } from "./page.js";

export const { inputs, nodes, edges } = data;
export const output = nodes.length - 1, outputName = nodes[output].name;
const fixedLeaves = data.fixed.map(Number);

/** Everything at `x`. If Python would go another way there, `guard` says where, and all is NaN. */
export function evaluate(x) {
  const all = [];
  generated.everything(x, fixedLeaves, all);
  const guard = data.guards.find(({ condition, outcome }) => (all[condition] !== 0) !== outcome);
  if (guard) all.fill(NaN);
  const gradient = inputs.map(({ grad }) => all[grad]);
  // If every node's value is off by a share ε, as in rounding, the loss is off by up to ε × size.
  const size = nodes.reduce((sum, { lines }) => sum + Math.abs(all[lines.at(-2)[0]] * all[lines.at(-1)[0]] || 0), 0);
  return { x, all, guard, gradient, size, loss: all[nodes[output].lines.at(-2)[0]] };
}

/** The middles of `count` equal parts of −`reach` to `reach`. */
export const spread = (reach, count) =>
  Array.from({ length: count }, (_, i) => reach * ((2 * i + 1) / count - 1));

/** Half the width of a slider that holds `x` with room to spare. */
function reachFor(x) {
  const least = Math.min(1e307, Math.max(2, 1.25 * Math.abs(x)));
  const unit = 10 ** Math.floor(Math.log10(least));
  return unit * [1, 2, 3, 5, 10].find((multiple) => multiple * unit >= least);
}

const origin = inputs.map(({ start }) => start);
const slopesAlong = (i, places) => places.map((at) => evaluate(origin.with(i, at)).gradient[i]);

/** Each slider's least reach. If the curve straightens nearby, as a sigmoid does, it goes that far. */
const homeReach = origin.map((start, i) => {
  const least = reachFor(start);
  for (let reach = least; reach <= 10 * least && reach < 1e307; reach = reachFor(reach)) {
    const within = slopesAlong(i, spread(reach, 41)), bend = Math.max(...within) - Math.min(...within);
    const [a, b, c, d] = slopesAlong(i, [-2 * reach, -reach, reach, 2 * reach]);
    if (Math.max(Math.abs(a - b), Math.abs(c - d)) <= 0.01 * bend) return reach;
  }
  return least;
});
const reachAt = (at, i) => Math.max(homeReach[i], reachFor(at));

export const state = {
  here: null, // what `evaluate` gave for the inputs as they are
  path: [], // the same less `all`, at the start and after each step
  farthest: [], // the largest size of each input on that path
  rate: 0.01,
  reach: [], // of each slider
  mapReach: [], // the same, except that it does not follow a descent that runs away
  along: 0, // the input that is plotted
  chosen: inputs[0].node ?? output,
};

function visit(x) {
  const { loss } = (state.here = evaluate(x));
  state.path.push({ ...state.here, all: null });
  state.farthest = x.map((at, i) => Math.max(Math.abs(at), state.farthest[i] ?? 0));
  state.reach = x.map((at, i) => (Math.abs(at) <= state.reach[i] ? state.reach[i] : reachAt(at, i)));
  if (loss <= state.path[0].loss) state.mapReach = state.reach;
}

/** The slider of the input `refit`, if given, takes the range that suits its new number. */
export function startAt(x, refit) {
  if (state.path.length > 1) state.reach = state.mapReach;
  state.reach = state.reach.map((reach, i) => (i === refit ? reachAt(x[i], i) : reach));
  [state.path, state.farthest] = [[], []];
  visit(x);
  state.mapReach = state.reach;
}

const judged = () => (state.path.length > 1 ? verdict(state.path[0], state.here) : null);
const isFinitePoint = ({ loss, gradient }) => [loss, ...gradient].every(Number.isFinite);

/** Back to where the descent began, and from there to where the page did. */
export function reset() {
  const { path, here, rate } = state, hasStepped = path.length > 1;
  const wasTooFast = hasStepped && !here.guard && judged() !== "bottomless" && (judged() || !isFinitePoint(here));
  state.mapReach = state.reach = [];
  startAt(hasStepped ? path[0].x : origin);
  if (wasTooFast) state.rate = Math.min(rate, gentleRate(0.99 * path.at(-1).rate));
}

export const stepFrom = ({ x, gradient }, rate) => x.map((at, i) => at - rate * gradient[i]);

export function descend() {
  visit(stepFrom(state.here, state.rate));
  state.path.at(-1).rate = state.rate;
}

/** Whether a step failed to lower the loss, though the slope promised more than rounding hides. */
function overshoots(before, now) {
  const promised = before.gradient.reduce((sum, slope, i) => sum + slope * (before.x[i] - now.x[i]), 0);
  return now.loss >= before.loss && Math.max(promised, now.loss - before.loss) > 1e-13 * before.size;
}

/** A power of ten at which the first steps all go down. It passes 0.1 only for very slight slopes. */
export function gentleRate(limit = Infinity) {
  const goesDown = (rate) => {
    let point = state.here;
    for (let i = 0; i < 30; i++) {
      const next = evaluate(stepFrom(point, rate));
      if (next.guard) break;
      if (overshoots(point, next) || (i < 3 && !isFinitePoint(next))) return false;
      point = next;
    }
    return true;
  };
  const paces = homeReach.flatMap((reach, i) => slopesAlong(i, spread(reach, 41)).map((slope) => Math.abs(slope) / reach));
  const brisk = 0.1 / (Math.max(0, ...paces.filter(Number.isFinite)) || 1);
  return safeRate(Math.min(limit, brisk > 100 ? brisk : 0.1), goesDown) ?? 0.01;
}

/** Whether every input is within a hair of where its slope turns. A slight slope is still a slope. */
export function hasSettled() {
  const { here: { x, gradient }, farthest, path } = state;
  return path.length > 1 && gradient.every((slope, i) => {
    const way = Math.sign(slope);
    return !way || way * evaluate(x.with(i, x[i] - way * 1e-9 * farthest[i])).gradient[i] <= 0;
  });
}

/** What is wrong with the latest step, if anything is. */
export function misstep() {
  const [before, now] = state.path.slice(-2);
  if (!overshoots(before, now) && judged() !== "rose") return null;
  return now.loss >= before.loss
    ? "It did not fall: a step that is too long overshoots. Try a lower learning rate."
    : "That is still above the start, as an earlier step was too long.";
}

/** Why no step can be taken from here, if none can. */
export function obstacle() {
  const { here: { guard, loss, all }, path } = state, steps = path.length - 1;
  const remedy = lowerThe(path.at(-1).rate);
  if (guard?.line) {
    return `Here Python would take another branch at ${guard.line}. This page has only the `
      + "traced one, so it shows no numbers. Move back or Reset, or write the branch with where().";
  }
  if (guard) {
    return "Here Python would raise an error: a function inside refuses these inputs, as a loss "
      + "refuses a probability above 1. Move back or Reset.";
  }
  if (judged() === "diverged") {
    return `Diverged at step ${steps}: the learning rate is too high, so each step overshoots to `
      + `where the slope is steeper. ${remedy}`;
  }
  if (judged() === "bottomless") {
    return `Diverged at step ${steps}: ${outputName} keeps falling, and may have no lowest point `
      + "this way. Press Reset.";
  }
  if (isFinitePoint(state.here)) return null;
  const first = nodes.find(({ lines }) => !Number.isFinite(all[lines.at(-2)[0]]));
  const cause = Number.isFinite(loss)
    ? "The gradient is not finite here"
    : `${first.name} is ${number(all[first.lines.at(-2)[0]])} here, out of an operation's range`;
  return steps
    ? `Diverged at step ${steps}. ${cause}. ${remedy}`
    : `${cause}, so descent cannot start. Move an input, or Reset.`;
}
