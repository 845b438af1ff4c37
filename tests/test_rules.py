"""The rule table against mpmath, and its stated edges, on every path."""

import contextlib
import math
from functools import cache
from itertools import product

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx

import autograd_core as ag
import nn
from autograd_core import Value, grad, hessian, jit, ops, primitive, value_and_grad
from autograd_core.rule import TABLE
from autograd_core.testing import assert_gradients
from tests import oracle

NAN, INF = math.nan, math.inf
RULES = sorted(TABLE.keys() & oracle.OPERATIONS.keys())


def check_against_mpmath(rule, name, point):
    exact, indices = oracle.OPERATIONS[name], range(len(point))
    expected_value = float(exact(*point))
    value, slopes = value_and_grad(lambda x: rule(*x))(point)
    assert value == approx(expected_value, rel=1e-14, abs=1e-300)
    expected = [oracle.derivative(exact, point, i) for i in indices]
    assert slopes == approx(expected, rel=1e-12, abs=1e-40)
    expected = [[oracle.derivative(exact, point, i, j) for j in indices] for i in indices]
    rounding = 1e-14 * max(1, np.abs(expected).max())  # an entry may be a difference of the others
    assert hessian(lambda x: rule(*x))(point) == approx(np.array(expected), rel=1e-9, abs=rounding)


@pytest.mark.parametrize("name", RULES)
@given(data=st.data())
def test_value_slope_and_curvature_match_mpmath(name, data):
    number = st.floats(-1, 1) | st.floats(0, 3) | st.floats(-25, 25)
    point = [data.draw(number) for _ in TABLE[name].partials]
    try:
        check_against_mpmath(TABLE[name], name, point)
    except oracle.Undefined:
        assume(False)


def test_the_oracle_covers_every_public_primitive():
    public = {getattr(ag, name) for name in ag.__all__} & set(TABLE.values())
    assert {rule.name for rule in public} - set(RULES) == {"stop_gradient"}


def test_planted_faults_are_caught():
    wrong_first = primitive(math.sin, lambda x, out: ag.cos(x) * 1.0001)
    bad_cosine = primitive(math.cos, lambda x, out: ag.sin(x))
    wrong_second = primitive(math.sin, lambda x, out: bad_cosine(x))
    for planted in (wrong_first, wrong_second):
        with pytest.raises(AssertionError):
            check_against_mpmath(planted, "sin", [0.7])
    with pytest.raises(AssertionError, match="order 1"):
        assert_gradients(wrong_first, 0.7)
    assert_gradients(wrong_second, 0.7)
    with pytest.raises(AssertionError, match="order 2"):
        assert_gradients(wrong_second, 0.7, order=2)


def by_backward(f, point):
    leaves = [Value(x) for x in point]
    y = f(*leaves)
    y.backward()
    return y.data, [leaf.grad for leaf in leaves]


def by_create_graph(f, point):
    value, slopes = value_and_grad(lambda x: f(*x))([Value(x) for x in point])
    return value.data, [slope.data for slope in slopes]


def by_jit(f, point):
    return jit(value_and_grad(lambda x: f(*x)))(point)


def by_map(f, point):
    values, slopes = jit(value_and_grad(lambda x: f(*x))).map([point] * 3)
    return values[2], slopes[2]


def by_fit(f, point):
    class Model(nn.Module):
        def __init__(self):
            self.w = [Value(x) for x in point]

        def forward(self, x):
            return f(*self.w)

    class KeepGradient(nn.Optimizer):
        def update(self, weight, grad, memory, step):
            return grad, memory

    model = Model()
    history = nn.fit(
        model, [[0]], [0], loss=lambda p, t: p, optimizer=KeepGradient(model.w, 1), epochs=1
    )
    return history.loss[0], [w.data for w in model.w]


CASES = [
    (
        lambda a, b: ag.log(a) + a * b - ag.sin(b),
        (2, 5),
        11.652071455223084,
        (5.5, 1.7163378145367738),
    ),
    (lambda x: x**0 + x**1 + x**2, (0,), 1, (1,)),
    (lambda x, y: x**y, (0, 2), 0, (0, 0)),
    (lambda x, y: x**y, (2, 3), 8, (12, 5.545177444479562)),
    (lambda x: x**-3, (-2,), -0.125, (-0.1875,)),
    (lambda x: x**-2 + x**-1 + x**3 + x**4, (-2,), 7.75, (-20,)),
    (lambda x: x**0.5, (-4,), NAN, (NAN,)),
    (lambda x: x ** (1 / 3), (-8,), NAN, (NAN,)),
    (lambda x: x / 49, (49,), 1, (1 / 49,)),
    (ag.tanh, (20,), 1, (1.6993417021166356e-17,)),
    (ag.tanh, (1000,), 1, (0,)),
    (ag.sigmoid, (50,), 1, (1.9287498479639178e-22,)),
    (lambda x: ag.sigmoid(-x), (1000,), 0, (0,)),
    (lambda x: 1 / (1 + ag.exp(-x)), (-1000,), 0, (0,)),
    (ag.expm1, (-50,), -1, (1.9287498479639178e-22,)),
    (ag.softplus, (0,), math.log(2), (0.5,)),
    (ag.softplus, (1000,), 1000, (1,)),
    (ag.log, (0,), -INF, (INF,)),
    (ag.exp, (1000,), INF, (INF,)),
    (lambda x: 1 / x, (0,), INF, (-INF,)),
    (ag.asin, (1,), math.pi / 2, (INF,)),
    (ag.atan2, (1e-200, 1e-200), math.pi / 4, (5e199, -5e199)),
    (lambda x: ag.where(x > 0, ag.sqrt(x), x), (-1,), -1, (1,)),
    (lambda x: ag.sqrt(ag.relu(x)), (-1,), 0, (0,)),
    (lambda x: ag.relu(x) + abs(x) + ag.step(x), (0,), 0, (0,)),
    (ag.maximum, (1, 1), 1, (0.5, 0.5)),
    (ag.minimum, (1, 1), 1, (0.5, 0.5)),
    (lambda x: x * ag.stop_gradient(x), (3,), 9, (3,)),
    (lambda x: nn.binary_cross_entropy(x, 1), (1,), 0, (-1,)),
    (lambda x: nn.binary_cross_entropy(x, 0), (0,), 0, (1,)),
    (lambda x: nn.binary_cross_entropy_with_logits(x, 0), (1000,), 1000, (1,)),
    (lambda x: nn.cross_entropy([x, 0], [0, 1]), (1000,), 1000, (1,)),
    (lambda x: nn.cross_entropy([x, -INF, 0], 2), (0,), math.log(2), (0.5,)),
]


