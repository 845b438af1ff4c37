"""`root` on hard searches, and at each way of failing."""

import math
import pickle

import mpmath
import numpy as np
import pytest

import autograd_core as ac
from autograd_core import Value, grad, hessian, jacobian, jit, root
from autograd_core.native.codegen import lowering

pytestmark = pytest.mark.filterwarnings("error")
close = np.testing.assert_allclose


@pytest.fixture
def no_python(monkeypatch):
    monkeypatch.setattr(lowering, "_call_python", None)


def cubic(c):
    return root(lambda s: s**3 + s - c, 1.0)


def bracketed_cubic(c):
    return root(lambda s: s**3 + s - c, bracket=(-10, 10))


def crossing(p):
    """Where a circle meets a line. The first equation has no x[0], so it needs a pivot."""
    return root(lambda x: [x[1] - p[1], x[0] ** 2 + x[1] ** 2 - p[0] ** 2], [1.0, 0.0])


def crossing_by_hand(p):
    return [ac.sqrt(p[0] ** 2 - p[1] ** 2), p[1]]


@pytest.mark.parametrize("solution", [cubic, bracketed_cubic])
@pytest.mark.parametrize("c", [2.0, -7.5])
def test_derivatives_of_every_order(solution, c, no_python):
    def exact(c):
        return mpmath.findroot(lambda s: s**3 + s - c, 1)

    for order in range(5):
        with mpmath.workdps(40):
            expected = float(mpmath.diff(exact, c, order))
        assert type(solution(c)) is float
        close(solution(c), expected, rtol=1e-13)
        if order in (0, 1, 3):
            close([jit(solution)(c), *jit(solution).map([c])], expected, rtol=1e-13)
        solution = grad(solution)


def test_a_root_is_one_node_whose_inputs_are_what_f_closes_over():
    m, e = Value(1.0), Value(0.0)
    anomaly = root(lambda x: x - e * ac.sin(x) - m, m.data)
    anomaly.backward()
    assert anomaly.op == "root" and set(anomaly.inputs) == {m, e}
    assert (anomaly.data, m.grad, e.grad) == (1.0, 1.0, math.sin(1.0))


def test_no_gradient_passes_through_the_guess_or_the_bracket():
    assert grad(lambda c: root(lambda x: x * x - 4, c, (c - 1, c + 9)))(2.5) == 0.0


def test_a_vector(no_python):
    p = np.array([5.0, 3.0])
    assert crossing(p).dtype == float
    close(crossing(p), [4, 3])
    for of in (jacobian, lambda f: hessian(lambda p: f(p)[0] * f(p)[1])):
        expected = of(crossing_by_hand)(p)
        for found in (of(crossing)(p), jit(of(crossing))(p), jit(of(crossing)).map([p, p + 1])[0]):
            close(found, expected, atol=1e-14)


@pytest.mark.parametrize(
    ("f", "guess", "bracket", "expected"),
    [
        (ac.atan, 50.0, None, 0.0),  # plain Newton diverges
        (lambda x: ac.log(x) + 5, 9.0, None, math.exp(-5)),  # and here leaves the domain
        (lambda x: ac.exp(x) - 1, 3.0, None, 0.0),
        (lambda x: 1e-200 * (x * x - 2), 1.0, None, 2**0.5),
        (lambda x: x * x - 1e-40, 1.0, None, 1e-20),
        (lambda x: x * x - 1e40, 1.0, None, 1e20),
        (lambda x: x**3 - 2 * x + 2, 0.0, (-3, 3), -1.7692923542386314),  # Newton cycles
        (lambda x: x * x - 2, 0.0, (5, 0), 2**0.5),
        (ac.sin, 1.6, (1.5, 4), math.pi),
        (ac.log, None, (0, 50), 1.0),
        (lambda x: x - 1, None, (1, 2), 1.0),
        (lambda x: ac.maximum(x - 1, 3 * (x - 1)), 4.0, None, 1.0),  # at a kink
        (
            lambda x: [1e9 * (x[0] + x[1] - 0.3), ac.sin(x[1]) + x[0] - 0.3 + x[1]],
            [1, 1],
            None,
            [0.3, 0],
        ),
    ],
)
def test_hard_searches(f, guess, bracket, expected):
    close(root(f, guess, bracket), expected, rtol=1e-14, atol=0 if np.all(expected) else 1e-15)


