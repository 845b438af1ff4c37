// The chosen neuron: its forward and backward working, and its weights, which can be edited.

import { anyNumber, numberField, numberSlider } from "../../../autograd_core/show/pages/web/fields.js";
import { factor, number } from "../../../autograd_core/show/pages/web/numbers.js";
import { element } from "../../../autograd_core/show/pages/web/page.js";
import { model } from "./model.js";
import { networkColumns, networkView, numberWithin, showNumber } from "./network-view.js";

const WEIGHT = { ...anyNumber(), write: (x) => numberWithin(x, 9) };

function setWeight(place, x) {
  model.weights[place] = x;
  model.edited();
}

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
  #slider = Object.assign(element("input"), { id: "net-slider" });
  #showSlider = numberSlider(this.#slider, (x) => setWeight(networkView.neuron.places[networkView.weight], x));
  #sliderReading = element("small");
  #leftOut = element("p");

  constructor(onView) {
    this.#onView = onView;
    const headings = ["", "weight", "error × input", "= gradient"].map((text) => element("th", text));
    const table = element("table", element("thead", element("tr", ...headings)), this.#body);
    const working = this.#working.map(({ formula, result }) => element("div", formula, result));
    this.root = element("div", element("label", this.#sliderName, this.#slider, this.#sliderReading),
      element("div", this.#title, ...working), table, this.#leftOut);
    this.root.className = "net-inspector";
  }

  #newRow(j) {
    const name = networkView.neuron.names[j], place = networkView.neuron.places[j];
    const [field, product, gradient] = [element("input"), element("td"), element("td")];
    const tr = element("tr", element("th", name), element("td", field), product, gradient);
    const showField = numberField(field, name, WEIGHT, () => model.weights[place], (x) => setWeight(place, x));
    tr.onclick = () => {
      networkView.weight = j;
      this.#onView();
    };
    tr.addEventListener("focusin", tr.onclick);
    return { j, place, tr, field, product, gradient, showField };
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
      this.#leftOut.textContent = shown.length > sources.length ? ""
        : `${shown.length - 1} of its ${sources.length} weights are shown. ▾ brings the others.`;
    }
    this.#drawWorking(neuron);

    const error = networkView.error(neuron);
    for (const { j, place, tr, field, product, gradient, showField } of this.#rows) {
      const x = j < sources.length ? networkView.out(sources[j]) : 1;
      const total = pass.weightGradients[place], rest = total - error * x;
      const isUsedElsewhere = Math.abs(rest) > 1e-9 * Math.abs(total); // tied, or in the loss
      showField();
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
    this.#showSlider(finite, Math.abs(finite) <= 4 ? 4 : Math.min(1e307, Math.ceil(1.5 * Math.abs(finite))));
    this.#sliderName.textContent = name;
    this.#slider.ariaLabel = `${name} slider`;
  }
}
