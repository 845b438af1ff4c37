// The number field and the slider of every page.

import { number } from "./numbers.js";
import { clamp, element } from "./page.js";

const DECIMAL = /^[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$/i;
const THOUSANDS = /^[-+]?[1-9]\d{0,2},\d{3}$/; // 1,000 is one to some people, and a thousand to others

/** The number in text such as "−1", "0,5", "1e-4" or "1/3". Otherwise NaN. */
function readNumber(text) {
  const parts = text.normalize("NFKC").replace(/[−–]/g, "-").split("/").map((part) => part.trim());
  if (parts.length > 2 || parts.some((part) => !DECIMAL.test(part) || THOUSANDS.test(part))) return NaN;
  const [top, bottom = 1] = parts.map((part) => Number(part.replace(",", ".")));
  return top / bottom;
}

// A kind of number: what it `accepts`, the same in `words`, and where ↑ (1) and ↓ (−1) take it.
export const anyNumber = (step = () => 0.1) => ({
  words: "a number such as -0.5",
  accepts: () => true,
  nudge: (x, way) => Number(((Number.isFinite(x) ? x : 0) + way * step()).toPrecision(12)),
  write: number,
});

export const wholeNumber = (low, high = Infinity) => ({
  words: `a whole number from ${low} ${high < Infinity ? `to ${high}` : "up"}`,
  accepts: (x) => Number.isInteger(x) && low <= x && x <= high,
  nudge: (x, way) => clamp(x + way, low, high),
  write: String,
});

export const learningRate = {
  words: "a number above 0",
  accepts: (x) => x > 0,
  nudge(x, way) {
    const power = Math.floor(Math.log10(x));
    const rates = [0.5, 1, 2, 5, 10, 20].map((multiple) => Number(`${multiple}e${power}`));
    return way > 0 ? rates.find((rate) => rate > x) : rates.findLast((rate) => rate < x);
  },
  write: (x) => String(Number(x.toPrecision(6))),
};

const complaint = Object.assign(element("p"), { id: "complaint", role: "alert" });
for (const type of ["pointerdown", "keydown"]) {
  document.addEventListener(type, () => complaint.remove(), true);
}

function complain(input, words) {
  const { left, bottom } = input.getBoundingClientRect();
  complaint.textContent = words;
  document.body.append(complaint);
  const { clientWidth, clientHeight } = document.documentElement;
  complaint.style.left = `${window.scrollX + Math.min(left, clientWidth - complaint.offsetWidth)}px`;
  complaint.style.top = `${window.scrollY + Math.min(bottom, clientHeight - complaint.offsetHeight)}px`;
}

let leaveField = null; // enters the text of the field that is in use, if one is
// A finger on a slider or a button may leave the focus in the field.
for (const type of ["click", "input"]) {
  document.addEventListener(type, ({ target }) => target.matches(".number") || leaveField?.(), true);
}
window.addEventListener("pagehide", () => leaveField?.(), true);

/**
 * Make `input` a field for the number that `get()` gives. Returns a function that shows it anew.
 * `set(x)` is called once a new number is entered: on the way to 1e-4, nobody means 1.
 */
export function numberField(input, name, kind, get, set) {
  let isTyped = false;
  Object.assign(input, { className: "number", ariaLabel: name, autocomplete: "off", spellcheck: false });

  function show() {
    const text = kind.write(get());
    if (leaveField === enter || input.value === text) return;
    input.value = text;
    if (document.activeElement === input) input.select(); // so that typing replaces it
  }

  const isGood = (x) => Number.isFinite(x) && kind.accepts(x);
  const offer = (x) => isGood(x) && x !== get() && set(x);

  function enter() {
    const text = input.value, x = readNumber(text), wasTyped = isTyped;
    [isTyped, leaveField] = [false, null];
    if (wasTyped) offer(x);
    show();
    if (wasTyped && !isGood(x)) complain(input, `${name} needs ${kind.words}, not “${text}”.`);
  }

  input.onfocus = input.onpointerdown = () => {
    if (leaveField !== enter) leaveField?.();
    leaveField = enter;
  };
  input.oninput = () => ([isTyped, leaveField] = [true, enter]);
  input.onblur = () => leaveField === enter && enter();
  input.onkeydown = (event) => {
    const way = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    leaveField = enter;
    if (event.key === "Escape") isTyped = false;
    else if (event.key !== "Enter" && !way) return;
    event.preventDefault();
    enter();
    if (way) offer(kind.nudge(get(), way));
    show();
  };
  return show;
}

/** Make `input` a slider that calls `set(x)`. Returns `show(x, reach)`, for a range of ±`reach`. */
export function numberSlider(input, set) {
  const NOTCHES = 200; // on each side of 0
  let isPressed = false, own = NaN;
  Object.assign(input, { type: "range", autocomplete: "off" });
  input.oninput = () => set((own = input.valueAsNumber));
  input.onpointerdown = () => (isPressed = true);
  for (const type of ["pointerup", "pointercancel"]) {
    window.addEventListener(type, () => (isPressed = false));
  }
  return (x, reach) => {
    // A range that followed the slider's own numbers would run away under the finger.
    if (isPressed || x === own) return;
    own = NaN;
    Object.assign(input, { min: -reach, max: reach, step: reach / NOTCHES, value: x });
  };
}
