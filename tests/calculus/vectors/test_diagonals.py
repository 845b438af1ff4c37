import numpy as np
import pytest

from autograd_core import NonFiniteWarning, jacobian, jit
from autograd_core.calculus import derivatives
from autograd_core.tracing.vectors import rolling

WEIGHTS = np.arange(13.0) % 3


def padded(u):
    return np.concatenate([[0.0], u, [0.0]])


STENCILS = {
    "Bratu": lambda u, k: (padded(u)[2:] - 2 * u + padded(u)[:-2]) * 9 + 2 * np.exp(u),
    "Burgers": lambda u, k: k * u[1:-1] * (u[2:] - u[:-2]),
    "linear": lambda u, k: np.diff(u, 2),
    "strides": lambda u, k: np.concatenate([u[:-1:2] * u[1::2], np.sin(u[::-1])]),
    "padded": lambda u, k: np.exp(padded(u * u)[2:] + padded(u)[:-2]),
    "switches": lambda u, k: np.where(u[1:] > 0, u[:-1] ** 2, np.maximum(u[1:], -0.5)),
    "times 0": lambda u, k: 0.0 * u[1:] + u[:-1] ** 3,
}
OTHERS = {
    "crossing": lambda u, k: u * u[::-1],
    "zero weights": lambda u, k: WEIGHTS * u,
    "zero padding": lambda u, k: padded(u)[2:] * u,
    "constant condition": lambda u, k: np.where(WEIGHTS > 0, u, 1.0),
    "sum": lambda u, k: u / np.sum(u * u),
    "entry": lambda u, k: u * u[0],
}


@pytest.fixture
def stayed_rolled(monkeypatch):
    found, original = [], derivatives.stencil_slopes

    def noting(*arguments):
        found.append(original(*arguments))
        return found[-1]

    monkeypatch.setattr(derivatives, "stencil_slopes", noting)
    return lambda: bool(found and found[-1])


@pytest.mark.parametrize("name", STENCILS | OTHERS)
def test_rolling_changes_neither_pattern_nor_entries(name, monkeypatch, stayed_rolled):
    f, points = (STENCILS | OTHERS)[name], np.random.default_rng(0).normal(size=(2, 13))
    unrolled, rolled = jit(jacobian(f, sparse=True)), jit(jacobian(f, sparse=True))
    expected = [unrolled(u, 1.5) for u in points]
    monkeypatch.setattr(rolling, "SHORTEST", 5)
    for u, wanted in zip(points, expected, strict=True):
        found = rolled(u, 1.5)
        assert found.shape == wanted.shape
        assert found.indptr.tolist() == wanted.indptr.tolist()
        assert found.indices.tolist() == wanted.indices.tolist()
        np.testing.assert_allclose(found.data, wanted.data, rtol=1e-13)
    assert stayed_rolled() == (name in STENCILS)


@pytest.mark.parametrize(("f", "bad", "cause"), [(np.sqrt, 0.0, "inf"), (np.log, -1.0, "log.*nan")])
def test_a_slope_or_value_that_is_not_finite_warns(f, bad, cause, stayed_rolled):
    u, compiled = np.ones(1200), jit(jacobian(lambda u: np.diff(f(u)), sparse=True))
    expected = compiled(u).data
    assert stayed_rolled()
    u[-1] = bad
    with pytest.warns(NonFiniteWarning, match=f"{cause}, in row 1,199"):
        found = compiled(u).data
    assert found[:-1].tolist() == expected[:-1].tolist()
