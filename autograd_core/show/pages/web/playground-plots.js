// The plots of `playground`: the function along one input, its contours, and the loss curve.

import { Chart, extent } from "./chart.js";
import { byId } from "./page.js";
import { shown, signOf } from "./playground-graph.js";
import { evaluate, inputs, outputName, spread, state } from "./playground-state.js";

const SAMPLES = 300, CELLS = 90, LEVELS = 11;
const HERE = { colour: "highlight", rim: "ink", radius: 5 };

const ascending = (numbers) => numbers.filter(Number.isFinite).sort((a, b) => a - b);
const untraced = (chart) => [...chart.rgb("faint"), 70];
const UNTRACED_KEY = { label: "grey: not traced", colour: "faint" };

/** The heights to show. A pole would flatten all the rest, so it runs off the plot. */
function heightsFor(ys, here) {
  const sorted = ascending(ys), trim = Math.floor(0.04 * sorted.length);
  const most = sorted.slice(trim, sorted.length - trim);
  const hasPole = sorted.at(-1) - sorted[0] > 4 * (most.at(-1) - most[0]) && most.at(-1) > most[0];
  return extent([...(hasPole ? most : sorted), here], 0.1);
}

function paintAlong(chart) {
  const { here, along } = state, reach = state.reach[along], at = here.x[along];
  const xs = spread(reach, SAMPLES), points = xs.map((x) => evaluate(here.x.with(along, x)));
  const ys = points.map(({ loss }) => loss), slope = here.gradient[along];
  const labels = { xLabel: inputs[along].name, yLabel: outputName };
  chart.axes({ x: [-reach, reach], y: heightsFor(ys, here.loss), ...labels });
  chart.heatMap(points, SAMPLES, ({ guard }) => (guard ? untraced(chart) : [0, 0, 0, 0]));
  chart.curve(xs, ys);
  const ends = [-reach, reach], tangent = ends.map((x) => here.loss + slope * (x - at));
  chart.curve(ends, tangent, { colour: signOf(slope), dash: [6, 4] });
  chart.point(at, here.loss, HERE);
  if (points.some(({ guard }) => guard)) chart.legend([UNTRACED_KEY]);
}

let terrain = {}; // kept until the map's edges move

function survey(reach) {
  const [xs, ys] = reach.map((half) => spread(half, CELLS));
  const points = ys.flatMap((y) => xs.map((x) => evaluate([x, y])));
  const heights = points.map(({ loss }) => loss), sorted = ascending(heights);
  // Levels by rank, closer together low down, show a narrow valley as well as a bowl.
  const level = (_, i) => sorted[Math.floor(sorted.length * ((i + 1) / (LEVELS + 1)) ** 2)];
  const levels = [...new Set(Array.from({ length: LEVELS }, level))];
  return { key: String(reach), heights, levels, isUntraced: points.map(({ guard }) => !!guard) };
}

function paintMap(chart) {
  const { mapReach, path, here } = state;
  if (terrain.key !== String(mapReach)) terrain = survey(mapReach);
  const { heights, levels, isUntraced } = terrain, [x, y] = mapReach.map((half) => [-half, half]);
  chart.axes({ x, y, xLabel: inputs[0].name, yLabel: inputs[1].name });
  chart.heatMap(heights, CELLS, (height, i) => {
    if (isUntraced[i]) return untraced(chart);
    if (!Number.isFinite(height)) return chart.signed(height, 1, 0.2);
    return [...chart.rgb("seagreen"), 11 * levels.filter((level) => height <= level).length];
  });
  chart.contours(heights, CELLS, levels, { alpha: 0.5, width: 0.8 });
  chart.curve(...[0, 1].map((i) => path.map((point) => point.x[i])), { width: 1.6 });
  for (const point of path.slice(0, 60)) chart.point(...point.x, { radius: 2.2, rimWidth: 0.3 });
  chart.point(...here.x, HERE);
  if (isUntraced.includes(true)) chart.legend([UNTRACED_KEY]);
}

function paintLoss(chart) {
  const losses = state.path.map(({ loss }) => loss), sorted = ascending(losses), last = losses.length - 1;
  const logY = sorted[0] > 0 && sorted.at(-1) > 100 * sorted[0], steps = Math.max(10, last);
  const labels = { xLabel: "step", yLabel: logY ? "loss (log scale)" : "loss" };
  const x = [-0.03 * steps, 1.03 * steps];
  chart.axes({ x, y: extent(losses, 0.08, logY), logY, wholeX: true, ...labels });
  chart.curve(null, losses);
  if (last < 40) losses.forEach((loss, i) => chart.point(i, loss, { radius: 2.8 }));
  chart.point(last, losses[last], HERE);
}

/** Returns a function that redraws the plots. A press on the contours calls `moveTo(x)`. */
export function startPlots(moveTo) {
  byId("contours").hidden = inputs.length !== 2;
  const map = new Chart(byId("map"), paintMap);
  const charts = [new Chart(byId("along"), paintAlong), new Chart(byId("loss"), paintLoss), map];
  map.canvas.onclick = (event) => moveTo(map.pointAt(event).map((x) => Number(x.toPrecision(3))));
  return () => {
    const { along, here } = state;
    const slope = shown(here.gradient[along]);
    byId("along-title").textContent = `Tangent's slope: ${slope}`;
    for (const chart of charts) chart.draw();
  };
}
