"""Generated programs hold every way of differentiating to each other, and to mpmath."""

import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import autograd_core as ag
from autograd_core import Value, check_grad, explain, grad, hessian, jit, value_and_grad
from autograd_core.backward import topological_order
from autograd_core.testing import expressions
from tests import oracle
from tests.tiers import TIERS, use_tier

pytestmark = pytest.mark.filterwarnings("ignore::autograd_core.NonFiniteWarning")
programs = expressions(n_inputs=2, max_steps=10, branches=True)
# Most of Hypothesis's floats between -3 and 3 are tiny, and so too ill-conditioned to compare.
ordinary = st.floats(0.05, 3) | st.floats(-3, -0.05)
edges = st.sampled_from([0.0, -0.0, 1.0, -1.0, 2.0, 800.0, -800.0, math.inf, math.nan])
awkward = ordinary | st.floats(-3, 3) | edges


class Tally(Counter):
    """A test that skips most of its points checks little, so the skips are counted."""

    def keeps(self, is_kept):
        self[bool(is_kept)] += 1
        return is_kept

    def assert_kept(self, share):
        assert self[True] >= share * self.total() > 0, f"{self[False]} of {self.total()} skipped"


def graph_of(program, point):
    leaves = [Value(x) for x in point]
    return leaves, program(leaves) + Value(0.0)


def sum_of_path_sizes(y, leaves):
    """What the gradient would be if nothing cancelled: the scale of its rounding error."""
    sizes = {y: 1.0}
    for node in reversed(topological_order([y])):
        for operand, partial in zip(node.inputs, node.partials, strict=True):
            term = abs(sizes[node] * partial) if sizes[node] and partial else 0.0
            sizes[operand] = sizes.get(operand, 0.0) + term
    return np.array([sizes.get(leaf, 0.0) for leaf in leaves])


def assert_same_slopes(found, expected, scale):
    """Where sizes overflow, the order of addition decides between inf, nan and a number."""
    is_limit = np.isfinite(scale) & np.isnan(expected)  # of 0 × ∞
    assert np.isnan(np.asarray(found)[is_limit]).all(), (found, expected)
    is_settled = np.isfinite(scale) & ~is_limit
    error = np.abs(np.asarray(found)[is_settled] - expected[is_settled])
    assert (error <= 1e-14 * scale[is_settled] + 1e-300).all(), (found, expected)


def test_every_path_agrees_with_backward():
    every_path_agrees_with_backward(tally := Tally())
    tally.assert_kept(0.7)


@given(
    programs, st.lists(st.tuples(awkward, awkward), min_size=1, max_size=4), st.sampled_from(TIERS)
)
def every_path_agrees_with_backward(tally, program, points, tier):
    with pytest.MonkeyPatch.context() as patch:
        use_tier(patch, tier)
        compiled = jit(value_and_grad(program))
        results = [compiled(point) for point in points]
    for point, (value, slopes) in zip(points, results, strict=True):
        leaves, y = graph_of(program, point)
        y.backward()
        expected, scale = np.array([leaf.grad for leaf in leaves]), sum_of_path_sizes(y, leaves)
        has_hypot = "hypot" in repr(program) or "atan2" in repr(program)  # Python's is not libm's
        if tally.keeps(not has_hypot or is_well_conditioned(program, point)):
            assert_allclose(
                value, y.data, rtol=1e-9 if has_hypot else 1e-14, atol=1e-12 * has_hypot
            )
            assert_same_slopes(slopes, expected, (scale + 1) * 1e6 if has_hypot else scale)
        assert_same_slopes([x.data for x in grad(program)(leaves)], expected, scale)
        explanations = [explain(y, leaf) for leaf in leaves]
        assert_allclose([explanation.value for explanation in explanations], expected, rtol=0)
        totals = [sum(path.product for path in e.paths) + e.remainder for e in explanations]
        assert_same_slopes(totals, expected, scale + 1e-200)


def is_well_conditioned(program, point):
    """No operation's number or slope is so large that it would magnify a rounding much."""
    order = topological_order([graph_of(program, point)[1]])
    sizes = [abs(x) for node in order for x in (node.data, *node.partials)]
    return all(size < 30 for size in sizes) and all(x == 0 or x > 1e-100 for x in sizes)


def test_map_agrees_with_eager():
    map_agrees_with_eager(tally := Tally())
    tally.assert_kept(0.35)


@given(programs, st.lists(st.tuples(ordinary, ordinary), min_size=1, max_size=10), st.booleans())
def map_agrees_with_eager(tally, program, points, is_promoted):
    with pytest.MonkeyPatch.context() as patch:
        use_tier(patch, "straight-line" if is_promoted else "first")
        values, slopes = jit(value_and_grad(program)).map(points)
    for point, value, slope in zip(points, values, slopes, strict=True):
        expected_value, expected_slope = value_and_grad(program)(point)
        if tally.keeps(is_well_conditioned(program, point)):
            assert_allclose([value, *slope], [expected_value, *expected_slope], 1e-9, 1e-9)


def test_derivatives_agree_with_mpmath():
    derivatives_agree_with_mpmath(tally := Tally())
    tally.assert_kept(0.25)


@given(programs, st.tuples(ordinary, ordinary))
def derivatives_agree_with_mpmath(tally, program, point):
    assume("stop_gradient" not in repr(program))
    assume(is_well_conditioned(program, point) or tally.keeps(False))

    def exact(*x):
        return program.evaluate(x, oracle.OPERATIONS)

    try:
        first = [oracle.derivative(exact, point, i) for i in (0, 1)]
        second = [[oracle.derivative(exact, point, i, j) for j in (0, 1)] for i in (0, 1)]
    except oracle.Undefined:
        assume(tally.keeps(False))
    tally.keeps(True)
    assert_allclose(grad(program)(point), first, 1e-8, 1e-9)
    assert_allclose(hessian(program)(point), second, 1e-7, 1e-7)
    assert_allclose(jit(hessian(program))(point), second, 1e-7, 1e-7)
    assert check_grad(program, point).ok


@given(expressions(1, operations=[ag.sin, ag.hypot, lambda a, b: a * b], max_steps=3))
def test_expressions_take_the_users_operations(expression):
    assert {operation for operation, _ in expression.steps} & {ag.exp, ag.cos} == set()
    assert expression([Value(0.5)]).data == expression([0.5])
