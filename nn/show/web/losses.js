// The loss curve of the present run, over those of earlier ones.

import { Chart, extent } from "../../../autograd_core/show/pages/web/chart.js";
import { ceilingOver } from "../../../autograd_core/show/pages/web/divergence.js";
import { number } from "../../../autograd_core/show/pages/web/numbers.js";
import { byId, enable } from "../../../autograd_core/show/pages/web/page.js";
import { nthColour, swatch } from "./fitted.js";
import { model } from "./model.js";

const MOST_RUNS = 10; // one for each colour
const MOST_POINTS = 600;
export const runs = []; // the present one first

export function beginRun(run) {
  if (runs.length && !runs[0].losses.length && !runs[0].failure) runs.shift();
  runs.splice(MOST_RUNS - 1);
  const colours = Array.from({ length: MOST_RUNS }, (_, i) => nthColour(i));
  run.colour = colours.find((colour) => runs.every((other) => other.colour !== colour));
  runs.unshift(run);
}

function runName({ settings: { method, lr, shuffle }, size, losses, failure, isEdited }) {
  const parts = [method === "minibatch" ? `mini-batch of ${size}` : method, `rate ${lr}`];
  if (!shuffle && size < model.X.length) parts.push("in order");
  if (isEdited) parts.push("edited");
  return parts.join(", ") + (failure ? ": diverged" : losses.length ? `: ${number(losses.at(-1), 3)}` : "");
}

/** Epochs and their losses, from epoch 0. A long run keeps the extremes of each stretch, and so its spikes. */
function thinned(losses) {
  const stride = Math.ceil(losses.length / MOST_POINTS), kept = [];
  for (let start = 0; start < losses.length; start += stride) {
    let low = start, high = start;
    for (let i = start; i < Math.min(start + stride, losses.length); i++) {
      if (losses[i] < losses[low]) low = i;
      if (losses[i] > losses[high]) high = i;
    }
    kept.push(Math.min(low, high), Math.max(low, high));
  }
  return [kept, kept.map((i) => losses[i])];
}

const lossChart = new Chart(byId("loss-chart"), (chart) => {
  const curves = runs.map((run) => thinned([run.firstLoss, ...run.losses]));
  // An earlier run that blew up leaves by the top, or it would flatten the present one.
  const first = runs.map((run) => run.firstLoss).find(Number.isFinite);
  const heights = curves.flatMap(([, ys], i) => ys.filter((loss) => loss <= (i ? ceilingOver(first) : Infinity)));
  const epochs = Math.max(10, ...runs.map((run) => run.losses.length));
  const isVast = heights.some((loss) => loss > 100 * first) && heights.every((loss) => loss > 0);
  const logY = byId("log-scale").checked || isVast;
  const y = extent(logY || !heights.length ? heights : [0, ...heights], 0.04, logY);
  chart.axes({ x: [0, 1.02 * epochs], y, xLabel: "epoch", yLabel: logY ? "log scale" : "", logY, wholeX: true });
  for (let i = runs.length - 1; i >= 0; i--) {
    const [xs, ys] = curves[i], { colour } = runs[i];
    chart.curve(xs, ys, { colour, width: i ? 1.4 : 2.6 });
    if (xs.length) chart.point(xs.at(-1), ys.at(-1), { colour, radius: i ? 2.5 : 4 });
  }
});

model.onChange(() => {
  byId("runs").replaceChildren(...runs.map((run) => swatch("li", run.colour, runName(run))));
  enable(byId("forget"), runs.length > 1);
  lossChart.draw();
});
byId("log-scale").onchange = model.changed;
byId("forget").onclick = () => {
  runs.splice(1);
  model.changed();
};
