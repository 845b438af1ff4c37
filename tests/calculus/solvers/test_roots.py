"""`root`: the implicit function theorem, on every path."""

import copy
import math
import pickle

import mpmath
import numpy as np
import pytest
import scipy.optimize
from pytest import approx

import autograd_core as ag
from autograd_core import EagerWarning, Value, grad, hessian, jacobian, jit, root
from tests.models import Custom, assert_engines_agree, data


def cubic(c):
    return root(lambda s: s**3 + s - c, 1.0)


def bracketed(c):
    return root(lambda s: s**3 + s - c, bracket=(-10, 10))


def kepler(p):
    return root(lambda E: E - p[1] * np.sin(E) - p[0], p[0])


def crossing(p):
    """Where a circle of radius p[0] meets the line y = p[1] x."""
    return root(lambda v: [v[0] ** 2 + v[1] ** 2 - p[0] ** 2, v[1] - p[1] * v[0]], [1.0, 1.0])


def paths_of(compiled):
    return [path for paths in compiled._cache.signatures.values() for path in paths.compiled]


@pytest.mark.parametrize("f", [cubic, bracketed])
def test_derivatives_come_from_the_theorem_even_where_the_guess_is_the_answer(wrap, f):
    for expected in (1.0, 0.25, -0.09375, 0.08203125):
        assert wrap(f)(2.0) == approx(expected, rel=1e-14)
        f = grad(f)
    exact = mpmath.diff(lambda c: mpmath.findroot(lambda s: s**3 + s - c, 1), 2, 4)
    assert wrap(f)(2.0) == approx(float(exact), rel=1e-9)


def test_plain_numbers_give_plain_numbers():
    assert type(x := root(lambda x: x * x - 2, 1)) is float
    assert x == approx(math.sqrt(2), rel=1e-15)
    assert crossing([5.0, 0.75]).tolist() == approx([4, 3], rel=1e-15)


def test_keplers_equation(wrap):
    assert wrap(grad(kepler))([1.0, 0.0]) == approx([1, math.sin(1)], rel=1e-14)
    E = scipy.optimize.brentq(lambda E: E - 0.7 * math.sin(E) - 0.3, 0, 3, xtol=1e-15)
    expected = np.array([1, math.sin(E)]) / (1 - 0.7 * math.cos(E))
    assert wrap(grad(kepler))([0.3, 0.7]) == approx(expected, rel=1e-13)
    assert ag.check_grad(kepler, [0.3, 0.7]).ok


def test_a_vector_against_its_closed_form(wrap):
    def closed(p):
        x = p[0] / ag.sqrt(1 + p[1] ** 2)
        return [x, p[1] * x]

    p = [5.0, 0.75]
    assert wrap(jacobian(crossing))(p) == approx(jacobian(closed)(p), rel=1e-13)
    found = wrap(hessian(lambda p: crossing(p)[1]))(p)
    assert found == approx(hessian(lambda p: closed(p)[1])(p), rel=1e-12, abs=1e-14)


@pytest.mark.parametrize("f", [cubic, bracketed])
def test_one_compiled_path_serves_every_input_with_no_call_to_python(f):
    compiled, c = jit(ag.value_and_grad(f)), np.linspace(-900, 900, 101)
    s, slopes = compiled.map(c)
    assert s**3 + s == approx(c, abs=1e-12)
    assert slopes == approx(1 / (3 * s**2 + 1), rel=1e-14)
    assert np.array(list(map(compiled, c.tolist()))) == approx(np.column_stack([s, slopes]))
    (path,) = set(paths_of(compiled))
    assert not path.calls_python


def test_a_users_primitive_inside_is_not_called_past_a_failed_guard():
    ln = ag.primitive(math.log, lambda x, out: 1 / x)
    compiled = jit(lambda c: root(lambda x: ln(x * c), 1.0) if c > 0 else 0.0)
    assert compiled.map([2.0, -1.0, 0.5]).tolist() == approx([0.5, 0, 2])


def test_a_root_inside_a_root(wrap):
    def inverse(s):  # of cubic, and so s³ + s
        return root(lambda c: cubic(c) - s, 0.0)

    assert wrap(ag.value_and_grad(inverse))(2.0) == approx((10, 13), rel=1e-13)


