import numpy as np
import pandas as pd
import pytest
from scipy import integrate, linalg, optimize, special, stats

from autograd_core import Value, array, grad, jit

t = np.array([1.0, 2.0])


def store(p):
    y = np.zeros(2)
    y[0] = p[0]


def add_in_place(p):
    y = np.zeros(2)
    y += p


EVERYWHERE = [
    (lambda p: stats.norm.logpdf(t, p[0], p[1]), r"scipy.stats.norm.logpdf .*autograd_core.stats"),
    (lambda p: stats.norm.logpdf(t, p), r"scipy.stats.norm.logpdf .*autograd_core.stats"),
    (lambda p: stats.norm(p[0]).cdf(1), r"scipy.stats.norm.cdf .*autograd_core.stats"),
    (lambda p: optimize.brentq(lambda x: x - p[0], 0, 5), r"brentq .*autograd_core.root"),
    (lambda p: integrate.solve_ivp(lambda _, y: -p[0] * y, (0, 1), [1.0]), r"e.solve_ivp\("),
    (lambda p: integrate.quad(lambda x: p[0] * x, 0, 1), r"autograd_core.integrate.quad\("),
    (lambda p: np.polyfit(t, p, 1), r"polyfit .*primitive"),
    (special.j0, r"j0 .*primitive"),
    (store, r"autograd_core.array"),
    (add_in_place, r"autograd_core.array"),
]
# These fail without asking a Value anything, so only a caller of ours can explain them.
UNDER_GRAD = [
    (lambda p: linalg.cholesky(np.diag(p)), r"scipy.linalg.cholesky .*autograd_core.linalg"),
    (lambda p: stats.poisson.logpmf([1, 2], p), r"poisson.logpmf .*autograd_core.stats"),
    (lambda p: linalg.solve(np.diag(p), t), r"scipy.linalg.solve .*autograd_core.linalg"),
    (lambda p: np.linalg.det(np.array([[p[0], 0], [0, 1]])), r"linalg.det .*autograd_core.array"),
    (lambda p: np.exp(np.array([p[0], 0])), r"exp .*autograd_core.array"),
    (lambda p: special.expit(pd.DataFrame(np.eye(2)) @ p), r"expit .*to_numpy\(\) @ p"),
    (lambda p: pd.Series([p[0], p[1]]).mean(), r"Series.mean .*np.mean"),
    (special.logsumexp, r"scipy.special.logsumexp .*autograd_core.logsumexp"),
]


@pytest.mark.parametrize(("f", "message"), EVERYWHERE)
def test_a_refusal_names_the_call_and_its_replacement(f, message):
    with pytest.raises(TypeError) as caught:
        f(array([Value(1.0), Value(2.0)]))
    caught.match(message)


@pytest.mark.filterwarnings("ignore::autograd_core.EagerWarning")
@pytest.mark.parametrize(("f", "message"), EVERYWHERE + UNDER_GRAD)
def test_so_it_does_under_grad_and_jit(f, message):
    for slope in (grad(f), jit(grad(f))):
        with pytest.raises((TypeError, ValueError), match=message) as caught:
            slope(t)
        assert not hasattr(caught.value, "__notes__")
