"""Builds the course in JupyterLite: `python site/lite.py FOLDER [URL OF PYODIDE]`."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from jupyterlite_pyodide_kernel.constants import PYODIDE_CDN_URL, PYODIDE_KERNEL_PLUGIN_ID

ROOT = Path(__file__).resolve().parents[1]
VIZ = "@viz-js/viz@3.31.0"
FOR_PYODIDE = "--only-binary=:all: --platform=pyemscripten_2026_0_wasm32 --python-version=3.14"
LIBRARIES = "comm graphviz hypothesis pypdf"  # which Pyodide lacks; comm is for the kernel


def build(out: Path, pyodide: str = PYODIDE_CDN_URL) -> None:
    """Write the course into `out`. Browsers fetch Python and NumPy from the URL `pyodide`."""
    out = out.resolve()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)

        def run(*command: str | Path) -> None:
            subprocess.run(command, cwd=work, check=True, stdout=subprocess.DEVNULL)

        # From a copy, since setuptools would also pack whatever an earlier build left in build/.
        for name in ("autograd_core", "nn", "notebooks"):
            shutil.copytree(ROOT / name, work / name, ignore=shutil.ignore_patterns("__pyc*", ".*"))
        for name in ("pyproject.toml", "README.md"):
            shutil.copy(ROOT / name, work)
        for file in work.glob("notebooks/*.*"):  # JupyterLite cannot follow a link out of its files
            text = re.sub(r"\[([^][]+)\]\(\.\./.*?\)", r"\1", file.read_text("utf-8"))
            file.write_text(text, "utf-8")
        pip = (sys.executable, "-m", "pip", "--quiet")
        run(*pip, "wheel", "--no-deps", "--wheel-dir=course", ".")
        [wheel] = work.glob("course/*.whl")
        run(*pip, "download", "--dest=course", *FOR_PYODIDE.split(), *LIBRARIES.split())
        options = {
            "pyodideURL": pyodide.rstrip("/") + "/",
            "libraries": sorted(x.name for x in work.glob("course/*.whl") if x != wheel),
            "wheel": wheel.name,
        }

        run(shutil.which("npm") or "npm", "install", "--prefix=.", "--no-audit", VIZ)
        shutil.copy(work / "node_modules/@viz-js/viz/dist/viz.js", work / "course")
        shutil.copy(ROOT / "site/lite.js", work / "course")

        kernel = {"pyodideUrl": "./course/lite.js", "loadPyodideOptions": options}
        settings = {"litePluginSettings": {PYODIDE_KERNEL_PLUGIN_ID: kernel}}
        (work / "lite").mkdir()
        (work / "lite/jupyter-lite.json").write_text(json.dumps({"jupyter-config-data": settings}))
        run(
            *(sys.executable, "-m", "jupyterlite_core", "build", "--lite-dir=lite", "--apps=lab"),
            *("--no-sourcemaps", f"--contents={work / 'notebooks'}", f"--output-dir={out}"),
        )
        shutil.copytree(work / "course", out / "course", dirs_exist_ok=True)


if __name__ == "__main__":
    build(Path(sys.argv[1]), *sys.argv[2:])
