"""Derivatives of whole-array NumPy on long arrays, beside JAX; and what ten times the rows cost."""

from __future__ import annotations

import tracemalloc
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.special
import numpy as np
from contest import (
    Contest,
    afresh,
    assert_equal,
    chooser,
    in_jax,
    print_contests,
    seconds_a_call,
    seconds_of,
)
from harness import print_header, print_machine, print_row, ratio

from autograd_core import expit, gammaln, grad, hessian, hvp, jit

OURS = SimpleNamespace(expit=expit, gammaln=gammaln)
COLUMNS, STEPS, GROUPS = 10, 100, 1000


def logistic(p: Any, X: Any, y: Any, np: Any = np, special: Any = OURS) -> Any:
    z = X @ p
    return np.sum(np.logaddexp(0.0, z) - y * z)


def weibull(p: Any, X: Any, t: Any, died: Any, np: Any = np, special: Any = OURS) -> Any:
    """Survival times, some of them censored."""
    z = np.exp(p[-1]) * (np.log(t) - X @ p[:-1])
    return -np.sum(died * (p[-1] + z - np.log(t)) - np.exp(z))


def negative_binomial(p: Any, X: Any, y: Any, np: Any = np, special: Any = OURS) -> Any:
    r, z = np.exp(p[-1]), X @ p[:-1]
    ways = special.gammaln(y + r) - special.gammaln(r) - special.gammaln(y + 1)
    return -np.sum(ways + r * p[-1] + y * z - (r + y) * np.log(r + np.exp(z)))


class Transposed:
    """`X @ p` from a matrix that is stored column by column."""

    def __init__(self, columns: Any, is_fused: bool) -> None:
        self.columns, self.is_fused = columns, is_fused

    def __matmul__(self, p: Any) -> Any:
        if self.is_fused:
            return sum(p[i] * column for i, column in enumerate(self.columns))
        return p @ self.columns


def closing_over(f: Callable[..., Any], *data: Any) -> Callable[[Any], Any]:
    return lambda p: f(p, *data)


def in_blocks(derivative: Callable[..., Any], join: Any, p: Any, *blocks: Any) -> Any:
    """A block of rows fits in the cache."""
    return join(jax.lax.map(lambda block: derivative(p, *block), blocks), axis=0)


def likelihood(
    model: Callable[..., Any], order: int, rows: int = 100_000, is_closed: bool = False
) -> Contest:
    random = np.random.default_rng(0)
    X, p = random.normal(size=(rows, COLUMNS)), random.normal(0, 0.2, COLUMNS + 1)
    mean = np.exp(X @ random.normal(0, 0.2, COLUMNS))
    if model is logistic:
        p, data = p[:-1], [1.0 * (random.random(rows) < mean / (1 + mean))]
    elif model is weibull:
        data = [mean * random.weibull(1.5, rows), 1.0 * (random.random(rows) < 0.7)]
    else:
        data = [1.0 * random.negative_binomial(3, 3 / (3 + mean))]

    theirs = partial(model, np=jnp, special=jax.scipy.special)
    layouts = {
        "rows": (theirs, X),
        "columns": (lambda p, X, *rest: theirs(p, Transposed(X, False), *rest), X.T.copy()),
        "fused columns": (lambda p, X, *rest: theirs(p, Transposed(X, True), *rest), [*X.T.copy()]),
    }
    derive, forms = jax.grad if order == 1 else jax.hessian, {}
    for layout, (f, matrix) in layouts.items():
        if order == 1 or layout == "rows":
            forms[layout] = in_jax(derive(f), p, matrix, *data)
        closed = closing_over(f, matrix, *data)
        forms[f"{layout}, closed over"] = in_jax(derive(closed), p)
    if order == 2:
        forms["jacrev twice"] = in_jax(jax.jacrev(jax.grad(closing_over(theirs, X, *data))), p)
        blocks = [x.reshape(-1, 2000, *x.shape[1:]) for x in (X, *data)]
        forms["blocks"] = in_jax(partial(in_blocks, derive(theirs), jnp.sum), p, *blocks)
    ours = grad if order == 1 else hessian
    if is_closed:  # over a matrix stored by columns, as in JAX's quickest form
        return Contest(partial(jit(ours(closing_over(model, X.copy("F"), *data))), p), forms)
    return Contest(partial(jit(ours(model)), p, X, *data), forms)


