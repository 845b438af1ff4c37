"""Rolled loops and wide arrays beside JAX, and ODE fits beside Diffrax and CasADi's CVODES."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from contest import Contest, chooser, in_jax, print_contests
from harness import print_machine

import autograd_core as ag

# XLA then compiles a whole loop as one kernel, if it can. That is often ten times quicker.
os.environ["XLA_FLAGS"] = (
    "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=100000000"
)
OURS = SimpleNamespace(np=np, scan=ag.scan, grad=ag.grad, sigmoid=ag.sigmoid)
RANDOM = np.random.default_rng(0)


def with_jax(unroll: int = 1) -> SimpleNamespace:
    scan = partial(jax.lax.scan, unroll=unroll)
    return SimpleNamespace(np=jnp, scan=scan, grad=jax.grad, sigmoid=jax.nn.sigmoid)


def garch(lib: Any, p: Any, returns: Any) -> Any:
    def step(state: Any, r: Any) -> Any:
        variance, loss = state
        loss += lib.np.log(variance) + r * r / variance
        return (p[0] + p[1] * r * r + p[2] * variance, loss), None

    return lib.scan(step, (1.0, 0.0), returns)[0][1] / 2


def garch_in_two_parts(lib: Any, p: Any, returns: Any) -> Any:
    variances = lib.scan(lambda v, r: (p[0] + p[1] * r * r + p[2] * v, v), 1.0, returns)[1]
    return lib.np.sum(lib.np.log(variances) + returns * returns / variances) / 2


def hidden_markov(lib: Any, p: Any, seen: Any, times: Any = lambda a, A: a @ A) -> Any:
    """Four states, each with a normal of its own. `p` is the transitions, means and log scales."""
    np = lib.np
    A = np.exp(p[:16].reshape(4, 4))
    A, means, scales = A / A.sum(axis=1, keepdims=True), p[16:20], np.exp(p[20:])

    def step(belief: Any, y: Any) -> Any:
        joint = times(belief, A) * np.exp(-0.5 * ((y - means) / scales) ** 2) / scales
        return joint / joint.sum(), np.log(joint.sum())

    return -lib.scan(step, np.full(4, 0.25), seen)[1].sum()


def by_library(np: Any, S: Any) -> Any:
    return np.linalg.inv(S), np.log(np.linalg.det(S))


def by_elimination(np: Any, S: Any) -> Any:
    """Gauss and Jordan's, without pivots, which XLA can fuse where it cannot fuse LAPACK."""
    both, determinant = np.hstack([S, np.eye(4)]), 1.0
    for i in range(4):
        determinant *= both[i, i]
        both -= np.outer(both[:, i] - np.eye(4)[i], both[i] / both[i, i])
    return both[:, 4:], np.log(determinant)


def kalman(lib: Any, p: Any, observations: Any, invert: Any = by_library) -> Any:
    """Four states, each seen with noise. `p` is the transition and the noises' log variances."""
    np = lib.np
    A, Q, R = p[:16].reshape(4, 4), np.diag(np.exp(p[16:20])), np.diag(np.exp(p[20:]))

    def step(state: Any, seen: Any) -> Any:
        mean, P = A @ state[0], A @ state[1] @ A.T + Q
        inverse, log_determinant = invert(np, P + R)
        miss, gain = seen - mean, P @ inverse
        return (mean + gain @ miss, P - gain @ P), 0.5 * (log_determinant + miss @ inverse @ miss)

    return lib.scan(step, (np.zeros(4), np.eye(4)), observations)[1].sum()


def gated_cell(lib: Any, p: Any, xs: Any) -> Any:
    """A GRU of width 16 with 4 inputs, which predicts the first of them."""
    np = lib.np
    W, U, b = p[:768].reshape(3, 16, 16), p[768:960].reshape(3, 16, 4), p[960:1008].reshape(3, 16)

    def step(h: Any, x: Any) -> Any:
        z = lib.sigmoid(W[0] @ h + U[0] @ x + b[0])
        r = lib.sigmoid(W[1] @ h + U[1] @ x + b[1])
        new = np.tanh(W[2] @ (r * h) + U[2] @ x + b[2])
        return (1 - z) * h + z * new, (p[1008:] @ h - x[0]) ** 2

    return lib.scan(step, np.zeros(16), xs)[1].mean()


