import gc
import os
import shutil
import signal

import matplotlib
import pytest
from hypothesis import HealthCheck, find, settings
from hypothesis import strategies as st

from autograd_core import jit

matplotlib.use("Agg")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores Ctrl-C

shared = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=60, derandomize=True, **shared)
settings.register_profile("long", max_examples=int(os.environ.get("EXAMPLES", 25_000)), **shared)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_itemcollected(item):
    if "browser" in getattr(item, "fixturenames", ()):
        item.add_marker("slow")


def pytest_collection_finish():
    # Hypothesis warns if it finds no owner of its generator, and frozen owners are not found.
    find(st.none(), lambda _: True, settings=settings(database=None))
    gc.freeze()  # or each full collection walks through PyTorch, pandas and every collected test


@pytest.fixture(params=["native", "eager"])
def engine(request):
    return request.param


@pytest.fixture(params=["eager", "compiled"])
def wrap(request):
    return jit if request.param == "compiled" else lambda f: f


@pytest.fixture(scope="module")
def browser():
    """For one module only: while Playwright runs, it holds the thread's event loop."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("driving a page needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def tab(browser):
    """A tab with a touch screen and no animation. A script's error or a request fails the test."""
    tab = browser.new_page(has_touch=True, reduced_motion="reduce")
    tab.set_default_timeout(10_000)
    problems = []
    tab.on("pageerror", lambda error: problems.append(error))
    tab.on("request", lambda r: r.url.startswith("file:") or problems.append(r.url))
    yield tab
    tab.close()
    assert not problems


@pytest.fixture
def visit(tab, tmp_path):
    """Open one of our pages in `tab`, as a file or as a notebook shows it. Gives its frame."""

    def visit(page, size=(1366, 768), in_notebook=False):
        tab.set_viewport_size({"width": size[0], "height": size[1]})
        if in_notebook:  # JupyterLab's bars, file browser and prompts take this much
            margin = "140px 74px 0 378px" if size[0] > 600 else "168px 74px 0 62px"
            tab.set_content(f'<body style="margin:{margin}">{page._repr_html_()}')
            return tab.frames[1]
        page.save(tmp_path / "page.html")
        tab.goto((tmp_path / "page.html").as_uri())
        return tab.main_frame

    return visit
