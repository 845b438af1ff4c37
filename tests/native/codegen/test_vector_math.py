"""How exact the vector forms are."""

import math

import mpmath
import numpy as np
import pytest

import autograd_core as ag
from autograd_core import jit

EXACT = {
    ag.exp: mpmath.exp,
    ag.expm1: mpmath.expm1,
    ag.log: mpmath.log,
    ag.log1p: mpmath.log1p,
    ag.tanh: mpmath.tanh,
    ag.sinh: mpmath.sinh,
    ag.cosh: mpmath.cosh,
    ag.sin: mpmath.sin,
    ag.cos: mpmath.cos,
    ag.atan: mpmath.atan,
    ag.erf: mpmath.erf,
    ag.sigmoid: lambda x: 1 / (1 + mpmath.exp(-x)),
    ag.softplus: lambda x: mpmath.log1p(mpmath.exp(x)),
}


@pytest.mark.parametrize("rule", EXACT, ids=repr)
@pytest.mark.filterwarnings("ignore::autograd_core.NonFiniteWarning")
def test_vector_maths_is_within_4_ulp_over_the_whole_range(target, rule):
    random = np.random.default_rng(0)
    any_bits = random.integers(0, 2**63, 400).view(np.float64)
    spans = [(0, 1), (0.99, 1.01), (1, 4), (1, 40), (1, 2e5), (700, 750), (0, 1e-307)]
    edges = [0, 5e-324, 1, 709.78, 709.79, 710.47, 710.48, 745.1, 745.2, 1e308, math.inf, math.nan]
    sizes = np.concatenate([any_bits, *[random.uniform(*span, 300) for span in spans], edges])
    sizes = np.concatenate([sizes, random.integers(1, 60_000, 300) * (math.pi / 2)])
    points = np.concatenate([sizes, -sizes])
    with mpmath.workdps(40):
        for x, found in zip(points.tolist(), jit(rule).map(points).tolist(), strict=True):
            eager = rule(x)
            has_levelled = abs(x) > 1000 and rule not in (ag.log, ag.log1p, ag.sin, ag.cos, ag.atan)
            if has_levelled or not (x and math.isfinite(eager)):
                assert repr(found) == repr(eager), x
            else:
                assert abs(found - EXACT[rule](mpmath.mpf(x))) <= 4 * math.ulp(eager), x


@pytest.mark.parametrize(
    ("rule", "exact"),
    [
        (ag.tanh, lambda x: mpmath.sech(x) ** 2),
        (ag.sigmoid, lambda x: mpmath.sech(x / 2) ** 2 / 4),
    ],
    ids=["tanh", "sigmoid"],
)
def test_an_activations_slope_keeps_its_digits_far_into_the_tails(target, rule, exact):
    random, slope = np.random.default_rng(0), jit(ag.grad(rule))
    points = np.concatenate([random.uniform(-end, end, 60) for end in (1, 30, 380, 760)])
    with mpmath.workdps(40):
        for x, found in zip(points.tolist(), slope.map(points).tolist(), strict=True):
            expected = exact(mpmath.mpf(x))
            assert abs(found - expected) <= 6 * math.ulp(float(expected)), x
    assert slope.map(np.array([0.0, math.inf, -math.inf])).tolist() == [float(exact(0)), 0, 0]
