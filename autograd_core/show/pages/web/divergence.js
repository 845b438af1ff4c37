// The judge of every page's descent. It compares a point { x, loss } with the one at the start.

const RUNAWAY = 1e9; // times the size of the starting loss
const WOBBLE = 0.25; // the share of the starting loss that the noise of small batches may add
const ROUNDING = 1e-9; // a move of this share of the largest weight is no move

/** The highest loss that a sound descent from `loss` would meet. */
export const ceilingOver = (loss) => loss + WOBBLE * Math.abs(loss);

/** "diverged" or "rose" if the rate is too high, "bottomless" if the loss has no floor, or null. */
export function verdict(start, now) {
  const change = now.loss - start.loss, vast = RUNAWAY * Math.max(1, start.size ?? Math.abs(start.loss));
  if (Math.abs(change) > vast) return change > 0 ? "diverged" : "bottomless";
  // A fit that has converged wanders from 1e-32 to 1e-30, and that is no rise.
  const least = ROUNDING * Math.max(...start.x.map(Math.abs));
  const hasMoved = start.x.some((at, i) => Math.abs(now.x[i] - at) > least);
  return hasMoved && now.loss > ceilingOver(start.loss) ? "rose" : null;
}

/** The largest power of ten up to `highest` that is safe, if any is. `works(rate)` tries one. */
export function safeRate(highest, works) {
  const power = Math.floor(Math.log10(highest));
  // Twice the rate must work, since at the very limit descent bounces for ever.
  return Array.from({ length: 30 }, (_, i) => Number(`1e${power - i}`)).find((rate) => rate > 0 && works(2 * rate));
}

export const lowerThe = (rate) => `Choose a learning rate below ${rate}, or press Reset, which looks for one.`;
