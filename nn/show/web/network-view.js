// What the network panel is looking at. Column 0 holds the inputs, and the others hold neurons.

import { number } from "../../../autograd_core/show/pages/web/numbers.js";
import { clamp, data } from "../../../autograd_core/show/pages/web/page.js";
import { model } from "./model.js";

export const networkColumns = data.network.columns;

// A pass gives each neuron's sum at `node`, and its activation just after.
networkColumns.forEach((units, c) => units.forEach((unit, i) => Object.assign(unit, { c, i })));
networkColumns.slice(1).flat().forEach((unit, k) => (unit.node = 2 * k));

const windowOf = (list, first, count) =>
  list.slice(clamp(first, 0, Math.max(0, list.length - count))).slice(0, count);

export const networkView = {
  showsGradients: false,
  neuron: networkColumns.at(-1)[0],
  weight: 0, // among that neuron's. The last is its bias.
  pass: null, // the chosen sample's backpropagation
  mostColumns: 4,
  mostRows: 8,
  firstColumn: networkColumns.length,
  firstRows: networkColumns.map(() => 0),

  columns() {
    return windowOf([...networkColumns.keys()], this.firstColumn, this.mostColumns);
  },
  units(c) {
    return windowOf(networkColumns[c], this.firstRows[c], this.mostRows);
  },
  /** Show a column's next units, or its first again. */
  turn(c) {
    this.firstRows[c] = (this.units(c).at(-1).i + 1) % networkColumns[c].length;
  },
  choose(neuron, weight = this.units(neuron.c - 1)[0].i) {
    Object.assign(this, { neuron, weight });
    if (!this.units(neuron.c).includes(neuron)) this.firstRows[neuron.c] = neuron.i;
    const shown = this.columns();
    if (neuron.c <= shown[0] || neuron.c > shown.at(-1)) this.firstColumn = neuron.c - 1;
  },

  sum({ node }) {
    return this.pass.values[node];
  },
  out({ c, i, node }) {
    return c ? this.pass.values[node + 1] : model.X[model.chosen][i];
  },
  arriving({ node }) {
    return this.pass.gradients[node + 1];
  },
  error({ node }) {
    return this.pass.gradients[node];
  },
};

export const signName = (x) =>
  !Number.isFinite(x) ? "spoiled" : x > 0 ? "positive" : x < 0 ? "negative" : "quiet";

export const largestFinite = (numbers) =>
  numbers.reduce((most, x) => (Number.isFinite(x) ? Math.max(most, Math.abs(x)) : most), 0);

/** Fewer digits if the exponent would pass `room` characters, since a clipped one misleads. */
export const numberWithin = (x, room, digits = 4) => {
  const text = number(x, digits), isLong = text.includes("e") && text.length > room;
  return isLong ? number(x, digits / 2) : text;
};

/** Write a number in an element, in its sign's colour if it `isSigned`. */
export function showNumber(cell, text, x, isSigned = false) {
  if (cell.textContent !== text) cell.textContent = text;
  cell.style.color = isSigned || !Number.isFinite(x) ? `var(--${signName(x)})` : "";
}
