"""Plain Python loops under `jit`: beside JAX and CasADi, and beside not compiling at all."""

from __future__ import annotations

import math
import os
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import casadi
import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse
from contest import Call, Contest, afresh, assert_equal, chooser, in_jax, print_contests, seconds_of
from harness import print_header, print_machine, print_row

from autograd_core import EagerWarning, grad, hessian, jacobian, jit, ndtr

# XLA then compiles a whole loop as one kernel, if it calls no LAPACK. That is ten times quicker.
os.environ["XLA_FLAGS"] = (
    "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=100000000"
)
UNKNOWNS = 2000


def matrices(p: Any, np: Any) -> Any:
    """Four states, each seen with noise. `p` is the transition and the noises' log variances."""
    return p[:16].reshape(4, 4), np.diag(np.exp(p[16:20])), np.diag(np.exp(p[20:]))


def kalman(p: Any, observations: Any) -> Any:
    A, Q, R = matrices(p, np)
    mean, P, loss = np.zeros(4), np.eye(4), 0.0
    for seen in observations:
        mean, P = A @ mean, A @ P @ A.T + Q
        miss, S = seen - mean, P + R
        inverse = np.linalg.inv(S)
        gain = P @ inverse
        loss += 0.5 * (np.log(np.linalg.det(S)) + miss @ inverse @ miss)
        mean, P = mean + gain @ miss, P - gain @ P
    return loss


def by_lapack(S: Any) -> Any:
    return jnp.linalg.inv(S), jnp.log(jnp.linalg.det(S))


def by_elimination(S: Any) -> Any:
    """Gauss and Jordan's, without pivots, which XLA can fuse where it cannot fuse LAPACK."""
    both, determinant = jnp.hstack([S, jnp.eye(4)]), 1.0
    for i, unit in enumerate(np.eye(4)):
        determinant *= both[i, i]
        both -= jnp.outer(both[:, i] - unit, both[i] / both[i, i])
    return both[:, 4:], jnp.log(determinant)


def fused_product(a: Any, b: Any) -> Any:
    return (a * b).sum(-1) if b.ndim == 1 else (a[:, :, None] * b).sum(1)


def scanned(product: Any, solve: Any, p: Any, observations: Any) -> Any:
    A, Q, R = matrices(p, jnp)

    def step(state: Any, seen: Any) -> Any:
        mean, P, loss = state
        mean, P = product(A, mean), product(product(A, P), A.T) + Q
        miss, (inverse, log_determinant) = seen - mean, solve(P + R)
        gain = product(P, inverse)
        loss += 0.5 * (log_determinant + product(miss, product(inverse, miss)))
        return (mean + product(gain, miss), P - product(gain, P), loss), None

    return jax.lax.scan(step, (jnp.zeros(4), jnp.eye(4), 0.0), observations)[0][2]


def filtering(order: int, is_tuned: bool = True, steps: int = 1000) -> Contest:
    random = np.random.default_rng(0)
    p = np.concatenate([0.7 * np.eye(4).ravel(), np.full(8, -1.0)]) + random.normal(0, 0.05, 24)
    observations = random.normal(size=(steps, 4))
    derive = jax.grad if order == 1 else jax.hessian
    forms = {"as written": in_jax(derive(partial(scanned, jnp.matmul, by_lapack)), p, observations)}
    if is_tuned:
        for name, product in {"matmul": jnp.matmul, "fused products": fused_product}.items():
            if order == 1 or product is fused_product:
                f = derive(partial(scanned, product, by_elimination))
                forms[f"elimination, {name}, one kernel"] = in_jax(f, p, observations)
    ours = jit((grad if order == 1 else hessian)(kalman))
    return Contest(partial(ours, p, observations), forms)


def bratu(u: Any) -> Any:
    padded = np.concatenate([[0.0], u, [0.0]])
    return (padded[2:] - 2 * u + padded[:-2]) * (UNKNOWNS + 1) ** 2 + 2 * np.exp(u)


