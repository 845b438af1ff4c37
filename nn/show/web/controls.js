// The buttons and settings, and the loop that trains between frames.

import { lowerThe, safeRate } from "../../../autograd_core/show/pages/web/divergence.js";
import { learningRate, numberField, wholeNumber } from "../../../autograd_core/show/pages/web/fields.js";
import { number } from "../../../autograd_core/show/pages/web/numbers.js";
import { byId, data, enable, offerFullScreen } from "../../../autograd_core/show/pages/web/page.js";
import { Run, trains } from "./descent.js";
import { beginRun } from "./losses.js";
import { model } from "./model.js";

function startControls() {
  const SLICE = 6; // milliseconds of training in a frame, after which clicks get their turn
  const REDRAW = 50; // milliseconds between pictures, which cost more than the training does
  const hint = (data.X[0].length > 2 ? "" : "Click a point to follow its row. ") +
    "A new setting starts a new run from the same weights, and keeps the old curve.";
  const nRows = model.X.length;
  const [method, batchSize, shuffle, speed] = ["method", "batch-size", "shuffle", "speed"].map(byId);
  let run;
  let isPlaying = false;
  let goal = 0; // the count of updates that "One update" and "One epoch" have asked for
  let allowance = 0; // samples that the speed setting lets play take now
  let lastFrame = null; // null while no frame is awaited
  let drawn = { updates: 0, at: 0 };
  let news = ""; // of a rate that Reset changed

  const fields = [
    numberField(byId("lr"), "The learning rate", learningRate, () => run.settings.lr, (lr) => change({ lr })),
    numberField(batchSize, "The batch size", wholeNumber(1), () => run.size, (size) =>
      change({ batchSize: Math.min(size, nRows) })),
  ];

  const updatesInEpoch = () => Math.ceil(nRows / run.size);
  const hasWork = () => !run.failure && (isPlaying || run.updates < goal);

  function train(now) {
    const seconds = Math.min(0.25, Math.max(1, now - lastFrame) / 1000);
    const perSecond = Number(speed.value) * nRows, end = performance.now() + SLICE;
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
    news = "";
    wake();
  }

  /** A change that descent would not notice, such as shuffling one whole batch, keeps the run. */
  function change(changes) {
    const old = run.settings, settings = { ...old, ...changes }, { size } = new Run(settings);
    const isSame = size === run.size && settings.lr === old.lr && (settings.shuffle === old.shuffle || size === nRows);
    if (isSame) run.settings = settings;
    else restart(run.start, settings);
    showSettings();
  }

  function showSettings() {
    [method.value, shuffle.checked] = [run.settings.method, run.settings.shuffle];
    batchSize.disabled = method.value !== "minibatch";
    for (const show of fields) show();
    model.changed();
  }

  function reset() {
    const { settings } = run, works = (lr) => trains(data.weights, { ...settings, lr });
    const lower = ["rate", "row"].includes(run.fault) && safeRate(Math.min(0.1, 0.99 * settings.lr), works);
    isPlaying = false;
    restart(data.weights, { ...settings, lr: lower || settings.lr });
    if (lower) news = `Reset lowered the learning rate from ${settings.lr} to ${lower}. Press Play.`;
    showSettings();
  }

  function warning() {
    const { failure, fault, losses, settings } = run, remedy = lowerThe(settings.lr);
    const stop = `Training diverged in epoch ${losses.length + 1}`;
    const cause = "learning rate is too high, so steps overshot the valley";
    if (!fault) return "";
    if (!failure) return `The ${cause}, and the loss rose above where it started. ${remedy}`;
    if (fault === "rate") return `${stop}: the ${cause}. These are the last finite weights. ${remedy}`;
    if (fault === "bottomless") return `${stop}: the loss fell until it overflowed, and may have no lowest point.`;
    return `${stop}: the loss or gradient of ${failure.row === undefined ? "a batch" : `row ${failure.row}`} ` +
      "is not finite. The usual causes are an overflow, the root of a negative number, and the logarithm " +
      "of an output that is not strictly between 0 and 1, which a loss on logits avoids. " +
      (fault === "start" ? `The fault is in the ${run.isEdited ? "edited" : "starting"} weights or the loss, and not in the rate.`
        : `The rate may be too high. ${remedy}`);
  }

  function showProgress() {
    const done = run.updates % updatesInEpoch(), alarm = warning();
    const loss = done ? `Last batch's loss ${number(run.batchLoss)}` : `Last epoch's loss ${number(run.losses.at(-1) ?? NaN)}`;
    const count = `Epochs ${run.losses.length} · updates ${run.updates} (${updatesInEpoch()} per epoch)`;
    byId("counts").textContent = count;
    byId("latest-loss").textContent = run.updates ? loss : "Press Play to train";
    byId("play").textContent = isPlaying ? "Pause" : "Play";
    for (const id of ["play", "one-update", "one-epoch"]) enable(byId(id), !run.failure);
    const notice = byId("notice"), words = alarm || (!run.updates && news) || hint;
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
  byId("reset").onclick = reset;
  method.onchange = () => change({ method: method.value });
  shuffle.onchange = () => change({ shuffle: shuffle.checked });
  offerFullScreen(byId("full-screen"));

  model.onEdit(() => {
    run.noteEdit();
    goal = 0;
  });
  model.onChange(showProgress);
  restart(data.weights, { ...data.settings, shuffle: true });
  showSettings();
  // About 100 updates a second, or a few rows would hardly move.
  speed.value = [10, 30, 100].find((epochs) => epochs * updatesInEpoch() >= 90);
}

startControls();
