"""The JavaScript that is written from a tape, run in Chromium and held to Python."""

import math
from itertools import product

import mpmath
import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose

import autograd_core as ag
from autograd_core import Value
from autograd_core.rule import TABLE
from autograd_core.show.pages.page import OPERATIONS, asset
from autograd_core.tape.source.script import JavaScript
from autograd_core.tracing.checking.rehearsal import trace

NUMBERS = [0.0, -0.0, 0.3, -0.7, 1.0, -1.0, 2.0, -3.0, 25.0, 800.0, -800.0, math.inf, math.nan]


@pytest.fixture(scope="module")
def run(browser):
    """`run(f, points)` gives a row for each point: f's value, and then its slopes."""
    tab = browser.new_page()
    tab.add_script_tag(content=asset(OPERATIONS).replace("export ", ""))

    def run(f, points):
        count = len(points[0])
        script = JavaScript(trace(lambda x: ([f(*x)], None), [0.5] * count).tape)
        slopes = script.gradients(script.outputs[0])
        results = [script.values[script.outputs[0]], *[slopes.get(i, 0.0) for i in range(count)]]
        each = f"x => {{ const out = []; ({script.function(results)})(x, [], out); return out }}"
        return np.array(tab.evaluate(f"points => points.map({each})", list(map(list, points))))

    return run


@pytest.mark.parametrize("name", [name for name in TABLE if TABLE[name].partials])
@pytest.mark.filterwarnings("ignore::autograd_core.NonFiniteWarning")
def test_every_row_of_the_table_at_its_edges(run, name):
    rule = TABLE[name]
    count = len(rule.partials)
    points = list(product(NUMBERS if count < 3 else [0.0, 1.0, math.nan], repeat=count))
    expected = [np.hstack(ag.value_and_grad(lambda x: rule(*x))(point)) for point in points]
    assert_allclose(run(rule, points), expected, rtol=1e-13, atol=1e-300)


def test_rows_with_many_operands_and_composites(run):
    def f(a, b, c):
        return ag.dot([a, -2.0], [b, c], 1.0) * ag.total([a, b, 3]) + ag.logsumexp([a, b, c]) ** 2

    points = [(0.5, -1.0, 2.0), (1000.0, 0.0, 1000.0)]
    expected = [np.hstack(ag.value_and_grad(lambda x: f(*x))(point)) for point in points]
    assert_allclose(run(f, points), expected, rtol=1e-13)


@pytest.mark.parametrize("name", ["erf", "erfc"])
def test_the_error_functions_which_javascript_lacks(run, name):
    points = np.linspace(-7, 26, 500).tolist()
    exact = [float(getattr(mpmath, name)(x)) for x in points]
    assert_allclose(run(TABLE[name], [[x] for x in points])[:, 0], exact, rtol=1e-13)


def test_a_root_is_searched_for(run):
    found = run(lambda a: ag.root(lambda x: x**3 + x - a, 1.0), [[2.0], [10.0]])
    assert_allclose(found, [[1, 1 / 4], [2, 1 / 13]])


def test_a_users_primitive_runs_if_it_is_written_with_our_functions(run):
    cube = ag.primitive(lambda x: x**3, lambda x, out: 3 * x * x)
    assert run(cube, [[2.0]]).tolist() == [[8, 12]]


@pytest.mark.parametrize(
    "rule",
    [
        ag.primitive(scipy.special.j0, lambda x, out: -scipy.special.j1(x), name="mine"),
        ag.primitive(ag.sin, lambda x, out: math.cos(x), name="mine"),
        ag.primitive(lambda x: x if x > 0 else 0.0, lambda x, out: ag.step(x), name="mine"),
        ag.primitive(lambda x: x * Value(2.0).data, lambda x, out: float(x), name="mine"),
    ],
)
def test_a_primitive_that_needs_python_is_refused(run, rule):
    with pytest.raises(ValueError, match="mine cannot run in a page"):
        run(rule, [[1.0]])