def reaction_diffusion(lib: Any, u: Any) -> Any:
    def step(u: Any, _: None) -> Any:
        spread = lib.np.roll(u, 1) - 2 * u + lib.np.roll(u, -1)
        return u + 0.2 * spread + 0.01 * u * (1 - u), None

    return lib.np.sum(lib.scan(step, u, length=200)[0] ** 2)


def pairwise_energy(lib: Any, x: Any) -> Any:
    squares = lib.np.sum((x[:, None] - x) ** 2, axis=-1)
    return lib.np.sum(1 / lib.np.sqrt(squares + 0.1))


def particles(lib: Any, start: Any) -> Any:
    slope = lib.grad(partial(pairwise_energy, lib))

    def step(state: Any, _: None) -> Any:
        v = state[1] - 0.001 * slope(state[0])
        return (state[0] + 0.001 * v, v), None

    return lib.np.sum(lib.scan(step, (start, lib.np.zeros_like(start)), length=200)[0][0] ** 2)


def mixture(lib: Any, means: Any, X: Any) -> Any:
    logs = -0.5 * lib.np.sum((X[:, None, :] - means) ** 2, axis=-1)
    return -lib.np.sum(lib.np.log(lib.np.sum(lib.np.exp(logs), axis=1)))


def contest(f: Any, *args: Any, kind: str = "grad", **tuned: Callable[..., Any]) -> Contest:
    """JAX's forms are `f` and the `tuned` ones, each also with its loop unrolled a little."""
    ours, forms = ag.jit(getattr(ag, kind)(partial(f, OURS))), {}
    for name, form in {"as written": f, **tuned}.items():
        # Unrolled, a Hessian is no quicker, and XLA can run out of memory in compiling it.
        for unroll in (1, 4) if "scan" in f.__code__.co_names and kind == "grad" else (1,):
            derivative = getattr(jax, kind)(partial(form, with_jax(unroll)))
            forms[name.replace("_", " ") + ", unrolled" * (unroll > 1)] = in_jax(derivative, *args)
    return Contest(partial(ours, *args), forms)


def normal(*shape: int) -> Any:
    return RANDOM.normal(size=shape)


def filter_contest(kind: str) -> Contest:
    p = np.concatenate([(0.5 * np.eye(4) + 0.1 * normal(4, 4)).ravel(), np.zeros(8)])
    return contest(
        kalman, p, normal(1000, 4), kind=kind, tuned=partial(kalman, invert=by_elimination)
    )


CONTESTS = {
    "GARCH(1,1), 1,000,000 steps": lambda: contest(
        garch, np.array([0.1, 0.1, 0.8]), normal(1_000_000), in_two_parts=garch_in_two_parts
    ),
    "hidden Markov model, 50,000 steps": lambda: contest(
        hidden_markov,
        0.5 * normal(24),
        normal(50_000),
        tuned=partial(hidden_markov, times=lambda a, A: (a[:, None] * A).sum(axis=0)),
    ),
    "Kalman filter, 1,000 steps": partial(filter_contest, "grad"),
    "its Hessian": partial(filter_contest, "hessian"),
    "gated cell, 8,000 steps": lambda: contest(gated_cell, 0.2 * normal(1024), normal(8000, 4)),
    "PDE, 10,000 unknowns, 200 steps": lambda: contest(reaction_diffusion, RANDOM.random(10_000)),
    "100 particles, 200 steps": lambda: contest(particles, normal(100, 3)),
    "pairwise energy of 300": lambda: contest(pairwise_energy, normal(300, 3)),
    "mixture, 1,000 x 100 x 64": lambda: contest(mixture, normal(100, 64), normal(1000, 64)),
}

if __name__ == "__main__":
    chosen = chooser(__doc__, CONTESTS)
    print_machine("jax")
    print_contests("JAX", chosen(CONTESTS))
