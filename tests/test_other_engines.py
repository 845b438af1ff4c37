"""Each row of the table in docs/other-engines.md is run, and held to a result worked out here."""

import math
import re
from pathlib import Path

import numpy as np
import pytest

PAGE = (Path(__file__).parents[1] / "docs" / "other-engines.md").read_text("utf-8")
(SETUP,) = re.findall(r"^```python\n(.*?)^```", PAGE, re.M | re.S)
_, _, *ROWS = [line.split("|")[1:-1] for line in PAGE.splitlines() if line.startswith("|")]
OURS = [(re.sub(r"\[(.*?)\]\(.*?\)", r"\1", row[0].strip()), row[1].strip()) for row in ROWS]


def is_the_sparse_jacobian(matrix):
    return matrix.nnz == 3 and matrix.toarray().tolist() == [[2, 0], [2, 1]]


def wrote_the_jacobian_in_c(_):
    header, source = (Path(name).read_text("utf-8") for name in ("slopes.h", "slopes.c"))
    sizes = dict(re.findall(r"#define SLOPES_(INPUTS|OUTPUTS) +(\d+)", header))
    return sizes == {"INPUTS": "2", "OUTPUTS": "4"} and "int slopes(const double *" in source


# f is x₀² x₁ and g is (x₀², x₀ x₁), at x = (1, 2). v is (1, -1), and A is [[2, 1], [1, 2]].
COSH, SINH = math.cosh(1), math.sinh(1)
EXPECTED = {
    "a gradient": [4, 1],
    "the value too": (2, [4, 1]),
    "another argument": [12, 3],
    "a second result": ([4, 1], [1, 2]),
    "named parameters": {"a": 2, "x": [12, 3]},
    "a slope at each point": [3, 12],
    "a Jacobian": [[2, 0], [2, 1]],
    "a sparse Jacobian": is_the_sparse_jacobian,
    "a Hessian": [[4, 2], [2, 0]],
    "Jacobian × vector": ([1, 2], [2, 1]),
    "vector × Jacobian": ([0, -1],),
    "Hessian × vector": [2, 2],
    "no gradient": 3,
    "your own rule": math.e,
    "a check": True,
    "compiling": [4, 1],
    "many rows": [4, 2],
    "rows of another argument": [12, 6],
    "a choice": 6,
    "a loop over rows": (4, [1, 4]),
    "a loop with a condition": 16,
    "a matrix from entries": 6,
    "a linear system": [0, 1],
    "eigenvalues": [1, 3],
    "a matrix exponential": math.e**2 * np.array([[COSH, SINH], [SINH, COSH]]),
    "log Σ exp": [math.log(math.e + math.e**2)] * 2,
    "a density": np.array([0, -0.5]) - math.log(math.tau) / 2,
    "a root": 0.25,
    "an ODE": lambda y: y == pytest.approx([1 / math.e, 2 / math.e], rel=1e-5),
    "C source": wrote_the_jacobian_in_c,
}


def assert_matches(found, expected):
    if callable(expected):
        assert expected(found)
    elif isinstance(expected, dict):
        assert list(found) == list(expected)
        assert_matches(tuple(found.values()), tuple(expected.values()))
    elif isinstance(expected, tuple):
        assert isinstance(found, tuple)
        for pair in zip(found, expected, strict=True):
            assert_matches(*pair)
    else:
        assert np.shape(found) == np.shape(expected)
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize(("task", "cell"), OURS, ids=[task for task, _ in OURS])
def test_a_row_gives_its_known_result(task, cell, tmp_path, monkeypatch):
    assert task in EXPECTED, f"add the result of {cell} to EXPECTED"
    monkeypatch.chdir(tmp_path)
    exec(SETUP, names := {})
    (expression,) = re.findall("`(.*?)`", cell)
    assert_matches(eval(expression, names), EXPECTED[task])


def test_each_result_has_one_whole_row():
    assert sorted(task for task, _ in OURS) == sorted(EXPECTED)
    assert {len(row) for row in ROWS} == {5}