def in_casadi(symbols: Any, point: Any) -> Call:
    """Through its buffers, which skip the conversions, into a sparse matrix that is made once."""
    made = []

    def call() -> Any:
        if not made:
            u = symbols.sym("u", UNKNOWNS)
            padded = casadi.vertcat(0, u, 0)
            rate = (padded[2:] - 2 * u + padded[:-2]) * (UNKNOWNS + 1) ** 2 + 2 * casadi.exp(u)
            function = casadi.Function("J", [u], [casadi.jacobian(rate, u)])
            J, (buffer, run) = function(point).sparse(), function.buffer()
            buffer.set_arg(0, memoryview(point))
            buffer.set_res(0, memoryview(J.data))
            made.extend([run, J, buffer, function])
        made[0]()
        return made[1]

    return call


def pde() -> Contest:
    u = np.sin(np.linspace(0, np.pi, UNKNOWNS))
    forms = {name: partial(in_casadi, getattr(casadi, name), u) for name in ("MX", "SX")}
    ours = partial(jit(jacobian(bratu, sparse=True)), u)
    return Contest(ours, forms, dense=lambda J: scipy.sparse.csr_array(J).toarray())


# Fehlberg's coefficients: the stages, the fifth-order step, and its error.
STAGES = [
    [],
    [1 / 4],
    [3 / 32, 9 / 32],
    [1932 / 2197, -7200 / 2197, 7296 / 2197],
    [439 / 216, -8, 3680 / 513, -845 / 4104],
    [-8 / 27, 2, -3544 / 2565, 1859 / 4104, -11 / 40],
]
STEP = [16 / 135, 0, 6656 / 12825, 28561 / 56430, -9 / 50, 2 / 55]
ERROR = [1 / 360, 0, -128 / 4275, -2197 / 75240, 1 / 50, 2 / 55]


def rk45(p: Any) -> Any:
    """Lotka and Volterra's prey after ten years, in steps that adapt to the error."""

    def slope(y: Any) -> Any:
        return np.array([p[0] * y[0] - p[1] * y[0] * y[1], p[2] * y[0] * y[1] - p[3] * y[1]])

    def mixed(weights: Any, slopes: Any) -> Any:
        return sum(w * k for w, k in zip(weights, slopes, strict=True))

    t, h, y = 0.0, 0.1, np.array([10.0, 5.0])
    while t < 10 - 1e-12:
        h, slopes = min(h, 10 - t), []
        for weights in STAGES:
            slopes.append(slope(y + h * mixed(weights, slopes)))
        error = max(abs(h * mixed(ERROR, slopes))) / 1e-6
        if error <= 1:
            t, y = t + h, y + h * mixed(STEP, slopes)
        h *= min(4.0, max(0.2, 0.9 * error**-0.2))
    return y[0]


def binomial_tree(p: Any, strike: int, steps: int = 50) -> Any:
    """An American put."""
    spot, volatility, rate = p
    up, growth = np.exp(volatility / math.sqrt(steps)), np.exp(rate / steps)
    chance = (growth - 1 / up) / (up - 1 / up)
    worth = np.maximum(strike - spot * up ** np.arange(-steps, steps + 1, 2), 0.0)
    for step in reversed(range(steps)):
        held = (chance * worth[1:] + (1 - chance) * worth[:-1]) / growth
        worth = np.maximum(held, strike - spot * up ** np.arange(-step, step + 1, 2))
    return worth[0]


def black_scholes(p: Any, strike: int) -> Any:
    spot, volatility, rate = p
    d = (np.log(spot / strike) + rate) / volatility + volatility / 2
    return spot * ndtr(d) - strike * np.exp(-rate) * ndtr(d - volatility)


def chain(x: Any) -> Any:
    """Masses on springs, one at a time."""
    energy = 0.0
    for i in range(len(x) - 1):
        energy += (x[i + 1] - x[i]) ** 2 + np.cos(x[i])
    return energy


def lennard_jones(x: Any) -> Any:
    i, j = np.triu_indices(len(x), 1)
    closeness = np.sum((x[i] - x[j]) ** 2, axis=1) ** -3
    return 4 * np.sum(closeness**2 - closeness)


