// The data with the model's answers: a map for two inputs, and a curve for one.

import { Chart, extent } from "../../../autograd_core/show/pages/web/chart.js";
import { numberField, wholeNumber } from "../../../autograd_core/show/pages/web/fields.js";
import { number } from "../../../autograd_core/show/pages/web/numbers.js";
import { byId, clamp, data, element } from "../../../autograd_core/show/pages/web/page.js";
import { model } from "./model.js";

const MORE_COLOURS = ["#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c6d46", "#888888", "#9ab519", "#d1254b"];
const COLOURS = ["positive", "negative", ...MORE_COLOURS];
export const nthColour = (i) => COLOURS[i % COLOURS.length];

/** An entry of a legend. */
export function swatch(tag, colour, words) {
  const mark = element("i");
  mark.style.background = colour.startsWith("#") ? colour : `var(--${colour})`;
  return element(tag, mark, words);
}

function showFitted() {
  const { X, y } = model, { reading, nOutputs } = data, nInputs = X[0].length;
  const canvas = byId("fitted-chart");
  const showRow = numberField(byId("row"), "The row", wholeNumber(0, X.length - 1), () => model.chosen, model.choose);
  const inputName = (i) => data.columns[i] ?? (nInputs > 1 ? `x${"₁₂"[i]}` : "x");
  const ranges = X[0].slice(0, 2).map((_, i) => extent(X.map((x) => x[i]), 0.1));
  const along = ([low, high], share) => low + share * (high - low);
  // With one output, the higher label is blue, as a positive number is everywhere.
  const classColour = (k) => nthColour(nOutputs === 1 ? 1 - k : k);
  const [lowest, highest] = extent(y.map((target) => target[0]), 0);
  const scaled = (value) => (2 * value - lowest - highest) / (highest - lowest);
  const radius = clamp(30 / X.length ** 0.36, 1.8, 6.5);
  let cells = 64; // along a side of the map

  function probabilities(outputs) {
    if (!reading?.isLogit) return outputs;
    const logits = nOutputs === 1 ? [outputs[0], 0] : [...outputs], top = Math.max(...logits);
    const shares = logits.map((z) => Math.exp(z - top)), sum = shares.reduce((a, b) => a + b);
    return shares.slice(0, nOutputs).map((share) => share / sum);
  }

  /** How far each class is ahead of its best rival. From 1 on, the model is sure. */
  function leadsOf(outputs) {
    if (nOutputs === 1) {
      const { cut, levels, isLogit } = reading, above = outputs[0] - cut;
      const lead = isLogit ? Math.tanh(above / 2) : (2 * above) / (levels[1] - levels[0]);
      return [-lead, lead];
    }
    const scores = [...probabilities(outputs)], [best, second] = scores.toSorted((a, b) => b - a);
    return scores.map((score) => score - (score === best ? second : best));
  }

  function paintMap(chart) {
    chart.axes({ x: ranges[0], y: ranges[1], xLabel: inputName(0), yLabel: inputName(1) });
    const began = performance.now();
    const answers = Array.from({ length: cells * cells }, (_, i) => {
      const shares = [i % cells, Math.floor(i / cells)].map((k) => (k + 0.5) / cells);
      return model.predict(shares.map((share, axis) => along(ranges[axis], share)));
    });
    const isSlow = performance.now() - began > 25;
    if (reading) {
      const leads = answers.map(leadsOf);
      chart.heatMap(leads, cells, (lead, i) => {
        const best = Math.max(...lead);
        if (!answers[i].every(Number.isFinite)) return chart.signed(NaN, 1, 0.4);
        return [...chart.rgb(classColour(lead.indexOf(best))), 115 * Math.min(1, best)];
      });
      paintRows(chart);
      for (let k = reading.names.length === 2 ? 1 : 0; k < reading.names.length; k++) {
        chart.contours(leads.map((lead) => lead[k]), cells, [0], { colour: "ink", width: 1.3 });
      }
    } else {
      chart.heatMap(answers, cells, (outputs) => chart.signed(scaled(outputs[0]), 1, 0.75));
      paintRows(chart);
    }
    cells = clamp(cells + (isSlow ? -8 : 8), 24, 64); // a large model gets a coarser map
  }

  function paintCurves(chart) {
    const heights = reading && nOutputs > 1 && y[0].length === 1 ? [0, 1] : y.flat();
    const yLabel = reading?.isLogit ? "probability" : data.yColumns.length === 1 ? data.yColumns[0] : "y";
    chart.axes({ x: ranges[0], y: extent(heights, 0.2), xLabel: inputName(0), yLabel });
    paintRows(chart);
    const xs = Array.from({ length: 241 }, (_, i) => along(ranges[0], i / 240));
    const answers = xs.map((x) => probabilities(model.predict([x])));
    for (let k = 0; k < nOutputs; k++) {
      const colour = nOutputs > 1 ? nthColour(k) : "ink";
      const ys = answers.map((outputs) => outputs[k]);
      chart.curve(xs, ys, { colour: "paper", width: 5 }); // so that it stands out from the points
      chart.curve(xs, ys, { colour, width: 2.5 });
    }
  }

  /** Where a row is drawn, as [x, y, colour]: once, or once for each of its targets. */
  function marksOf(row, chart) {
    if (reading) {
      const height = nInputs === 2 ? X[row][1] : y[row].length < nOutputs ? 1 : Math.max(...y[row]);
      return [[X[row][0], height, classColour(reading.labels[row])]];
    }
    if (nInputs === 1) return y[row].map((target, k) => [X[row][0], target, nthColour(k)]);
    const [red, green, blue, alpha] = chart.signed(scaled(y[row][0]), 1, 0.75);
    const mix = (part, i) => Math.round(along([chart.rgb("paper")[i], part], Math.round(alpha / 8) / 32));
    return [[...X[row], `rgb(${[red, green, blue].map(mix).join(" ")})`]];
  }

  function paintRows(chart) {
    const rim = nInputs === 2 && !reading ? "quiet" : "paper";
    for (const row of X.keys()) {
      for (const [across, up, colour] of marksOf(row, chart)) {
        chart.point(across, up, { colour, radius, rim, rimWidth: 0.8 });
      }
    }
  }

  const plot = new Chart(canvas, (chart) => {
    (nInputs === 2 ? paintMap : paintCurves)(chart);
    for (const [across, up, colour] of marksOf(model.chosen, chart)) {
      chart.point(across, up, { colour: "highlight", radius: radius + 6, rim: "ink" });
      chart.point(across, up, { colour, radius: radius + 1 });
    }
  });

  function keyEntries() {
    if (nInputs > 2) return [];
    if (reading) {
      const classes = reading.names.map((name, k) => swatch("span", classColour(k), name));
      const hasLine = nInputs === 2 && nOutputs === 1;
      return [...classes, hasLine ? `line: output = ${number(reading.cut)}` : ""];
    }
    const name = (k) => data.yColumns[k] ?? (y[0].length > 1 ? `y[${k}]` : "y");
    if (nInputs === 1) return y[0].map((_, k) => swatch("span", nthColour(k), name(k)));
    const ends = [["negative", lowest], ["positive", highest]];
    return ends.map(([colour, end]) => swatch("span", colour, `${name(0)} = ${number(end, 2)}`));
  }

  function draw() {
    const row = model.chosen, outputs = [...model.predict(X[row])];
    const list = (xs) => xs.slice(0, 4).map((x) => number(x, 3)).join(", ") + (xs.length > 4 ? ", …" : "");
    const loss = number(model.learn(row)[0], 3);
    byId("sample-summary").textContent = `target ${list(y[row])} · output ${list(outputs)} · loss ${loss}`;
    showRow();
    plot.draw();
  }

  canvas.onclick = (event) => {
    const [left, top] = plot.toPixel(...plot.pointAt(event));
    const distances = X.map((_, row) => {
      const pixels = marksOf(row, plot).map(([across, up]) => plot.toPixel(across, up));
      return Math.min(...pixels.map(([a, b]) => Math.hypot(a - left, b - top)));
    });
    model.choose(distances.indexOf(Math.min(...distances)));
  };
  canvas.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    model.choose((model.chosen + step + X.length) % X.length);
  };

  canvas.hidden = nInputs > 2;
  const titles = ["Fitted curve", reading ? "Decision boundary" : "Fitted surface"];
  byId("fitted-title").textContent = titles[nInputs - 1] ?? `Samples (${nInputs} inputs are too many to draw)`;
  byId("fitted-key").append(...keyEntries());
  model.onChange(draw);
}

showFitted();
