"""The course runs, and its exercises can be solved.

Under "## Exercises", each exercise is three cells: the question, the student's code, and a folded
solution whose Python block ends in a check. The check either returns a report, as `mark`,
`check_grad` and `check_engine` do, or is the notebook's own and prints a ✓ on every line.
"""

import ast
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell

NOTEBOOKS = sorted(Path(__file__).parents[1].glob("notebooks/*.ipynb"))
LOCAL_PATH = re.compile(
    r"(?<![\w./])/(?:home|Users|root|tmp|var|usr|opt|work)/|site-packages|\b[A-Z]:\\Users"
)
NOT_YET_RIGHT = re.compile("WRONG|✗|[Nn]ot answered yet")  # as the checks put it
JUDGE = """
import contextlib, io
with contextlib.redirect_stdout(io.StringIO()) as _printed:
    _report = {check}
if _report is None:
    _lines = _printed.getvalue().splitlines()
    assert _lines and all("✓" in line for line in _lines), _lines
else:
    assert _report.ok, str(_report)
"""

every_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def is_solution(cell):
    return cell.cell_type == "markdown" and "<summary>Solution</summary>" in cell.source


def outputs_of(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def solution_as_test(cell):
    [source] = re.findall(r"```python\n(.*?)```", cell.source, re.DOTALL)
    *steps, last = ast.parse(source).body
    assert isinstance(last, ast.Expr), f"this solution does not end in a check:\n{source}"
    lines = [*map(ast.unparse, steps), JUDGE.format(check=ast.unparse(last))]
    return new_code_cell("\n".join(lines))


@every_notebook
@pytest.mark.filterwarnings("default")
@pytest.mark.slow
def test_a_notebook_has_outputs_and_runs_from_top_to_bottom_with_its_solutions(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    outputs = outputs_of(notebook)
    assert outputs
    assert all(output.get("name") != "stderr" for output in outputs)

    notebook.cells = [solution_as_test(c) if is_solution(c) else c for c in notebook.cells]
    NotebookClient(notebook, timeout=60, resources={"metadata": {"path": tmp_path}}).execute()


@every_notebook
def test_a_notebook_ends_with_exercises_that_check_themselves(path):
    cells = nbformat.read(path, as_version=4).cells
    [start] = [i for i, cell in enumerate(cells) if re.search("(?m)^## Exercises$", cell.source)]
    solutions = [i for i, cell in enumerate(cells) if is_solution(cell)]
    assert len(solutions) >= 3
    for i in solutions:
        attempt = cells[i - 1]
        assert i > start
        assert attempt.cell_type == "code"
        assert NOT_YET_RIGHT.search(str(attempt.outputs)), attempt.source


@every_notebook
def test_no_output_holds_a_path_of_the_machine_that_ran_it(path):
    for output in outputs_of(nbformat.read(path, as_version=4)):
        texts = [str(data) for kind, data in output.get("data", {}).items() if kind != "image/png"]
        assert not LOCAL_PATH.findall("\n".join([output.get("text", ""), *texts]))


def test_the_list_of_notebooks_is_complete_and_their_links_lead_somewhere():
    folder = NOTEBOOKS[0].parent
    listed = re.findall(r"\]\((\S+\.ipynb)\)", (folder / "README.md").read_text("utf-8"))
    assert listed == [path.name for path in NOTEBOOKS]
    for path in NOTEBOOKS:
        cells = nbformat.read(path, as_version=4).cells
        prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
        for target in re.findall(r"\]\(([\w./-]+\.(?:ipynb|md|py))[#)]", prose):
            assert (folder / target).exists(), f"{path.name} links to {target}"