@pytest.mark.parametrize("path", [by_backward, by_create_graph, by_jit, by_map, by_fit])
@pytest.mark.parametrize(("f", "point", "value", "slopes"), CASES)
@pytest.mark.filterwarnings("ignore:no weight gets any gradient")
def test_awkward_numbers(path, f, point, value, slopes):
    expectation = contextlib.nullcontext()
    if not np.isfinite([value, *slopes]).all():
        is_fit = path is by_fit
        expectation = (
            pytest.raises(nn.DivergenceError) if is_fit else pytest.warns(ag.NonFiniteWarning)
        )
    with expectation:
        found, found_slopes = path(f, [float(x) for x in point])
        assert [found, *found_slopes] == approx([value, *slopes], rel=1e-14, abs=0, nan_ok=True)
        assert found == 1 or value != 1


@pytest.mark.parametrize("path", [by_backward, by_create_graph, by_jit, by_map, by_fit])
@pytest.mark.filterwarnings("ignore:no weight gets any gradient")
def test_every_path_takes_a_limit_of_zero(path):
    found, slopes = path(lambda x: x * ag.sqrt(x), [0.0])
    assert [found, *slopes] == [0, 0]


def test_cs231n_neuron():
    def neuron(w0, w1, w2, x0, x1):
        return ag.sigmoid(w0 * x0 + w1 * x1 + w2)

    value, slopes = by_backward(neuron, [2, -3, -3, -1, -2])
    assert [value, *slopes] == approx([0.73, -0.20, -0.39, 0.20, 0.39, -0.59], abs=0.005)


def test_kinks_pass_nan_on():
    for f in (
        ag.relu,
        abs,
        ag.step,
        lambda x: ag.maximum(x, 0),
        lambda x: ag.maximum(0, x),
        lambda x: ag.minimum(x, 0),
        lambda x: ag.minimum(0, x),
    ):
        assert math.isnan(f(Value(NAN)).data)


EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, -2.0, 3.0, 5e-324, 710.0, -745.0, 1e308, -1e308, INF, -INF, NAN]


@pytest.mark.parametrize("rule", [rule for rule in TABLE.values() if not rule.variadic], ids=repr)
@pytest.mark.filterwarnings("ignore::autograd_core.NonFiniteWarning")
def test_edges_are_ieee_and_the_same_compiled(rule):
    operands = [
        [0.0, 1.0] if rule is ops.select and i == 0 else EDGES for i in range(len(rule.partials))
    ]
    points = np.array(list(product(*operands)))
    f = value_and_grad(lambda x: rule(*x))
    eager = np.array([np.hstack(f(point)) for point in points])
    if rule.ufunc:
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(eager[:, 0], rule.ufunc(*points.T), rtol=1e-14, atol=1e-320)
    compiled = jit(f)
    np.testing.assert_allclose([np.hstack(compiled(x)) for x in points], eager, rtol=1e-15, atol=0)
    np.testing.assert_allclose(
        np.column_stack(compiled.map(points)), eager, rtol=4e-15, atol=1e-320
    )


@cache
def nth(f, order):
    return f if order == 0 else grad(nth(f, order - 1))


@pytest.mark.parametrize("wrap", [lambda f: f, jit])
def test_higher_derivatives(wrap):
    def bell(x):
        return ag.exp(-(x**2))

    assert [wrap(nth(bell, order))(0.0) for order in (1, 2, 3, 4)] == [0, -2, 0, 12]
    mixed = wrap(hessian(lambda p: p[0] ** p[1]))([23.0, 0.0])
    assert [mixed[0, 1], mixed[1, 0]] == approx([1 / 23] * 2, rel=1e-15)
    assert wrap(grad(lambda x: x * grad(lambda y: x + y)(x)))(1.0) == 1
    assert wrap(grad(lambda x: x * grad(lambda y: x * y)(2.0)))(1.0) == 2
    assert wrap(nth(lambda x: ag.where(x > 0, ag.sqrt(x), x**3), 2))(-1.0) == -6
    assert wrap(nth(ag.tanh, 2))(1000.0) == 0
    # The first derivative's factor is 0 here, but the factor's own derivative is not.
    assert wrap(nth(lambda x: ag.cos(ag.sin(x)), 2))(0.0) == -1
