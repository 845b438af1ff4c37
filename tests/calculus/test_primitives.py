import math
import pickle

import pytest
import scipy.optimize
import scipy.special
from pytest import approx

import autograd_core as ag
import nn
from autograd_core import Value, grad, hessian, jit, primitive

opaque_j0 = primitive(scipy.special.j0, lambda x, out: -scipy.special.j1(x))
j0 = primitive(scipy.special.j0, lambda x, out: -j1(x))
j1 = primitive(scipy.special.j1, lambda x, out: j0(x) - out / x)


def test_a_users_primitive(wrap):
    assert wrap(grad(opaque_j0))(2.0) == approx(-scipy.special.j1(2.0))
    assert wrap(lambda x: 2 * grad(opaque_j0)(x))(2.0) == approx(-2 * scipy.special.j1(2.0))
    assert wrap(grad(grad(grad(j0))))(2.0) == approx(scipy.special.jvp(0, 2.0, 3))
    with pytest.raises(TypeError, match="j0 has no second derivative"):
        wrap(hessian(opaque_j0))(2.0)
    with pytest.raises(TypeError, match="j0 has no second derivative"):
        wrap(grad(grad(grad(opaque_j0))))(2.0)


def test_a_partial_may_branch_and_is_ieee(wrap):
    huber = primitive(
        lambda x, k: x * x / 2 if abs(x) < k else k * (abs(x) - k / 2),
        lambda x, k, out: x if abs(x) < k else k * (1 if x > 0 else -1),
        lambda x, k, out: 0 if abs(x) < k else abs(x) - k,
    )
    slope = wrap(grad(huber, wrt=(0, 1)))
    assert [slope(0.5, 1.0), slope(-3.0, 1.0)] == [(0.5, 0), (-1, 2)]
    cbrt = primitive(math.cbrt, lambda x, out: 1 / (3 * out * out))
    with pytest.warns(ag.NonFiniteWarning, match="cbrt"):
        assert wrap(grad(cbrt))(0.0) == math.inf


def test_an_exception_in_a_primitive_reaches_the_caller():
    strict_log = primitive(math.log, lambda x, out: 1 / x)
    compiled = jit(grad(strict_log))
    assert compiled.map([1.0, 2.0, 4.0]).tolist() == [1, 0.5, 0.25]
    model = nn.Neuron(1, strict_log)
    model.w = [1.0]
    for call in (
        lambda: strict_log(Value(-1.0)),
        lambda: compiled(-1.0),
        lambda: compiled.map([1.0, -1.0]),
        lambda: model.predict([[1.0], [-1.0]]),
        lambda: nn.fit(model, [[1.0], [-1.0]], [0, 0]),
    ):
        with pytest.raises(ValueError, match="domain|positive"):
            call()
    guarded = jit(lambda x: strict_log(x) if x > 0 else x)
    assert [guarded(1.0), guarded(-1.0), *guarded.map([1.0, -2.0])] == [0, -1, 0, -2]


def test_a_badly_declared_primitive_is_refused():
    with pytest.raises(TypeError, match="one partial function for each operand"):
        primitive(math.sin)
    with pytest.raises(TypeError, match="and then the output"):
        primitive(math.sin, lambda x: ag.cos(x))


def lopsided(x):
    return 2**x / math.log(2) - 3 * math.log(5 - x)


def lopsided_slope(x, out):
    return 2**x + 3 / (5 - x)


def test_a_users_primitive_pickles_and_its_partial_keeps_operands_in_order():
    f = pickle.loads(pickle.dumps(primitive(lopsided, lopsided_slope, latex="L({0})")))
    assert (f.name, f.latex, f(3.0)) == ("lopsided", "L({0})", lopsided(3.0))
    assert jit(grad(f))(3.0) == approx(9.5)
    assert jit(hessian(f))(3.0) == approx(8 * math.log(2) + 0.75)
    x = Value(3.0, label="x")
    assert "3 / (5 − x)" in str(ag.explain(f(x), x))


def test_a_primitive_may_call_grad(wrap):
    def cubic(s):
        return s**3 + s

    def solve(c):
        s = 0.0
        for _ in range(30):
            s -= (cubic(s) - c) / grad(cubic)(s)
        return s

    inverse = primitive(solve, lambda c, s: 1 / grad(cubic)(s))
    assert wrap(grad(inverse))(2.0) == approx(0.25)
    assert wrap(grad(grad(inverse)))(2.0) == approx(-0.09375)
