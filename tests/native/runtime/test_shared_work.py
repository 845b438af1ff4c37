"""What is emitted once, and what is skipped, with no effect on any lane's result."""

import math

import mpmath
import numpy as np
import pytest
from scipy import special

from autograd_core import grad, jit, ops
from autograd_core.arrays import elementary, special_gamma
from autograd_core.arrays.special import log_expit, xlogy
from autograd_core.native.codegen.lowering import MathModule
from autograd_core.native.codegen.machine import assembly
from autograd_core.native.codegen.real import Real
from tests.native.codegen.test_vector_pairs import EDGES, across, worst_ulps
from tests.native.conftest import TARGETS

pytestmark = pytest.mark.filterwarnings("ignore::autograd_core.NonFiniteWarning")


def emitted(work):
    function = MathModule(4).function("f", "ptr")
    work(*[(function.parameters[0] + 4 * i).load(Real, 4) for i in range(2)])
    return "\n".join(function.lines)


def with_slopes(rule, *operands):
    out = rule(*operands)
    return out, rule.slopes(operands, out, range(len(operands)))


def count_exponentials(text):
    return text.count(Real.constant(None, 1 / math.log(2), 4).name)


def count_logarithms(text):
    return text.count(Real.constant(None, 2.0**54, 4).name)


@pytest.mark.parametrize(
    "work",
    [
        lambda a, b: with_slopes(elementary.logaddexp, a, b),
        lambda a, b: (with_slopes(elementary.logaddexp, a, b), ops.sigmoid(-(b - a))),
        lambda a, b: (with_slopes(elementary.logaddexp, a.like(0.0), b), ops.sigmoid(b)),
        lambda a, b: (with_slopes(ops.softplus, a), with_slopes(ops.sigmoid, a)),
        lambda a, b: with_slopes(log_expit, a),
    ],
)
def test_the_logistic_family_shares_one_exponential_with_its_slopes(work):
    assert count_exponentials(emitted(work)) == 1


def test_tanh_shares_one_exponential_with_its_slope():
    """The slope's `cosh` is emitted, but nothing uses it, so this counts in the machine code."""
    module = MathModule(4)
    (cells,) = module.function("f", "ptr").parameters
    out, (slope,) = with_slopes(ops.tanh, cells.load(Real, 4))
    cells.store(out)
    (cells + 4).store(slope)
    text = assembly(module, TARGETS["avx2"])
    assert (text.count("vpsllq"), text.count("vdivpd")) == (1, 2)  # a shift makes the power of 2


@pytest.mark.parametrize("rule", [ops.power, xlogy], ids=repr)
def test_a_value_shares_one_logarithm_with_its_slopes(rule):
    assert count_logarithms(emitted(lambda a, b: with_slopes(rule, a, b))) == 1


def test_a_long_form_is_called_once_for_each_operand():
    text = emitted(lambda a, b: [special_gamma.digamma(x) for x in (a, b, a)])
    assert text.count("@form.digamma") == 2


def test_logaddexp_has_numpys_edges(target):
    points = np.array([(a, b) for a in EDGES for b in EDGES])
    with np.errstate(all="ignore"):
        expected = np.logaddexp(*points.T)
    found = across(elementary.logaddexp, *points.T)
    np.testing.assert_allclose(found, expected, rtol=1e-15)


BRANCHING = {
    "gammaln": special_gamma.gammaln,
    "digamma": special_gamma.digamma,
    "trigamma": special_gamma.trigamma,
    "pow": lambda x: ops.power(x, 7.0),
    "sin": ops.sin,
}


@pytest.mark.parametrize("name", BRANCHING)
def test_a_lane_has_the_same_bits_whatever_its_neighbours_and_however_many(name):
    random, f = np.random.default_rng(0), BRANCHING[name]
    x = random.permutation(np.append(EDGES, random.normal(6, 6, 256 - len(EDGES))))
    alone = across(f, np.repeat(x, 2), lanes=2)[::2]
    np.testing.assert_allclose(alone, [f(point) for point in x.tolist()], rtol=1e-12)
    for lanes in (4, 8):
        assert list(map(repr, across(f, x, lanes=lanes))) == list(map(repr, alone))


@pytest.mark.parametrize(
    ("f", "exact", "bound"),
    [
        (special.gammaln, mpmath.loggamma, 6),
        (special.digamma, mpmath.digamma, 4),
        (grad(special.digamma), lambda x: mpmath.psi(1, x), 8),
        (grad(grad(special.digamma)), lambda x: mpmath.psi(2, x), 10),
        (lambda x: special.ndtr(-x), lambda x: mpmath.ncdf(-min(x, 50)), 6),
    ],
)
def test_ulps_of_special_functions_above_zero(target, f, exact, bound):
    random = np.random.default_rng(0)
    x = np.append(random.uniform(0, 12, 60), np.exp(random.uniform(-30, 40, 15)))
    assert worst_ulps(jit(lambda x: f(x)).map(x), exact, x) <= bound


@pytest.mark.parametrize(
    "f",
    [
        special_gamma.gammaln,
        special_gamma.digamma,
        lambda x: special_gamma.zeta(3.0, x),
        lambda x: elementary.logaddexp(0.0, x),
    ],
)
def test_a_plain_call_keeps_the_bits_of_eager_code(f):
    points, compiled = np.random.default_rng(0).normal(4, 8, 200).tolist(), jit(f)
    assert list(map(compiled, points)) == list(map(f, points))
