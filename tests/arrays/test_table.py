"""Each function in the manual's table of what works is tried, and none is left out of it."""

import importlib
import re
from pathlib import Path

import numpy as np
import pytest
import scipy.special
from pytest import approx

import autograd_core as ag
from autograd_core.arrays.ufuncs import scalar_function
from autograd_core.tracing.checking.rehearsal import trace

MANUAL = (Path(__file__).parents[2] / "docs" / "calculus.md").read_text(encoding="utf-8")
ROWS = re.findall(r"^\| ([^|]+) \| `(numpy[.\w]*|scipy[.\w]*)` \| (.+) \|$", MANUAL, re.MULTILINE)
POINT = np.array([0.31, 0.83, 0.57])
OTHER = np.array([0.7, 0.24, 0.4])
ARGUMENTS = {
    "arccosh": lambda p: [p + 1],
    "ldexp": lambda p: [p, 3],
    "clip": lambda p: [p, 0.4, 0.7],
    "where": lambda p: [p > 0.5, p, OTHER],
    "interp": lambda p: [p, [0, 0.5, 1], p],
    "solve": lambda p: [np.outer(p, p) + np.eye(3), p],
    **dict.fromkeys(["inv", "det", "slogdet", "cholesky"], lambda p: [np.outer(p, p) + np.eye(3)]),
    **dict.fromkeys(["percentile", "quantile"], lambda p: [p, 0.3]),
    **dict.fromkeys(
        ["isclose", "dot", "outer", "convolve", "polyval", "cov", "corrcoef"], lambda p: [p, OTHER]
    ),
}


def listed(module, names):
    return {x: getattr(importlib.import_module(module), x) for x in re.findall(r"`(\w+)`", names)}


@pytest.mark.parametrize(("kind", "module", "names"), ROWS, ids=[row[0] for row in ROWS])
def test_a_row_of_the_table(kind, module, names):
    def f(p):
        results = []
        for name, function in listed(module, names).items():
            usual = [p, OTHER][: getattr(function, "nin", 1)]
            result = function(*(ARGUMENTS[name](p) if name in ARGUMENTS else usual))
            results += [x * 1.0 for x in (result if isinstance(result, tuple) else [result])]
        return np.concatenate([np.ravel(x) for x in results])

    steps = [(f(POINT + h) - f(POINT - h)) / 2e-6 for h in 1e-6 * np.eye(3)]
    assert ag.jit(f)(POINT) == approx(f(POINT), rel=1e-12)
    assert ag.jacobian(f)(POINT) == approx(np.transpose(steps), rel=1e-6, abs=1e-8)
    traced = trace(lambda inputs: (f(ag.array(inputs)).tolist(), None), POINT)
    assert bool(traced.branch_lines) == (kind == ROWS[-1][0])


def test_every_ufunc_with_a_rule_is_listed():
    known = {x for _, module, names in ROWS for x in listed(module, names).values()}
    ufuncs = {x for x in [*vars(np).values(), *vars(scipy.special).values()] if type(x) is np.ufunc}
    names = {x.__name__ for x in known}
    assert not [x for x in ufuncs if scalar_function(x) and x.__name__ not in names]