def prices(p: Any, Z: Any, np: Any) -> Any:
    spot, volatility, rate, years = p
    dt = years / STEPS
    moves = (rate - volatility**2 / 2) * dt + volatility * np.sqrt(dt) * Z
    return spot * np.exp(np.cumsum(moves, axis=1))


def asian(p: Any, Z: Any, np: Any = np, special: Any = OURS) -> Any:
    average = prices(p, Z, np).mean(axis=1)
    return np.exp(-p[2] * p[3]) * np.mean(np.maximum(average - 100, 0.0))


def barrier(p: Any, Z: Any, np: Any = np, special: Any = OURS) -> Any:
    """An up-and-out call. The barrier is smoothed, or it would add nothing to the Greeks."""
    S = prices(p, Z, np)
    alive = special.expit(130 - S.max(axis=1))
    return np.exp(-p[2] * p[3]) * np.mean(alive * np.maximum(S[:, -1] - 100, 0.0))


def stepped(option: Callable[..., Any], p: Any, shocks: Any) -> Any:
    """The same option, a step at a time, which spares JAX the matrix of prices."""
    spot, volatility, rate, years = p
    dt = years / STEPS

    def step(state: Any, z: Any) -> Any:
        growth, seen = state
        growth += (rate - volatility**2 / 2) * dt + volatility * jnp.sqrt(dt) * z
        S = spot * jnp.exp(growth)
        return (growth, seen + S if option is asian else jnp.maximum(seen, S)), None

    zeros = jnp.zeros(shocks.shape[1])
    (growth, seen), _ = jax.lax.scan(step, (zeros, zeros), shocks)
    if option is asian:
        payoff = jnp.maximum(seen / STEPS - 100, 0.0)
    else:
        payoff = jax.nn.sigmoid(130 - seen) * jnp.maximum(spot * jnp.exp(growth) - 100, 0.0)
    return jnp.exp(-rate * years) * jnp.mean(payoff)


def greeks(option: Callable[..., Any], rows: int = 100_000) -> Contest:
    p, Z = np.array([100, 0.2, 0.03, 1]), np.random.default_rng(0).normal(size=(rows, STEPS))
    whole, by_steps = partial(option, np=jnp, special=jax.scipy.special), partial(stepped, option)
    forms = {"as written": in_jax(jax.grad(whole), p, Z)}
    for mode, size in ((jax.grad, 1000), (jax.jacfwd, 1000), (jax.jacfwd, 10_000)):
        blocks = Z.reshape(-1, size, STEPS).transpose(0, 2, 1)
        derivative = partial(in_blocks, mode(by_steps), jnp.mean)
        forms[f"{mode.__name__} of scan, blocks of {size:,}"] = in_jax(derivative, p, blocks)
    return Contest(partial(jit(grad(option)), p, Z), forms)


def density(p: Any, groups: Any, x: Any, y: Any, np: Any = np) -> Any:
    """A regression in which each group has its own intercept, drawn from one normal."""
    mean, log_spread, slope, log_noise, intercepts = p[0], p[1], p[2], p[3], p[4:]
    prior = -0.5 * ((intercepts - mean) / np.exp(log_spread)) ** 2 - log_spread
    misses = (y - intercepts[groups] - slope * x) / np.exp(log_noise)
    return np.sum(prior) + np.sum(-0.5 * misses**2 - log_noise)


def hierarchical(rows: int = 100_000, n_groups: int = GROUPS) -> Contest:
    random = np.random.default_rng(0)
    p, groups = random.normal(0, 0.3, 4 + n_groups), random.integers(n_groups, size=rows)
    x, y = random.normal(size=(2, rows))
    theirs, narrow = jax.grad(partial(density, np=jnp)), groups.astype(np.int32)
    forms = {
        "grad": in_jax(theirs, p, narrow, x, y),
        "grad, closed over": in_jax(closing_over(theirs, narrow, x, y), p),
    }
    return Contest(partial(jit(grad(density)), p, groups, x, y), forms)


def log_sum_exp(x: Any, np: Any = np) -> Any:
    peak = np.max(x)
    return peak + np.log(np.sum(np.exp(x - peak)))


def softmax(rows: int = 1_000_000) -> Contest:
    x = np.random.default_rng(0).normal(size=rows)
    forms = {
        "its own logsumexp": in_jax(jax.grad(jax.nn.logsumexp), x),
        "as written": in_jax(jax.grad(partial(log_sum_exp, np=jnp)), x),
    }
    return Contest(partial(jit(grad(log_sum_exp)), x), forms)


