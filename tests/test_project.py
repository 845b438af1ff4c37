"""The docs' examples and tables, and the directions of imports."""

import ast
import doctest
import graphlib
import inspect
import math
import re
import subprocess
import sys
from collections import Counter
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
@pytest.mark.slow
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


@pytest.mark.slow
def test_the_readmes_examples_pass_mypy_strict(tmp_path):
    script = tmp_path / "example.py"
    script.write_text("\n".join(blocks(PAGES[0], "python")), "utf-8")
    # As for an installed package: its types are used, and only the script's errors are shown.
    options = ["--strict", "--follow-imports=silent", "--cache-dir", tmp_path]
    command = [sys.executable, "-m", "mypy", *options, script]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_links_lead_to_a_file_and_a_heading():
    for page in [*PAGES, ROOT / "CHANGELOG.md", *ROOT.glob("[a-z]*/README.md")]:
        text = re.sub("`.*?`", "", prose(page))
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            assert not anchor or anchor in anchors(target), (page.name, file, anchor)


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in prose(PAGES[0])] == []


def test_every_public_name_is_documented():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    assert [
        name for name in ag.__all__ + nn.__all__ if not re.search(rf"[`.]{name}\b", manual)
    ] == []


OPERATIONS = [
    [cell.strip() for cell in line.split("|")[1:-1]]
    for page in ("operations", "special")
    for line in (ROOT / f"docs/{page}.md").read_text("utf-8").splitlines()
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


def module_name(file, root):
    return ".".join(file.relative_to(root).with_suffix("").parts)


def run_time_imports(node):
    """Import statements at any depth, but not those under `if TYPE_CHECKING`."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node
    is_for_types = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    for child in node.orelse if is_for_types else ast.iter_child_nodes(node):
        yield from run_time_imports(child)


def import_graph(root=ROOT):
    """Each of our modules, with those of ours that it imports."""
    files = {module_name(f, root): f for p in PACKAGES for f in root.glob(f"{p}/**/*.py")}
    graph = {name: set() for name in files}
    for name, file in files.items():
        for node in run_time_imports(ast.parse(file.read_text("utf-8"))):
            base = []
            if isinstance(node, ast.ImportFrom):
                base = [*name.split(".")[: -node.level or 0], node.module]
            for alias in node.names:
                whole = ".".join(filter(None, [*base, alias.name]))
                parent = whole.rpartition(".")[0]
                choices = [whole, f"{whole}.__init__", parent, f"{parent}.__init__"]
                graph[name].update([choice for choice in choices if choice in files][:1])
    return graph


PACKAGES = ("autograd_core", "nn")
ASSEMBLERS = {f"{package}.__init__" for package in PACKAGES}
ENGINE = {f"autograd_core.{name}" for name in ("ops", "rule", "value", "backward", "functions")}
# Users import these by name, so they sit at the top level although they build on its folders.
BESIDE = dict.fromkeys(["linalg", "stats", "integrate", "testing"], "calculus")
ENTRY_POINTS = {f"autograd_core.{name}" for name in BESIDE} | {"nn.demo"}


def folder_of(module):
    return module if module in ENTRY_POINTS else module.rpartition(".")[0]


def cycle_in(graph, unit=lambda module: module):
    sorter = graphlib.TopologicalSorter()
    for module in graph.keys() - ASSEMBLERS:
        sorter.add(unit(module), *{unit(x) for x in graph[module] - ASSEMBLERS} - {unit(module)})
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        return set(error.args[1])
    return None


def test_imports_make_no_cycle_between_files_or_folders():
    graph = import_graph()
    assert "autograd_core.backward" in graph["autograd_core.value"]
    assert cycle_in(graph) is None
    assert cycle_in(graph, folder_of) is None


@pytest.mark.parametrize(
    ("source", "files", "folders"),
    [
        ("from ..a import f", {"nn.a", "nn.show.b"}, {"nn", "nn.show"}),
        ("def g():\n    import nn.a", {"nn.a", "nn.show.b"}, {"nn", "nn.show"}),
        ("from .. import c", None, {"nn", "nn.show"}),
        ("if TYPE_CHECKING:\n    from ..a import f", None, None),
    ],
)
def test_a_cycle_is_found(tmp_path, source, files, folders):
    (tmp_path / "nn/show").mkdir(parents=True)
    for name, text in {"a": "from .show.b import g", "show/b": source, "c": ""}.items():
        (tmp_path / f"nn/{name}.py").write_text(text, "utf-8")
    graph = import_graph(tmp_path)
    assert (cycle_in(graph), cycle_in(graph, folder_of)) == (files, folders)


def test_the_engine_stands_alone():
    graph = import_graph()
    top_level = {name for name in graph if name.rpartition(".")[0] == "autograd_core"}
    assert top_level == ENGINE | {"autograd_core.__init__"} | ENTRY_POINTS - {"nn.demo"}
    imported = set().union(*[graph[name] for name in ENGINE])
    assert {folder_of(name) for name in imported - ENGINE} == {"autograd_core.support"}


def test_no_class_name_has_two_meanings():
    sources = [file.read_text("utf-8") for p in PACKAGES for file in ROOT.glob(f"{p}/**/*.py")]
    names = Counter(re.findall(r"^class (\w+)", "\n".join(sources), re.M))
    assert len(names) > 200
    assert [name for name, count in names.items() if count > 1] == []


def test_imports_run_down_the_house_in_the_picture():
    floors = re.findall(r'"bold" fill="#1c2733">(\w+)/<', (ROOT / "docs/house.svg").read_text())
    floors.insert(floors.index("support"), "the engine")

    def floor(module):
        package, name, *_ = module.split(".")
        return (
            "nn"
            if package == "nn"
            else "the engine"
            if module in ENGINE
            else BESIDE.get(name, name)
        )

    graph = import_graph()
    pairs = {(floor(a), floor(b)) for a in graph.keys() - ASSEMBLERS for b in graph[a] - ASSEMBLERS}
    assert ("compiling", "native") in pairs
    assert [(a, b) for a, b in pairs if floors.index(a) > floors.index(b)] == []
    assert not pairs & {("compiling", "show"), ("show", "native")}


def test_importing_loads_nothing_heavy():
    heavy = "{'llvmlite', 'graphviz', 'pygraphviz', 'matplotlib', 'sklearn', 'hypothesis'}"
    heavy += " | {'scipy', 'pandas', 'autograd_core.show.pictures.drawing', 'nn.show'}"
    script = f"import sys, autograd_core, nn; print(({heavy}) & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