def test_in_fit():
    model = Custom(lambda m, x: [cubic(m.w * v + m.b) for v in x], w=Value(0.5), b=Value(0.1))
    assert_engines_agree(model, *data(9, 3, 3), batch_size=4)


@pytest.mark.parametrize(
    ("f", "good", "bad", "message"),
    [
        (lambda c: root(lambda x: x * x - c, 3.0), 4.0, -1.0, "did not converge|singular"),
        (lambda c: root(lambda x: x * x - c, 3.0), 4.0, 0.0, "singular"),
        (lambda c: root(lambda x: x - c, bracket=(0, 5)), 2.0, 9.0, "changes sign"),
        (lambda c: root(lambda x: 1 / (x - c) + 0.1, bracket=(-9, 1.3)), 2.0, 0.7, "converge"),
    ],
)
def test_a_failure_is_an_error_on_every_path(f, good, bad, message):
    compiled = jit(grad(f))
    assert compiled(good) == approx(grad(f)(good))
    for call in (f, grad(f), compiled, lambda c: compiled.map([good, c])):
        with pytest.raises(ValueError, match=message):
            call(bad)


def test_a_function_that_branches_on_its_unknown():
    def f(c):
        return root(lambda x: (x if x < 1 else x**3) - c, 0.0)

    assert (grad(f)(0.5), grad(f)(8.0)) == approx((1, 1 / 12))
    compiled = jit(grad(f))
    with pytest.warns(EagerWarning, match="branches on its unknown"):
        assert (compiled(0.5), compiled(8.0)) == approx((1, 1 / 12))


def test_a_branch_on_a_parameter_is_a_guard():
    compiled = jit(lambda c: root(lambda x: x - (c if c > 0 else 2 * c), 0.0))
    assert (compiled(1.0), compiled(-1.0)) == (1, -2)


def test_it_is_one_node_that_draws_explains_and_pickles():
    c = Value(2.0, "c")
    s = cubic(c)
    assert (s.op, s.inputs[0] is c, s.partials) == ("root", True, (0.25,))
    assert ag.draw(s).svg.count('class="node"') == 2
    assert "(1 + 3 · y²) = 0.25" in str(ag.explain(s, c))
    assert "0.25" in ag.stepper(s).frames[-1].caption
    assert ag.diagnose(s).ok
    for c2, s2 in (pickle.loads(pickle.dumps((c, s))), copy.deepcopy((c, s))):
        assert ag.gradients(ag.gradients(s2, c2, create_graph=True), c2) == -0.09375


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((ag.sin,), "needs a guess"),
        ((ag.sin, None, (1, 2, 3)), "two numbers"),
        ((ag.sin, math.nan), "finite"),
        ((lambda v: v[0], [1.0, 2.0]), "as many equations"),
        ((ag.sin, np.zeros(1000)), "1 to 50 unknowns"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        root(*arguments)


@pytest.mark.parametrize("n", [5, 12])
def test_many_unknowns_to_second_order(n, wrap):
    A = 3 * np.eye(n) + np.random.default_rng(0).normal(size=(n, n)) / n

    def f(c):  # exp(x) solves a linear system
        return np.sum(root(lambda x: A @ np.exp(x) - c * A.sum(axis=1), np.zeros(n)))

    assert wrap(ag.value_and_grad(grad(f)))(1.5) == approx((n / 1.5, -n / 1.5**2), rel=1e-11)


@pytest.mark.slow
def test_fifty_unknowns():
    def middle(c):  # a string under a load that stiffens it
        return root(lambda u: np.diff(np.pad(u, 1), 2) - u**3 + c, np.zeros(50))[25]

    value, slope = jit(ag.value_and_grad(middle))(8.0)
    assert (value, slope) == approx((2, 1 / 12)) == ag.value_and_grad(middle)(8.0)


def test_a_large_system_that_is_singular_is_refused(wrap):
    def f(c):
        return root(lambda x: [*(x[:-1] - x[1:]), x[-1] * c - x[0] + 1 - c], np.zeros(6))[0]

    f = wrap(f)
    assert f(2.0) == approx(1)
    with pytest.raises(ValueError, match="singular"):
        f(1.0)
