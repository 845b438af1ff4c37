"""The built course, in JupyterLite's own kernel in Chromium. `.ci/platforms pyodide` runs this."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import nbformat
import pytest

from autograd_core.show.pictures.rendering import FONT
from tests.test_notebooks import NOTEBOOKS, is_solution, solution_as_test

ROOT = Path(__file__).parents[2]
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("PYODIDE_FOLDER" not in os.environ, reason="run .ci/platforms pyodide"),
]
KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
EXECUTE = f"""async (code) => {{
  const request = {KERNEL}.requestExecute({{ code }}), outputs = [];
  request.onIOPub = (message) => outputs.push(message.content);
  await request.done;
  return outputs;
}}"""


class Handler(SimpleHTTPRequestHandler):
    def end_headers(self):
        self.send_header("Access-Control-Allow-Origin", "*")  # as Pyodide's own host does
        super().end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def served(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    """Its URL. As when it is hosted, it is in a subfolder, and Pyodide is at another origin."""
    site = tmp_path_factory.mktemp("site")
    with served(os.environ["PYODIDE_FOLDER"]) as pyodide, served(site) as url:
        subprocess.run([sys.executable, ROOT / "site/lite.py", site / "lite", pyodide], check=True)
        file = site / "lite/jupyter-lite.json"
        settings = json.loads(file.read_text("utf-8"))
        settings["jupyter-config-data"]["exposeAppInBrowser"] = True
        file.write_text(json.dumps(settings), "utf-8")
        yield f"{url}/lite"


@pytest.fixture(scope="module")
def browser():
    """It can reach no other machine, even from a worker."""
    from playwright.sync_api import sync_playwright

    only_local = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=only_local)


@pytest.fixture(scope="module")
def tab(browser, course):
    """The first notebook. Its kernel is slow to start, so all the tests share it."""
    context, requests = browser.new_context(viewport={"width": 1366, "height": 900}), []
    context.set_default_timeout(400_000)
    context.on("request", lambda request: requests.append(request.url))
    tab = context.new_page()
    tab.goto(f"{course}/lab/index.html?path={NOTEBOOKS[0].name}")
    tab.wait_for_function(f"{KERNEL}?.status === 'idle'")
    yield tab
    assert any("pyodide.asm.wasm" in x for x in requests)  # so the worker's requests are seen
    assert [x for x in requests if x.startswith("http") and "//127.0.0.1:" not in x] == []


def run(tab, code):
    """What the code prints, and what it warns of."""
    outputs = tab.evaluate(EXECUTE, code)
    errors = ["\n".join(x["traceback"]) for x in outputs if "traceback" in x]
    assert not errors, errors[0]
    streams = ("stdout", "stderr")
    return ["".join(x["text"] for x in outputs if x.get("name") == name) for name in streams]


@pytest.fixture
def kernel(tab):
    run(tab, "%reset -f")
    run(tab, "import numpy as np, nn, autograd_core as ag")
    return partial(run, tab)


def show(tab, code):
    """Run a new cell, as a student does. Gives the page that it displays."""
    tab.evaluate("jupyterapp.commands.execute('notebook:insert-cell-below')")
    cell = tab.locator(".jp-Cell.jp-mod-active")
    cell.locator(".cm-content").fill(code)
    tab.keyboard.press("Control+Enter")
    cell.locator("iframe").evaluate("frame => frame.scrollIntoView()")
    return cell.frame_locator("iframe")


def test_a_student_runs_all_cells_and_gets_no_error(tab):
    tab.evaluate("jupyterapp.commands.execute('notebook:clear-all-cell-outputs')")
    tab.get_by_role("menuitem", name="Run", exact=True).click()
    tab.get_by_text("Run All Cells", exact=True).click()
    cells = "jupyterapp.shell.currentWidget.model.toJSON().cells.filter(x => x.outputs)"
    tab.wait_for_function(f"{cells}.at(-1).execution_count")
    outputs = [output for cell in tab.evaluate(cells) for output in cell["outputs"]]
    assert [x for x in outputs if x["output_type"] == "error" or x.get("name") == "stderr"] == []
    assert str(outputs).count("<iframe") == 2  # a stepper and a playground


def test_the_pages_respond(tab, kernel):
    kernel("x, model, X = ag.Value(2.0), nn.MLP(2, [2, 1], seed=0), np.eye(2)")
    for code, button, text in [
        ("ag.stepper(x * x + 1)", "#next", "#counter"),
        ("ag.playground(lambda x: x * x, 3.0)", "#step", "#result"),
        ("nn.stepper(model, X[0], 1.0)", "#next", "#counter"),
        ("nn.playground(model, X, X[0])", "#one-epoch", "#counts"),
    ]:
        page = show(tab, code)
        before = page.locator(text).filter(has_text=re.compile(r"\d")).text_content()
        page.locator(button).click()
        page.locator(text).filter(has_not_text=before).wait_for()


def test_a_label_is_given_the_room_that_it_needs(tab, kernel):
    label = "grad 0.12345 data"
    kernel("from autograd_core.show.pictures.picture import measured")
    room = float(kernel(f"print(measured([{label!r}], 14)[0].real)")[0])
    pen = f"Object.assign(new OffscreenCanvas(1, 1).getContext('2d'), {{font: '14px {FONT}'}})"
    assert room == pytest.approx(tab.evaluate(f"{pen}.measureText({label!r}).width"), rel=0.05)


def test_jit_and_fit_run_eagerly_and_say_so_once(kernel):
    printed, warned = kernel("""
slope = ag.jit(ag.grad(lambda x: x**3))
print({slope(2.0) for _ in range(300)}, slope.map(np.arange(5000.0))[-1] == 3 * 4999**2)
X, model = np.random.default_rng(0).normal(size=(32, 2)), nn.Neuron(2, "identity", seed=0)
nn.fit(model, X, X @ [2, -1] + 3, lr=0.1, batch_size=8, epochs=60, seed=0, progress=True)
print([round(p.data, 6) for p in model.parameters()])
""")
    assert printed == "{12.0} True\n[2.0, -1.0, 3.0]\n"
    assert warned.count("Warning") == 1 and "a browser" in warned and "60/60" in warned


def test_a_long_chain_fits_the_browsers_small_stack(kernel):
    """The kernel dies if a graph is freed by recursion, whether at once or as part of a cycle."""
    assert kernel("""
import gc
x = ag.Value(1.0)
sum([x] * 30_000).backward()
cycle = [sum([x] * 30_000)]
cycle.append(cycle)
del cycle
gc.collect()
print(x.grad)
""") == ["30000.0\n", ""]


def test_a_picture_is_saved_as_svg_only(kernel):
    kernel("picture = ag.draw(ag.Value(2.0, label='é') * 3); picture.save('a.svg')")
    assert "é" in kernel("print(open('a.svg').read())")[0]
    with pytest.raises(AssertionError, match="cannot write .png in a browser"):
        kernel("picture.save('a.png')")


# 8, 9 and 12 need the compiler, and 10 needs SciPy, of which PyPI has no wheel for Pyodide.
@pytest.mark.parametrize(
    "path", [x for x in NOTEBOOKS if int(x.name[:2]) not in (8, 9, 10, 12)], ids=lambda x: x.stem
)
def test_a_notebook_runs_with_its_solutions(kernel, path):
    kernel("%reset -f")
    for cell in nbformat.read(path, as_version=4).cells:
        if is_solution(cell):
            kernel(solution_as_test(cell).source)
        elif cell.cell_type == "code":
            kernel(cell.source)