@pytest.mark.parametrize(
    ("solution", "good", "bad", "message"),
    [
        (lambda c: root(lambda x: x * x - c, 3.0), 2.0, -1.0, "did not converge"),
        (lambda c: root(lambda x: x * x - c, 3.0), 2.0, math.nan, "did not converge"),
        (lambda c: root(lambda x: x * x - c, 3.0), 2.0, 0.0, "singular slope"),
        (lambda c: root(lambda x: x * x - 2 * x + c, 3.0), 0.5, 1.0, "singular slope at"),
        (lambda c: root(lambda x: x * x - 2, c), 1.0, 0.0, "singular slope at"),
        (lambda c: root(lambda x: x * x - c, bracket=(0, 2)), 2.0, 5.0, r"sign, got f\(0\) = -5"),
        (lambda c: root(lambda x: ac.tan(x), bracket=(c, c + 1)), 3.0, 1.0, "a pole"),
        (lambda c: root(lambda x: x + ac.step(x) - c, bracket=(-3, 4)), 2.0, 0.5, "a jump"),
        (
            lambda c: root(
                lambda x: [0.1 * x[0] + 0.7 * x[1] - 1, 0.3 * x[0] + c * x[1] - 3], [0, 0]
            ),
            1.0,
            2.1,
            "singular slope at",
        ),
    ],
)
def test_a_failure_is_an_error_on_every_path(solution, good, bad, message):
    compiled = jit(solution)
    close(compiled(good), solution(good))
    for run in (solution, jacobian(solution), compiled, lambda c: compiled.map([good, c, good])):
        with pytest.raises(ValueError, match=message):
            run(bad)


def test_it_is_traced_once_for_all_inputs(no_python):
    c = np.random.default_rng(0).normal(0, 100, 1001)
    slope = jit(ac.value_and_grad(cubic))
    x, dx = slope.map(c)
    close(x**3 + x, c, rtol=1e-14)
    close(dx, 1 / (3 * x**2 + 1), rtol=1e-14)
    assert len(slope._cache.paths_for((1.0,), {}, []).compiled) == 1


@pytest.mark.parametrize("where", [{"guess": -3.0}, {"bracket": (-5, 9)}])
def test_a_branch_on_the_unknown(where):
    def solution(c):
        return root(lambda x: (x * x + x if x > 0 else 3 * x) - c, **where)

    close([solution(6.0), grad(solution)(6.0), grad(grad(solution))(6.0)], [2, 0.2, -2 / 125])
    with pytest.warns(ac.EagerWarning, match="branches on its unknown"):
        close(jit(grad(solution)).map([-3.0, 6.0]), [1 / 3, 0.2])


def test_a_branch_on_anything_else_compiles(no_python):
    slope = jit(grad(lambda c: root(lambda x: (2 * x if c > 0 else 4 * x) - c, 0.0)))
    assert slope.map([1.0, -1.0, 2.0]).tolist() == [0.5, 0.25, 0.5]


def test_roots_and_gradients_inside_f(no_python):
    def undone(c):
        return root(lambda y: cubic(y) - c, 0.0)  # c³ + c

    def lowest(c):
        return root(grad(lambda x: ac.exp(x) - c * x), 0.0)  # log c

    for f, slope, bend in [(undone, 13, 12), (lowest, 0.5, -0.25)]:
        close([grad(f)(2.0), jit(grad(f))(2.0), grad(grad(f))(2.0)], [slope, slope, bend])
    assert type(lowest(2.0)) is float


def test_a_users_primitive_inside_f():
    cube = ac.primitive(lambda x: math.pow(x, 3), lambda x, out: 3 * math.pow(x, 2))
    slope = grad(lambda c: root(lambda x: cube(x) - c, 1.0))
    close([slope(8.0), *jit(slope).map([8.0] * 9)], 1 / 12)


def test_a_graph_pickles():
    c = Value(2.0)
    c, x = pickle.loads(pickle.dumps((c, cubic(c))))
    assert x._rule is cubic(c)._rule  # so compiled code is shared too
    assert ac.gradients(ac.gradients(x, c, create_graph=True), c) == -0.09375


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((3.0, 1.0), TypeError, "needs a function"),
        ((ac.sin,), TypeError, "needs a guess"),
        ((ac.sin, "1"), TypeError, "guess needs a real number"),
        ((ac.sin, None, (1, 2, 3)), ValueError, "two numbers"),
        ((ac.sin, None, (0, math.inf)), ValueError, "must be finite"),
        ((ac.sin, [1, 2], (0, 4)), ValueError, "one unknown"),
        ((ac.sin, np.ones(51)), ValueError, "1 to 50 unknowns"),
        ((sum, [1, 2]), ValueError, "as many equations"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        root(*arguments)
