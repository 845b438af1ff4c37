// Gradient descent as `fit` does it, one sample at a time, so that it can stop at any moment.

import { verdict } from "../../../autograd_core/show/pages/web/divergence.js";
import { model } from "./model.js";

const REMEMBERED = 10; // epochs. A loss that leaps about dips below its start now and then.

/** Training from the model's present weights, with one choice of settings. */
export class Run {
  losses = []; // for each epoch, the mean of its samples' losses as they were met
  firstLoss = NaN; // the mean at the starting weights
  updates = 0;
  batchLoss = NaN; // the mean for the latest update
  failure = null; // once it has diverged: the row whose loss or gradient was not finite, if any
  isEdited = false;
  order = Int32Array.from(model.X.keys());
  seen = 0; // samples of this epoch that are behind an update
  #pending = 0; // and those whose gradients are in `#sums`, waiting for theirs
  #sums = new Float64Array(1 + model.weights.length); // the loss, and then the gradients
  #epochLoss = 0;
  #baseline = null; // the weights that descent began from, their mean loss, and each row's
  #rises = [0]; // of the mean loss over the baseline's: so far in this epoch, and in those before it
  #seed = 1; // every run meets the same orders, so that only its settings set it apart

  constructor(settings) {
    const { method, batchSize } = (this.settings = settings);
    this.size = { batch: model.X.length, stochastic: 1, minibatch: batchSize }[method];
    this.start = model.weights.slice();
    this.#shuffle();
  }

  #shuffle() {
    const { order } = this;
    if (!this.settings.shuffle || this.size >= order.length) return;
    for (let i = order.length - 1; i > 0; i--) {
      this.#seed = (this.#seed * 48271) % 2147483647; // Park and Miller's generator
      const j = this.#seed % (i + 1);
      [order[i], order[j]] = [order[j], order[i]];
    }
  }

  #restartBatch() {
    this.#sums.fill(0);
    this.#pending = 0;
  }

  /** Go on from weights that were set by hand. What that did to the loss is not the rate's fault. */
  noteEdit() {
    if (!this.updates) this.start = model.weights.slice();
    [this.isEdited, this.failure, this.#baseline, this.#rises] = [true, null, null, [0]];
    this.#restartBatch();
  }

  #measureBaseline() {
    const rows = model.X.map((_, row) => model.learn(row)[0]);
    const loss = rows.reduce((sum, each) => sum + each / rows.length, 0);
    this.#baseline = { x: model.weights.slice(), loss, rows };
    if (!this.updates) this.firstLoss = loss;
  }

  /** What is wrong: "start", "rate", "row" (a number left a function's range), "bottomless" or null. */
  get fault() {
    const start = this.#baseline, { failure } = this;
    if (!start) return null;
    if (failure && (!Number.isFinite(start.loss) || (failure.row !== undefined && !start.hasStepped))) return "start";
    const judge = (loss) => verdict(start, { x: model.weights, loss });
    if (failure && judge(this.batchLoss) === "bottomless") return "bottomless";
    const hasRisen = ["rose", "diverged"].includes(judge(start.loss + Math.max(...this.#rises)));
    return hasRisen || failure?.isOverflow ? "rate" : failure && "row";
  }

  /** Add the next sample's gradient to its batch, and update if that completes the batch. */
  takeSample() {
    if (!this.#baseline) this.#measureBaseline();
    const sums = this.#sums, row = this.order[this.seen + this.#pending++], out = model.learn(row);
    let zero = 0; // unless a number is not finite
    for (let i = 0; i < sums.length; i++) {
      sums[i] += out[i];
      zero += 0 * out[i];
    }
    if (zero !== 0) {
      this.failure = { row, isOverflow: out[0] === Infinity || model.weights.some((w) => Math.abs(w) > 1e30) };
      return;
    }
    this.#rises[0] += (out[0] - this.#baseline.rows[row]) / this.order.length;
    if (this.#pending === Math.min(this.size, this.order.length - this.seen)) this.#update();
  }

  #update() {
    const sums = this.#sums, count = this.#pending, { weights } = model, { lr } = this.settings;
    let zero = 0 * (this.#epochLoss + sums[0]);
    for (let i = 1; i < sums.length; i++) {
      sums[i] = weights[i - 1] - lr * (sums[i] / count);
      zero += 0 * sums[i];
    }
    if (zero !== 0) {
      this.failure = { isOverflow: true };
      return;
    }
    for (let i = 1; i < sums.length; i++) weights[i - 1] = sums[i];
    this.#epochLoss += sums[0];
    this.batchLoss = sums[0] / count;
    this.updates++;
    this.seen += count;
    this.#baseline.hasStepped = true;
    this.#restartBatch();
    if (this.seen < this.order.length) return;
    this.losses.push(this.#epochLoss / this.seen);
    this.seen = this.#epochLoss = 0;
    this.#rises = [0, ...this.#rises.slice(0, REMEMBERED)];
    this.#shuffle();
  }
}

/** Whether a short run from `weights` is sound. It leaves its weights in the model. */
export function trains(weights, settings) {
  model.weights.set(weights);
  const run = new Run(settings), samples = Math.max(2000, 3 * model.X.length);
  for (let i = 1; i <= samples && !run.failure; i++) {
    run.takeSample();
    if (i % model.X.length === 0 && run.fault) return false;
  }
  return !run.fault;
}
