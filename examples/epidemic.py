"""Fit an SIR model of an epidemic to its daily cases, with standard errors."""

import numpy as np
import scipy.integrate
from scipy import optimize

from autograd_core import hessian, jit, value_and_grad
from autograd_core.integrate import solve_ivp

PEOPLE, DAYS = 50_000, np.arange(61.0)
truth = np.log([0.45, 0.2, 8.0])  # of the rates of infection and recovery, and of the first cases


def sir(t, y, infection, recovery):
    susceptible, ill = y
    new = infection * susceptible * ill / PEOPLE
    return [-new, new - recovery * ill]


def expected_cases(p, solve=solve_ivp, rtol=1e-9):
    infection, recovery, first = np.exp(p)
    start, rates = [PEOPLE - first, first], (infection, recovery)
    return -np.diff(solve(sir, (0, 60), start, t_eval=DAYS, args=rates, rtol=rtol).y[0])


cases = np.random.default_rng(0).poisson(expected_cases(truth))


def negative_log_likelihood(p, **options):  # Poisson's, less its least possible value
    means = expected_cases(p, **options)
    return np.sum(means - cases - cases * np.log(means / np.maximum(cases, 1)))


objective, curvature = (
    jit(value_and_grad(negative_log_likelihood)),
    jit(hessian(negative_log_likelihood)),
)
start = np.log([0.5, 0.25, 5.0])
fit = optimize.minimize(objective, start, jac=True, hess=curvature, method="trust-exact", tol=1e-2)
errors = np.sqrt(np.diag(np.linalg.inv(curvature(fit.x))))  # of the logarithms, and so relative
for name, p, error in zip(["infection", "recovery", "first cases"], fit.x, errors, strict=True):
    print(f"{name:>11} {np.exp(p):6.3f} ± {np.exp(p) * error:.3f}")


# The same errors, from SciPy's solver and finite differences.
def reference(p):
    return negative_log_likelihood(p, solve=scipy.integrate.solve_ivp, rtol=1e-12)


def mixed(a, b):
    return sum(i * j * reference(fit.x + i * a + j * b) for i in (1, -1) for j in (1, -1))


steps = 1e-4 * np.eye(3)
information = np.array([[mixed(a, b) / 4e-8 for a in steps] for b in steps])
np.testing.assert_allclose(errors, np.sqrt(np.diag(np.linalg.inv(information))), rtol=0.01)
np.testing.assert_array_less(abs(fit.x - truth), 3 * errors)
