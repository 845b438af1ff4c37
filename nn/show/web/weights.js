// The weights as a file to download, and as a table where there is no network to draw.

import { number } from "../../../autograd_core/show/pages/web/numbers.js";
import { byId, data, element } from "../../../autograd_core/show/pages/web/page.js";
import { model } from "./model.js";

const FILE_NAME = "weights.safetensors";

/** The file that `nn.save` would write, with the page's numbers for the weights. */
function downloadWeights() {
  const bytes = Uint8Array.from(atob(data.file.content), (letter) => letter.charCodeAt(0));
  const view = new DataView(bytes.buffer);
  for (const [offset, weight] of data.file.places) view.setFloat64(offset, model.weights[weight], true);
  const href = URL.createObjectURL(new Blob([bytes]));
  Object.assign(element("a"), { href, download: FILE_NAME }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function showWeightTable() {
  const rows = model.names.map((name) => element("tr", element("td", name), element("td"), element("td")));
  byId("weight-rows").append(...rows);
  const write = (cell, x) => {
    const colour = !Number.isFinite(x) ? "spoiled" : x > 0 ? "positive" : x < 0 ? "negative" : "quiet";
    cell.textContent = number(x);
    cell.style.color = `var(--${colour})`;
  };
  model.onChange(() => {
    const { weightGradients } = model.backpropagate(model.chosen);
    rows.forEach(({ cells }, i) => {
      write(cells[1], model.weights[i]);
      write(cells[2], weightGradients[i]);
    });
  });
}

byId("download").onclick = downloadWeights;
byId("loading-line").textContent = data.file.needsModel
  ? `nn.load("${FILE_NAME}", into=model)`
  : `model = nn.load("${FILE_NAME}")`;
byId(data.network ? "weights" : "network").remove();
if (!data.network) showWeightTable();