def rosenbrock(x: Any) -> Any:
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def curvature(rows: int = 10_000) -> Contest:
    x, v = np.random.default_rng(0).normal(size=(2, rows))
    slope = jax.grad(rosenbrock)
    forms = {
        "jvp of grad": in_jax(lambda x, v: jax.jvp(slope, (x,), (v,))[1], x, v),
        "grad of grad": in_jax(jax.grad(lambda x, v: slope(x) @ v), x, v),
    }
    return Contest(partial(jit(hvp(rosenbrock)), x, v), forms)


CONTESTS = {
    "logistic gradient": partial(likelihood, logistic, 1),
    "logistic Hessian": partial(likelihood, logistic, 2),
    "Weibull gradient": partial(likelihood, weibull, 1),
    "Weibull gradient, closed over": partial(likelihood, weibull, 1, is_closed=True),
    "Weibull Hessian": partial(likelihood, weibull, 2),
    "negative binomial gradient": partial(likelihood, negative_binomial, 1),
    "negative binomial Hessian": partial(likelihood, negative_binomial, 2),
    "Asian Greeks": partial(greeks, asian),
    "barrier Greeks": partial(greeks, barrier),
    "hierarchical gradient": hierarchical,
    "hierarchical gradient, 30 groups": partial(hierarchical, n_groups=30),
    "log-sum-exp gradient": softmax,
    "Rosenbrock hvp": curvature,
}
# Both sizes are beyond the nearer caches, except for Rosenbrock's.
GROWING = {
    "growth of logistic gradient": (CONTESTS["logistic gradient"], 100_000),
    "growth of Weibull Hessian": (CONTESTS["Weibull Hessian"], 100_000),
    "growth of Asian Greeks": (CONTESTS["Asian Greeks"], 100_000),
    "growth of hierarchical gradient": (hierarchical, 100_000),
    "growth of log-sum-exp gradient": (softmax, 1_000_000),
    "growth of Rosenbrock hvp": (curvature, 10_000),
}


def peak_bytes(call: Callable[[], object]) -> list[int]:
    """In the first call, which is checked against NumPy, and in the second."""
    peaks = []
    for _ in range(2):
        tracemalloc.start()
        call()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    return peaks


def print_growth(name: str, make: Callable[[int], Contest], rows: int) -> None:
    calls = {"usual": make(rows).ours, "larger": make(10 * rows).ours}
    compiling = [afresh(lambda f=f: seconds_of(f) - seconds_of(f)) for f in calls.values()]
    small, big = (afresh(partial(peak_bytes, call)) for call in calls.values())
    usual, larger = afresh(partial(seconds_a_call, calls))
    cells = 1e3 * usual, ratio(larger, usual), compiling[0], ratio(compiling[1], compiling[0])
    memory = small[0] / 1e6, round((big[1] - small[1]) / (8 * 9 * rows), 2)
    print_row(name.removeprefix("growth of "), f"{rows:,}", *cells, *memory)


def print_map() -> None:
    print_header(
        "`.map` beside the same function on whole arrays.", ["Function", "Map, ms", "Rolled, ms"]
    )
    X = np.random.default_rng(0).random((1_000_000, 3))
    for name, f, rows in [
        ("exp(-x) * sin(x)", lambda x: np.exp(-x) * np.sin(x), X[:, 0].copy()),
        ("x * x + 1", lambda x: x * x + 1, X[:, 0].copy()),
        ("a * exp(b) + c", lambda v: v[..., 0] * np.exp(v[..., 1]) + v[..., 2], X),
    ]:
        calls = {"map": partial(jit(f).map, rows), "rolled": partial(jit(f), rows)}
        assert_equal(calls["map"](), calls["rolled"]())
        print_row(name, *[1e3 * seconds for seconds in seconds_a_call(calls)])


def main() -> None:
    chosen = chooser(__doc__, [*CONTESTS, *GROWING, "map"])
    afresh(partial(print_machine, "jax"))
    print_contests("JAX", chosen(CONTESTS))
    if chosen({"map": None}):
        afresh(print_map)
    if growing := chosen(GROWING):
        print_header(
            "Ten times the rows. Memory is the peak beyond the data, with the result.",
            ["Work", "Rows", "ms", "At ten times", "Compiling, s", "At ten times"]
            + ["First call, MB", "Second call, numbers a row"],
        )
        for name, (make, rows) in growing.items():
            print_growth(name, make, rows)


if __name__ == "__main__":
    main()
