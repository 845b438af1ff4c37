// The kernel takes this for Pyodide itself. Graphviz starts asynchronously and `draw` cannot wait
// for it, so it is started here, and our wheel is installed here, before any cell runs.
import { instance } from "./viz.js";

const here = (name) => new URL(name, import.meta.url).href;

export async function loadPyodide({ pyodideURL, libraries, wheel, ...options }) {
  const real = await import(`${pyodideURL}pyodide.mjs`);
  const pyodide = await real.loadPyodide({ ...options, indexURL: pyodideURL });
  pyodide.registerJsModule("viz_js", await instance());
  await pyodide.loadPackage(["micropip", ...libraries.map(here)]);
  await pyodide.pyimport("micropip").install(here(wheel));
  return pyodide;
}
