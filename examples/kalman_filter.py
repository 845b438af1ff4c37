"""Fit a local linear trend by maximum likelihood, differentiating through a Kalman filter."""

import numpy as np
from scipy import optimize, stats

from autograd_core import jit, scan, value_and_grad

F = np.array([[1.0, 1.0], [0.0, 1.0]])  # the state is a level and its slope
H = np.array([[1.0, 0.0]])  # only the level is seen
n = 60

rng = np.random.default_rng(0)
slope = np.cumsum(rng.normal(0, 0.2, n))
y = np.cumsum(slope + rng.normal(0, 0.7, n)) + rng.normal(0, 1.0, n)


def negative_log_likelihood(log_variances):
    variances = np.exp(log_variances)
    Q, R = np.diag(variances[:2]), np.diag(variances[2:])

    def step(state, observed):
        x, P = state
        error = observed - H @ x
        S = H @ P @ H.T + R
        loss = 0.5 * (np.linalg.slogdet(2 * np.pi * S)[1] + error @ np.linalg.solve(S, error))
        K = P @ H.T @ np.linalg.inv(S)
        return (F @ (x + K @ error), F @ (P - K @ H @ P) @ F.T + Q), loss

    _, losses = scan(step, (np.zeros(2), np.eye(2)), y)
    return losses.sum()


objective = jit(value_and_grad(negative_log_likelihood))
fit = optimize.minimize(objective, np.zeros(3), jac=True)
print("standard deviations of level, slope and noise:", np.exp(fit.x / 2).round(3))

# Without a filter: y is one draw from a normal, whose covariance is linear in the variances.
t = np.arange(n)
lag = t[:, None] - t
from_start, from_level, from_slope = np.c_[np.ones(n), t], 1.0 * (lag > 0), np.maximum(lag - 1, 0)
parts = np.array([from_level @ from_level.T, from_slope @ from_slope.T, np.eye(n)])
for point in (np.zeros(3), fit.x):
    C = from_start @ from_start.T + np.tensordot(np.exp(point), parts, 1)
    alpha = np.linalg.solve(C, y)
    score = np.sum((np.outer(alpha, alpha) - np.linalg.inv(C)) * parts, axis=(1, 2)) / 2
    value, gradient = objective(point)
    np.testing.assert_allclose(value, -stats.multivariate_normal.logpdf(y, cov=C), rtol=1e-10)
    np.testing.assert_allclose(gradient, -score * np.exp(point), atol=1e-8)
np.testing.assert_allclose(gradient, 0, atol=1e-4)
