"""The docs' examples and tables, and the directions of imports."""

import ast
import doctest
import inspect
import math
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import autograd_core as ag
import nn

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "py(?:thon|con)")], ids=lambda p: p.name
)
@pytest.mark.filterwarnings("default")
def test_a_pages_examples_run_and_print_what_it_shows(page, tmp_path):
    if "import torch" in page.read_text("utf-8"):
        pytest.importorskip("torch", reason="this page's example needs torch")
    script = tmp_path / "example.py"
    script.write_text("\n".join(blocks(page, "python")), "utf-8")
    result = subprocess.run(
        [sys.executable, script], cwd=tmp_path, capture_output=True, encoding="utf-8"
    )
    assert result.returncode == 0, result.stderr
    for shown in blocks(page, "text"):
        assert shown in result.stdout
    sessions = doctest.DocTestParser().get_doctest(
        "\n".join(blocks(page, "pycon")), {}, page.name, None, 0
    )
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(sessions).failed


def test_the_readmes_examples_pass_mypy_strict(tmp_path):
    script = tmp_path / "example.py"
    script.write_text("\n".join(blocks(PAGES[0], "python")), "utf-8")
    # As for an installed package: its types are used, and only the script's errors are shown.
    options = ["--strict", "--follow-imports=silent", "--cache-dir", tmp_path]
    command = [sys.executable, "-m", "mypy", *options, script]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_links_lead_somewhere_and_every_public_name_is_documented():
    for page in PAGES:
        for link in re.findall(r"[a-z]\]\(([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / link).exists(), (page.name, link)
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    assert [
        name for name in ag.__all__ + nn.__all__ if not re.search(rf"[`.]{name}\b", manual)
    ] == []


OPERATIONS = [
    [cell.strip() for cell in line.split("|")[1:-1]]
    for line in (ROOT / "docs/operations.md").read_text("utf-8").splitlines()
    if line.startswith("| `")
]
NAMES = vars(ag) | {"inf": math.inf, "nan": math.nan, "pi": math.pi}


def code_in(cell):
    return re.findall("`(.*?)`", cell)


@pytest.mark.parametrize("row", OPERATIONS, ids=lambda row: row[0])
@pytest.mark.filterwarnings("ignore::autograd_core.NonFiniteWarning")
def test_the_table_of_operations_is_true(row):
    (expression,), partials, edges = code_in(row[0]), code_in(row[1]), code_in(row[3])
    names = list(dict.fromkeys(re.findall(r"\b[abcxy]\b", expression)))
    f = eval(f"lambda {', '.join(names)}: {expression}", NAMES)
    differentiate = ag.value_and_grad(f, wrt=tuple(range(len(names))))
    assert len(partials) == len(inspect.signature(f).parameters)
    for point in ([0.3, 0.7, 0.2], [0.8, 0.4, 0.9]):
        point = point[: len(names)]
        stated = [
            eval(partial, NAMES, dict(zip(names, point, strict=True))) for partial in partials
        ]
        assert differentiate(*point)[1] == pytest.approx(list(map(float, stated)), rel=1e-13)
    for edge in edges:
        point, stated = (np.atleast_1d(eval(side, NAMES)) for side in edge.split("→"))
        np.testing.assert_allclose(np.hstack(differentiate(*point)), stated, rtol=1e-15)


def test_the_table_has_every_operation():
    listed = " ".join(row[0] for row in OPERATIONS)
    functions = [name for name in ag.__all__ if isinstance(getattr(ag, name), type(ag.exp))]
    assert [
        f
        for f in [*functions, "dot", "total", "logsumexp", "where", "abs"]
        if f"`{f}(" not in listed
    ] == []


def imports_of(file):
    package = file.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            for alias in node.names:
                yield ".".join(filter(None, [*base, node.module, alias.name]))


@pytest.mark.parametrize(
    ("files", "forbidden"),
    [
        ("autograd_core/**/*.py", ("nn.",)),
        ("autograd_core/[!_]*.py", ("autograd_core.native.", "autograd_core.show.")),
        ("autograd_core/native/**/*.py", ("autograd_core.show.",)),
        ("autograd_core/show/*.py", ("autograd_core.native.",)),
    ],
)
def test_imports_run_one_way(files, forbidden):
    found = {(file.name, name) for file in ROOT.glob(files) for name in imports_of(file)}
    assert any(name.startswith("autograd_core.") for _, name in found)
    assert [pair for pair in found if f"{pair[1]}.".startswith(forbidden)] == []


def test_importing_loads_nothing_heavy():
    heavy = "{'llvmlite', 'graphviz', 'pygraphviz', 'matplotlib', 'sklearn', 'hypothesis'}"
    script = f"import sys, autograd_core, nn; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
