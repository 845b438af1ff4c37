// A unit's tile: its activation over the input plane, along the one input, or for one sample.

import { extent } from "../../../autograd_core/show/pages/web/chart.js";
import { model } from "./model.js";
import { largestFinite, networkColumns, networkView } from "./network-view.js";

const TILE_SIDE = 24; // cells
const tileInputs = networkColumns[0].length;
const tileRanges = [0, 1].map((i) => extent(model.X.map((x) => x[i]), 0.1));
const [tileXs, tileYs] = tileRanges.map(([low, high]) =>
  Array.from({ length: TILE_SIDE }, (_, k) => low + ((k + 0.5) / TILE_SIDE) * (high - low)));
const tilePoints =
  tileInputs === 1 ? tileXs.map((x) => [x])
  : tileInputs === 2 ? tileYs.flatMap((y) => tileXs.map((x) => [x, y]))
  : [];

export const tileMeaning =
  ["along the input", "over the input plane"][tileInputs - 1] ?? "for this sample";

/** A function that paints a unit in a square of `chart`, with the weights as they now are. */
export function tilePainter(chart) {
  const passes = tilePoints.map((x) => model.probe(x));
  return (unit, left, top, side) => {
    const { pen } = chart, x = model.X[model.chosen], out = networkView.out(unit);
    const outs = tilePoints.map((point, k) => (unit.c ? passes[k][unit.node + 1] : point[unit.i]));
    const fill = (grid, across, limit) =>
      chart.heatMap(grid, across, (value) => chart.signed(value, Math.max(1, limit), 0.9));
    const dot = { colour: "highlight", rim: "ink", rimWidth: 0.8, radius: side < 50 ? 2.5 : 3.5 };
    pen.save();
    pen.fillStyle = chart.css("paper");
    pen.fillRect(left, top, side, side);
    chart.box = { left, top, right: left + side, bottom: top + side };
    const y = tileInputs === 1 ? extent([0, ...outs], 0.15) : tileRanges[1];
    chart.axes({ x: tileRanges[0], y, bare: true });
    if (tileInputs === 1) {
      if (!outs.every(Number.isFinite)) fill(outs.map((h) => 0 * h), TILE_SIDE, 1); // 0 or nan
      chart.curve(tileRanges[0], [0, 0], { colour: "rule", width: 1 });
      chart.curve(tileXs, outs, { width: 1.5 });
      chart.point(x[0], out, dot);
    } else if (tileInputs === 2) {
      fill(outs, TILE_SIDE, largestFinite(outs));
      chart.point(x[0], x[1], dot);
    } else {
      fill([out], 1, largestFinite(networkColumns[unit.c].map((u) => networkView.out(u))));
    }
    pen.restore();
  };
}