def recurrence(x: Any) -> Any:
    for _ in range(20_000):
        x = x + 1e-4 * np.sin(x)
    return x


def sweeps() -> dict[str, tuple[Callable[..., Any], list[tuple[Any, ...]]]]:
    """Functions, and the arguments of each call."""
    random, market = np.random.default_rng(0), np.array([100, 0.2, 0.03])
    rates = np.array([1.1, 0.4, 0.1, 0.4]) * random.uniform(0.7, 1.3, (50, 4))
    strikes = [(market, strike) for strike in range(50, 150)]
    return {
        "RK45 at 50 new points": (rk45, [(p,) for p in rates]),
        "100 integer strikes, tree": (binomial_tree, strikes),
        "100 integer strikes, formula": (black_scholes, strikes),
        "once: Black-Scholes": (black_scholes, strikes[50:51]),
        "once: tree": (binomial_tree, strikes[50:51]),
        "once: RK45": (rk45, [(rates[0],)]),
        "once: 1,000 springs": (chain, [(random.normal(size=1000),)]),
        "once: 38 atoms": (lennard_jones, [(random.normal(0, 2, (38, 3)),)]),
        "once: 20,000 steps": (recurrence, [(1.0,)]),
        "once: Kalman, 100 steps": (kalman, [filtering(1, steps=100).ours.args]),
    }


def timed(derivative: Callable[..., Any], calls: list[tuple[Any, ...]]) -> tuple[float, Any, int]:
    with warnings.catch_warnings(record=True, action="always", category=EagerWarning) as caught:
        start = time.perf_counter()
        results = [derivative(*args) for args in calls]
        return time.perf_counter() - start, np.array(results, float), len(caught)


def print_sweep(name: str, f: Callable[..., Any], calls: list[tuple[Any, ...]]) -> None:
    eager, expected, _ = afresh(partial(timed, grad(f), calls))
    compiled, found, warned = afresh(partial(timed, jit(grad(f)), calls))
    assert_equal(found, expected)
    print_row(name, eager, compiled, 3 * eager + 0.3, warned)


def pauses(variables: int) -> tuple[float, float, float, float]:
    """The first call, the slowest of those in the next second, and the quickest."""
    x = np.random.default_rng(0).normal(size=variables)
    eager, call = seconds_of(partial(grad(chain), x)), partial(jit(grad(chain)), x)
    first, end, later = seconds_of(call), time.perf_counter() + 1, []
    while time.perf_counter() < end or len(later) < 10:
        later.append(seconds_of(call))
    assert_equal(call(), grad(chain)(x))
    return eager, first, max(later), 1e6 * min(later)


def main() -> None:
    filters = {
        "Kalman gradient": partial(filtering, 1),
        "Kalman gradient, plain scan": partial(filtering, 1, is_tuned=False),
        "Kalman Hessian": partial(filtering, 2),
    }
    sparse, cases = {"sparse Jacobian of the PDE": pde}, sweeps()
    sizes = {"cliff": (100, 200, 300, 500, 700, 1000, 1500, 2000, 3000)}
    chosen = chooser(__doc__, [*filters, *sparse, *cases, *sizes])
    afresh(partial(print_machine, "jax", "casadi"))
    print_contests("JAX", chosen(filters))
    print_contests("CasADi", chosen(sparse))
    if chosen(cases):
        print_header(
            "Gradients that compiling can hardly repay. Seconds in all, from a new process.",
            ["Work", "Eager", "`jit`", "3 × eager + 0.3", "Warnings"],
        )
        for name, case in chosen(cases).items():
            print_sweep(name, *case)
    for counts in chosen(sizes).values():
        print_header(
            "Is there a cliff in compile time? The gradient of a loop, called for a second.",
            ["Variables", "Eager, s", "First call, s", "Longest later call, s", "Quickest, µs"],
        )
        for variables in counts:
            print_row(f"{variables:,}", *afresh(partial(pauses, variables)))


if __name__ == "__main__":
    main()
