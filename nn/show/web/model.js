// The model in the page: its weights, its data, and the passes that Python wrote for it.

import { data } from "../../../autograd_core/show/pages/web/page.js";

const { nOutputs, nNodes } = data;
const nWeights = data.weights.length;
const sampleInputs = data.X.map((x, row) => Float64Array.of(...x, ...data.y[row]));
const weightListeners = [];
const editListeners = [];
let isChangePending = false;

/** A pass as a function of its inputs. Each call overwrites the last one's results. */
function passOf(run, size) {
  const out = new Float64Array(size + 1);
  return (inputs) => {
    run(inputs, model.weights, out);
    return out[size] ? out : out.fill(NaN); // where Python would have raised an error
  };
}

const forwardPass = passOf(generated.forward, nOutputs + nNodes);
const learningPass = passOf(generated.learn, 1 + nWeights);
const backwardPass = passOf(generated.backward, 1 + nWeights + 2 * nNodes);

export const model = {
  weights: Float64Array.from(data.weights),
  names: data.names,
  X: data.X,
  y: data.y,
  chosen: 0,

  /** `callback` runs at most once a frame, after the weights or the chosen sample change. */
  onChange: (callback) => weightListeners.push(callback),
  onEdit: (callback) => editListeners.push(callback),

  changed() {
    if (isChangePending) return;
    isChangePending = true;
    requestAnimationFrame(() => {
      isChangePending = false;
      for (const callback of weightListeners) callback();
    });
  },

  /** Call this after setting a weight by hand. */
  edited() {
    for (const callback of editListeners) callback();
    model.changed();
  },

  choose(row) {
    model.chosen = row;
    model.changed();
  },

  predict: (x) => forwardPass(x).slice(0, nOutputs),

  /** The nodes that the network panel shows. */
  probe: (x) => forwardPass(x).slice(nOutputs, -1),

  /** A sample's loss and then each weight's gradient, until the next call. */
  learn: (row) => learningPass(sampleInputs[row]),

  backpropagate(row) {
    const out = backwardPass(sampleInputs[row]);
    const nodes = 1 + nWeights;
    return {
      loss: out[0],
      weightGradients: out.slice(1, nodes),
      values: out.slice(nodes, nodes + nNodes),
      gradients: out.slice(nodes + nNodes, -1),
    };
  },
};
