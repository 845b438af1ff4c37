// The buttons and settings, and the loop that trains between frames.

import { number } from "../../../autograd_core/show/pages/web/numbers.js";
import { byId, data, enable, offerFullScreen } from "../../../autograd_core/show/pages/web/page.js";
import { Run } from "./descent.js";
import { beginRun } from "./losses.js";
import { model } from "./model.js";

function startControls() {
  const SLICE = 6; // milliseconds of training in a frame, after which clicks get their turn
  const REDRAW = 50; // milliseconds between pictures, which cost more than the training does
  const hint = (data.X[0].length > 2 ? "" : "Click a point to follow its row. ") +
    "A new setting starts a new run from the same weights, and keeps the old curve.";
  const nRows = model.X.length;
  const [method, batchSize, lr, shuffle] = ["method", "batch-size", "lr", "shuffle"].map(byId);
  let run;
  let isPlaying = false;
  let goal = 0; // the count of updates that "One update" and "One epoch" have asked for
  let allowance = 0; // samples that the speed setting lets play take now
  let lastFrame = null; // null while no frame is awaited
  let drawn = { updates: 0, at: 0 };
  let complaint = "";

  const updatesInEpoch = () => Math.ceil(nRows / run.size);
  const hasWork = () => !run.failure && (isPlaying || run.updates < goal);

  function train(now) {
    const seconds = Math.min(0.25, Math.max(1, now - lastFrame) / 1000);
    const perSecond = Number(byId("speed").value) * nRows, end = performance.now() + SLICE;
    allowance = isPlaying ? Math.min(allowance + seconds * perSecond, 1 + perSecond / 4) : 0;
    for (let count = 1; hasWork() && (run.updates < goal || allowance >= 1); count++) {
      if (run.updates >= goal) allowance--;
      run.takeSample();
      if (count % 16 === 0 && performance.now() > end) break;
    }
    if (run.failure) isPlaying = false;
    if (!hasWork() || (run.updates !== drawn.updates && now - drawn.at > REDRAW)) {
      drawn = { updates: run.updates, at: now };
      model.changed();
    }
    lastFrame = hasWork() ? now : null;
    if (hasWork()) requestAnimationFrame(train);
  }

  function wake() {
    model.changed();
    if (lastFrame !== null) return;
    lastFrame = performance.now();
    requestAnimationFrame(train);
  }

  function restart(weights, settings) {
    const isEdited = weights.some((weight, i) => weight !== data.weights[i]);
    model.weights.set(weights);
    beginRun((run = Object.assign(new Run(settings), { isEdited })));
    goal = allowance = 0;
    complaint = "";
    for (const field of [lr, batchSize]) field.removeAttribute("aria-invalid");
    [method.value, lr.value, shuffle.checked] = [settings.method, settings.lr, settings.shuffle];
    batchSize.value = run.size;
    batchSize.disabled = settings.method !== "minibatch";
    wake();
  }

  function changeSettings() {
    const size = batchSize.disabled ? run.settings.batchSize : batchSize.valueAsNumber;
    const isBadRate = !(lr.valueAsNumber > 0), isBadSize = !(Number.isInteger(size) && size > 0);
    lr.setAttribute("aria-invalid", isBadRate);
    batchSize.setAttribute("aria-invalid", isBadSize);
    if (isBadRate || isBadSize) {
      const rule = isBadRate ? "learning rate must be a number above 0" : "batch size must be a whole number from 1 up";
      complaint = `The ${rule}. Until it is, the run keeps its settings.`;
      model.changed();
      return;
    }
    const settings = { method: method.value, lr: lr.valueAsNumber, shuffle: shuffle.checked };
    restart(run.start, { ...settings, batchSize: Math.min(size, nRows) });
  }

  function warning() {
    const { failure, losses, updates, settings } = run;
    const remedy = `Choose a learning rate below ${settings.lr}, or press Reset.`;
    const cause = "each step overshot the valley and landed higher, where the slope is steeper still";
    if (!failure) {
      const isClimbing = losses.at(-1) > 100 * Math.abs(losses[0]) && losses.at(-1) > losses.at(-2);
      return isClimbing ? `The loss is climbing: ${cause}. ${remedy}` : "";
    }
    const start = `Training diverged in epoch ${losses.length + 1}`;
    if (failure.row === undefined || (updates && !(Math.abs(run.batchLoss) < 1e30))) {
      return `${start}: ${cause}, until the numbers overflowed. These are the last finite weights. ${remedy}`;
    }
    return `${start}: the loss or gradient of row ${failure.row} is not finite. The usual causes are an ` +
      "overflow, the root of a negative number, and the logarithm of an output that is not strictly " +
      "between 0 and 1, which a loss on logits avoids. " +
      (updates ? remedy : "No step was taken, so the fault is in the starting weights or the loss.");
  }

  function showProgress() {
    const done = run.updates % updatesInEpoch(), alarm = complaint || warning();
    const loss = done ? `Last batch's loss ${number(run.batchLoss)}` : `Last epoch's loss ${number(run.losses.at(-1) ?? NaN)}`;
    const count = `Epochs ${run.losses.length} · updates ${run.updates} (${updatesInEpoch()} per epoch)`;
    byId("counts").textContent = count;
    byId("latest-loss").textContent = run.updates ? loss : "Press Play to train";
    byId("play").textContent = isPlaying ? "Pause" : "Play";
    for (const id of ["play", "one-update", "one-epoch"]) enable(byId(id), !run.failure);
    const notice = byId("notice"), words = alarm || hint;
    if (notice.textContent !== words) notice.textContent = words; // or a screen reader repeats it
    notice.classList.toggle("alarm", Boolean(alarm));
  }

  /** Pause at the next multiple of `count` updates. */
  function advance(count) {
    goal = (Math.floor(Math.max(goal, run.updates) / count) + 1) * count;
    isPlaying = false;
    wake();
  }

  byId("play").onclick = () => {
    isPlaying = !isPlaying && !run.failure;
    goal = 0;
    wake();
  };
  byId("one-update").onclick = () => advance(1);
  byId("one-epoch").onclick = () => advance(updatesInEpoch());
  byId("reset").onclick = () => {
    isPlaying = false;
    restart(data.weights, run.settings);
  };
  for (const field of [method, batchSize, lr, shuffle]) field.onchange = changeSettings;
  offerFullScreen(byId("full-screen"));

  model.onEdit(() => {
    if (!run.updates) run.start = model.weights.slice();
    Object.assign(run, { isEdited: true, failure: null }).restartBatch();
    goal = 0;
  });
  model.onChange(showProgress);
  restart(data.weights, { ...data.settings, shuffle: true });
}

startControls();
