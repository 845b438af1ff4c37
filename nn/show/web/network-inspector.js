// The chosen neuron: its forward and backward working, and its weights, which can be edited.

import { factor, number } from "../../../autograd_core/show/pages/web/numbers.js";
import { element } from "../../../autograd_core/show/pages/web/page.js";
import { model } from "./model.js";
import { networkColumns, networkView, numberWithin, showNumber } from "./network-view.js";

const DECIMAL = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

/** `onView` is called when the user chooses another weight. */
export class NeuronInspector {
  #rows = [];
  #rowsKey; #onView;
  #title = element("b");
  #working = ["in", "out", "arriving", "error"].map((name) => {
    const result = Object.assign(element("b"), { id: `net-${name}` });
    return { formula: element("span"), result };
  });
  #body = element("tbody");
  #sliderName = element("span");
  #slider = Object.assign(element("input"), { type: "range", step: 0.01, id: "net-slider" });
  #sliderReading = element("small");
  #message = Object.assign(element("p"), { id: "net-message", role: "status" });
  #leftOut = element("p");

  constructor(onView) {
    this.#onView = onView;
    const headings = ["", "weight", "error × input", "= gradient"].map((text) => element("th", text));
    const table = element("table", element("thead", element("tr", ...headings)), this.#body);
    const working = this.#working.map(({ formula, result }) => element("div", formula, result));
    this.root = element("div", element("label", this.#sliderName, this.#slider, this.#sliderReading),
      element("div", this.#title, ...working), table, this.#message, this.#leftOut);
    this.root.className = "net-inspector";
    this.#slider.oninput = () => this.#set(networkView.weight, this.#slider.valueAsNumber);
  }

  #set(j, x) {
    this.#message.textContent = "";
    model.weights[networkView.neuron.places[j]] = x;
    model.edited();
  }

  #newRow(j) {
    const name = networkView.neuron.names[j], place = networkView.neuron.places[j];
    const field = Object.assign(element("input"), { ariaLabel: name, autocomplete: "off" });
    const [product, gradient] = [element("td"), element("td")];
    const tr = element("tr", element("th", name), element("td", field), product, gradient);
    const row = { j, place, tr, field, product, gradient, isTyping: false };
    const typed = () => {
      const text = field.value.trim().replaceAll("−", "-");
      return DECIMAL.test(text) ? Number(text) : NaN;
    };
    tr.firstChild.title = name;
    tr.onclick = field.onfocus = () => {
      networkView.weight = j;
      this.#onView();
    };
    field.oninput = () => {
      row.isTyping = true;
      if (Number.isFinite(typed())) this.#set(j, typed());
    };
    const finish = () => {
      if (row.isTyping && !Number.isFinite(typed())) {
        this.#message.textContent = `${name} needs a number such as -0.5, not “${field.value}”.`;
      }
      row.isTyping = false;
      this.draw();
    };
    field.onblur = finish;
    field.onkeydown = (event) => {
      event.stopPropagation(); // These keys are text, not the page's shortcuts.
      if (event.key === "Enter") finish();
      if (event.key !== "ArrowUp" && event.key !== "ArrowDown") return;
      event.preventDefault();
      row.isTyping = false;
      const old = Number.isFinite(model.weights[place]) ? model.weights[place] : 0;
      this.#set(j, Number((old + (event.key === "ArrowUp" ? 0.1 : -0.1)).toFixed(12)));
    };
    return row;
  }

  #drawWorking(neuron) {
    const arriving = networkView.arriving(neuron), error = networkView.error(neuron);
    const slope = error / arriving, later = networkColumns[neuron.c + 1];
    const terms = later?.length <= 2 && later.map((next) =>
      `${factor(networkView.error(next))} × ${factor(model.weights[next.places[neuron.i]])}`);
    const sum = later ? `Σ next error × weight\n= ${terms ? `${terms.join(" + ")} = ` : ""}` : "";
    const product = Number.isFinite(slope) ? `${factor(arriving)} × ${factor(slope)} = ` : "";
    this.#title.textContent = `Neuron ${neuron.name}`;
    [
      ["in = Σ weight × input + bias = ", networkView.sum(neuron)],
      [`out = ${neuron.activation}(in) = `, networkView.out(neuron)],
      [`∂E/∂out = ${sum}`, arriving, true],
      [`error ∂E/∂in = ∂E/∂out × slope\n= ${product}`, error, true],
    ].forEach(([text, x, isSigned], k) => {
      this.#working[k].formula.textContent = text;
      showNumber(this.#working[k].result, number(x), x, isSigned);
    });
  }

  draw() {
    const { neuron, pass } = networkView, sources = networkColumns[neuron.c - 1];
    const shown = [...networkView.units(neuron.c - 1).map(({ i }) => i), sources.length];
    const key = String([neuron.node, shown]);
    if (key !== this.#rowsKey) {
      this.#rowsKey = key;
      this.#rows = shown.map((j) => this.#newRow(j));
      this.#body.replaceChildren(...this.#rows.map(({ tr }) => tr));
      this.#message.textContent = "";
      this.#leftOut.textContent = shown.length > sources.length ? ""
        : `${shown.length - 1} of its ${sources.length} weights are shown. ▾ brings the others.`;
    }
    this.#drawWorking(neuron);

    const error = networkView.error(neuron);
    for (const { j, place, tr, field, product, gradient, isTyping } of this.#rows) {
      const x = j < sources.length ? networkView.out(sources[j]) : 1;
      const total = pass.weightGradients[place], rest = total - error * x;
      const isUsedElsewhere = Math.abs(rest) > 1e-9 * Math.abs(total); // tied, or in the loss
      const text = numberWithin(model.weights[place], 9);
      if (!isTyping && field.value !== text) field.value = text;
      field.style.color = Number.isFinite(model.weights[place]) ? "" : "var(--spoiled)";
      const others = isUsedElsewhere ? ` + ${factor(rest)} from its other uses` : "";
      product.textContent = `${number(error)} × ${number(x)}${others}`;
      showNumber(gradient, numberWithin(total, 10), total, true);
      tr.classList.toggle("chosen", j === networkView.weight);
    }
    this.#drawSlider(neuron.names[networkView.weight], neuron.places[networkView.weight]);
  }

  #drawSlider(name, place) {
    const weight = model.weights[place], finite = Number.isFinite(weight) ? weight : 0;
    const gradient = networkView.pass.weightGradients[place];
    this.#sliderReading.textContent = `value ${number(weight)}\ngradient ${number(gradient)}`;
    // The range holds still while the slider is in use, so that a drag does not run away.
    const isInUse = document.activeElement === this.#slider && Math.abs(finite) <= this.#slider.max;
    if (!isInUse || name !== this.#sliderName.textContent) {
      const reach = Math.max(4, Math.ceil(2 * Math.abs(finite)));
      Object.assign(this.#slider, { min: -reach, max: reach });
    }
    this.#sliderName.textContent = name;
    Object.assign(this.#slider, { value: finite, ariaLabel: `${name} slider` });
  }
}
