"""How exact `pow`, `erfc`, `log2` and `log10` are across lanes."""

import math
from itertools import product

import mpmath
import numpy as np
import pytest

import autograd_core as ag
from autograd_core.arrays.elementary import log2, log10
from autograd_core.native.codegen.lowering import MathModule
from autograd_core.native.codegen.machine import Code, address_of, current_target
from autograd_core.native.codegen.real import Real

SIZES = [0, 5e-324, 1e-300, 0.5, 1 - 2**-53, 1, 1 + 2**-52, 2, 2.5, 3, 2**53 - 1, 2**53, 1.7e308]
EDGES = [*[sign * float(size) for size in [*SIZES, math.inf] for sign in (1, -1)], math.nan]


def worst_ulps(found, exact, points):
    with mpmath.workdps(50):
        expected = [exact(*map(mpmath.mpf, np.atleast_1d(point).tolist())) for point in points]
        pairs = zip(found.tolist(), expected, strict=True)
        return np.max([float(abs(a - b) / math.ulp(float(b))) for a, b in pairs])


def across(f, *columns, lanes=None):
    """`f` by its vector form alone: `.map` may work out a row that is not finite in other ways."""
    target = current_target()
    lanes, module = lanes or target.lanes, MathModule(target.lanes)
    arrays = [np.append(column, np.ones(-len(column) % lanes)) for column in columns]
    function = module.function("f", *["ptr"] * len(arrays))
    with function.loop(len(arrays[0]), lanes) as first:
        operands = [(cells + first).load(Real, lanes) for cells in function.parameters]
        (function.parameters[0] + first).store(f(*operands))
    Code(module, target).function("f")(*map(address_of, arrays))
    return arrays[0][: len(columns[0])]


def powers(points):
    return across(ag.ops.power, *np.array(points, float).T)


def test_pow_is_within_1_ulp_up_to_overflow_and_underflow(target):
    random = np.random.default_rng(0)
    spans = [(0, 10), (0.69, 0.73), (1.39, 1.43), (1 - 1e-9, 1 + 1e-9), (0, 1e-308)]
    x = np.concatenate([random.uniform(*span, 300) for span in spans])
    x = np.append(x, np.exp(random.uniform(-700, 700, 300)))
    exponents = np.append(random.uniform(-745, 709, len(x)), random.normal(size=len(x)))
    points = np.column_stack([np.tile(x, 2), exponents / np.log(np.tile(x, 2))])
    assert worst_ulps(powers(points), mpmath.power, points) <= 1


def test_pow_has_the_special_values_of_c(target):
    points = list(product(EDGES, repeat=2))
    for point, found in zip(points, powers(points).tolist(), strict=True):
        eager = ag.ops.power(*point)
        is_close = 0 < abs(eager) < math.inf and abs(found - eager) <= math.ulp(eager)
        assert is_close or repr(found) == repr(eager), point


def test_whole_powers_are_exact(target):
    points = [(x, n) for x in range(-60, 61) for n in range(54) if abs(x**n) < 2**53]
    assert powers(points).tolist() == [x**n for x, n in points]


@pytest.mark.parametrize(("rule", "base"), [(log2, 2), (log10, 10)])
def test_logarithms_are_within_1_ulp_and_exact_at_powers(target, rule, base):
    random = np.random.default_rng(0)
    x = np.append(random.uniform(0.5, 2, 300), np.exp(random.uniform(-744, 709, 300)))
    assert worst_ulps(across(rule, x), lambda x: mpmath.log(x, base), x) <= 1
    assert across(rule, [float(base**n) for n in range(23)]).tolist() == list(range(23))
    edges = [0.0, -0.0, -1.0, math.inf, -math.inf, math.nan]
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(across(rule, edges), rule.ufunc(edges))


def test_erfc_is_within_4_ulp_down_to_underflow(target):
    random, rule = np.random.default_rng(0), ag.erfc
    spans = [(-6, 0), (-1e-3, 1e-3), (0, 1), (1, 26), (26, 28)]
    x = np.concatenate([random.uniform(*span, 200) for span in spans])
    assert worst_ulps(across(rule, x), mpmath.erfc, x) <= 4
    edges = [0.0, -0.0, 1e300, -1e300, math.inf, -math.inf, math.nan]
    np.testing.assert_array_equal(across(rule, edges), [1, 1, 0, 2, 0, 2, math.nan])
