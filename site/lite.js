// The kernel takes this for Pyodide itself. Graphviz starts asynchronously and `draw` cannot wait
// for it, so it is started here, and our wheel is installed here, before any cell runs.
import { instance } from "./viz.js";

const here = (name) => new URL(name, import.meta.url).href;

export async function loadPyodide({ pyodideURL, libraries, wheel, ...options }) {
  const real = await import(`${pyodideURL}pyodide.mjs`);
  const pyodide = await real.loadPyodide({ ...options, indexURL: pyodideURL });
  // Jedi sets this limit during an async call, after which Pyodide counts 2,000 frames too many
  // and Hypothesis fails. Set beforehand, it does no harm.
  pyodide.runPython("import sys; sys.setrecursionlimit(3000)");
  pyodide.registerJsModule("viz_js", await instance());
  await pyodide.loadPackage(["micropip", ...libraries.map(here)]);
  await pyodide.pyimport("micropip").install(here(wheel));
  return pyodide;
}
