"""Fit GARCH(1,1) to 100,000 returns, in which calm and stormy days come in spells."""

import numpy as np
from scipy import optimize, signal

from autograd_core import hessian, jit, scan, value_and_grad

truth = np.array([0.05, 0.1, 0.85])  # a floor, and the weights of the last return and variance


def next_variance(p, variance, r):
    return p[0] + p[1] * r * r + p[2] * variance


def simulate(variance, noise):
    r = np.sqrt(variance) * noise
    return next_variance(truth, variance, r), r


noise = np.random.default_rng(0).normal(size=100_000)
returns = jit(lambda noise: scan(simulate, 1.0, noise)[1])(noise)


def negative_log_likelihood(p, returns):
    _, variances = scan(lambda variance, r: (next_variance(p, variance, r), variance), 1.0, returns)
    return 0.5 * np.sum(np.log(variances) + returns**2 / variances)


objective = jit(value_and_grad(negative_log_likelihood))
bounds = [(1e-6, 1), (0, 1), (0, 0.999)]
fit = optimize.minimize(objective, [0.1, 0.2, 0.7], (returns,), jac=True, bounds=bounds, tol=1e-14)
information = jit(hessian(negative_log_likelihood))(fit.x, returns)
errors = np.sqrt(np.diag(np.linalg.inv(information)))
for name, estimate, error in zip(["omega", "alpha", "beta"], fit.x, errors, strict=True):
    print(f"{name:>5} {estimate:.4f} ± {error:.4f}")

# Given the returns, the variances are a linear filter.
inputs = np.r_[1.0, fit.x[0] + fit.x[1] * returns[:-1] ** 2]
variances = signal.lfilter([1.0], [1.0, -fit.x[2]], inputs)
np.testing.assert_allclose(fit.fun, 0.5 * np.sum(np.log(variances) + returns**2 / variances))
np.testing.assert_array_less(abs(fit.x - truth), 3 * errors)
