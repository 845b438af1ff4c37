// The network panel: the diagram, the chosen neuron, and the controls above them.

import { number } from "../../../autograd_core/show/pages/web/numbers.js";
import { byId, element, enable } from "../../../autograd_core/show/pages/web/page.js";
import { model } from "./model.js";
import { NetworkDiagram } from "./network-diagram.js";
import { NeuronInspector } from "./network-inspector.js";
import { tileMeaning } from "./network-tiles.js";
import { networkColumns, networkView, showNumber } from "./network-view.js";

function startNetworkPanel() {
  const part = (tag, id, ...children) => Object.assign(element(tag, ...children), { id });
  const button = (id, text, action, ariaLabel = null) => {
    const onclick = () => {
      action();
      draw();
    };
    return Object.assign(part("button", id, text), { onclick, ariaLabel });
  };
  const diagram = new NetworkDiagram(draw), inspector = new NeuronInspector(draw);
  const modes = ["weights", "gradients"].map((name, k) =>
    button(`net-${name}`, name, () => (networkView.showsGradients = k === 1)));
  const samples = [["‹", "previous", -1], ["›", "next", 1]].map(([text, name, step]) => {
    const move = () => model.choose((model.chosen + step + model.X.length) % model.X.length);
    return button(`net-${name}`, text, move, `${name} sample`);
  });
  const layers = [["◂", "earlier", -1], ["▸", "later", 1]].map(([text, name, step]) => {
    const move = () => (networkView.firstColumn = networkView.columns()[0] + step);
    return button(`net-${name}`, text, move, `${name} layers`);
  });
  const [depth, sample] = [element("span"), element("span")], loss = part("b", "net-loss");
  const depthControls = element("span", layers[0], depth, layers[1]);
  const key = part("p", "net-key");
  const bar = part("div", "net-bar", element("span", "Lines show", ...modes),
    element("span", ...samples, element("span", sample, loss)), depthControls);
  byId("network").append(part("div", "net-panel", bar, diagram.root, key, inspector.root));

  let due = 0, timer, drawnSample;

  function draw() {
    const start = performance.now(), { showsGradients } = networkView;
    drawnSample = model.chosen;
    networkView.pass = model.backpropagate(model.chosen);
    const meaning = showsGradients ? "Lines: ∂E/∂w. Numbers: errors." : "Numbers: activations.";
    key.textContent = `${meaning} Tiles: activations ${tileMeaning}. Blue is positive, orange ` +
      "negative. Choose a neuron or a line to edit it.";
    diagram.chart.draw();
    inspector.draw();
    modes.forEach((mode, k) => mode.setAttribute("aria-pressed", showsGradients === (k === 1)));
    sample.textContent = `Row ${model.chosen}: loss E = `;
    showNumber(loss, number(networkView.pass.loss), networkView.pass.loss);

    const shown = networkView.columns(), last = networkColumns.length - 1;
    depthControls.hidden = shown.length > last;
    depth.textContent = `Layers ${shown[0] || 1}–${shown.at(-1)} of ${last}`;
    enable(layers[0], shown[0] > 0);
    enable(layers[1], shown.at(-1) < last);
    // Training keeps nine tenths of the time, however large the network.
    due = start + Math.max(125, 10 * (performance.now() - start));
  }

  model.onEdit(() => (due = 0));
  model.onChange(() => {
    clearTimeout(timer);
    const wait = model.chosen === drawnSample ? due - performance.now() : 0;
    if (wait > 0) timer = setTimeout(draw, wait);
    else draw();
  });
  draw();
}

startNetworkPanel();
