"""The value and gradient of an ODE fit, written as a plain loop, beside CasADi and JAX."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import casadi
import jax
import jax.numpy as jnp
import numpy as np
from harness import print_header, print_machine, print_row, race, ratio, repeated

from autograd_core import jit, value_and_grad
from autograd_core.native.scalar.interpreter import compile_interpreter

jax.config.update("jax_enable_x64", True)
OPERATIONS_PER_STEP = 15
POINT = np.array([1.1, 0.4, 0.1, 0.4])
ROWS = POINT * np.random.default_rng(0).uniform(0.9, 1.1, (1024, 4))
KEPT_ALIVE = []


def euler_step(p: Any, state: Any, seen: Any, dt: float) -> Any:
    """Lotka and Volterra's prey and predators, and the running error in the prey."""
    prey, predators, error = state
    meetings = prey * predators
    prey = prey + dt * (p[0] * prey - p[1] * meetings)
    predators = predators + dt * (p[2] * meetings - p[3] * predators)
    miss = prey - seen
    return prey, predators, error + 0.5 * (miss * miss)


class Problem:
    def __init__(self, operations: int) -> None:
        steps = operations // OPERATIONS_PER_STEP
        self.dt = min(0.05, 10 / steps)
        self.seen = (5 + 4 * np.cos(np.arange(steps) * self.dt)).tolist()

    def loss(self, p: Any) -> Any:
        p, state = [p[i] for i in range(4)], (10.0, 5.0, 0.0)
        for seen in self.seen:
            state = euler_step(p, state, seen, self.dt)
        return state[2]

    def in_casadi(self) -> Any:
        p = casadi.SX.sym("p", 4)
        loss = self.loss(p)
        return casadi.Function("fit", [p], [loss, casadi.gradient(loss, p)])

    def in_jax(self, unroll: int) -> Any:
        def loss(p: Any) -> Any:
            def step(state: Any, seen: Any) -> Any:
                return euler_step(p, state, seen, self.dt), None

            return jax.lax.scan(step, (10.0, 5.0, 0.0), jnp.array(self.seen), unroll=unroll)[0][2]

        return jax.value_and_grad(loss)


def buffered(function: Any, points: Any) -> tuple[Callable[[], Any], Any]:
    """CasADi's quickest call, which converts nothing and allocates nothing."""
    buffer, call = function.buffer()
    results = np.empty(points.size // 4), np.empty(points.shape)
    buffer.set_arg(0, memoryview(points))
    for index, result in enumerate(results):
        buffer.set_res(index, memoryview(result))
    call()
    KEPT_ALIVE.append((buffer, function))
    return call, results


def quickest_jax(problem: Problem, points: Any) -> Callable[[], Any]:
    on_device = jnp.asarray(points)
    forms = {}
    for unroll in (1, 4, 16):
        function = problem.in_jax(unroll)
        compiled = jax.jit(jax.vmap(function) if points.ndim == 2 else function)
        forms[str(unroll)] = lambda compiled=compiled: jax.block_until_ready(compiled(on_device))
        forms[str(unroll)]()
    seconds = race({name: repeated(form, 5) for name, form in forms.items()}, rounds=3)
    return forms[min(seconds, key=seconds.__getitem__)]


def compare(operations: int, points: Any) -> None:
    problem = Problem(operations)
    compiled, theirs = jit(value_and_grad(problem.loss)), problem.in_casadi()
    is_many = points.ndim == 2
    in_casadi, results = buffered(
        theirs.map(len(points), "thread", 2) if is_many else theirs, points
    )
    calls: dict[str, Any] = {
        "ours": partial(compiled.map if is_many else compiled, points),
        "casadi": in_casadi,
        "jax": quickest_jax(problem, points),
    }
    for peer in (results, calls["jax"]()):
        for our_part, their_part in zip(calls["ours"](), peer, strict=True):
            np.testing.assert_allclose(np.squeeze(our_part), np.squeeze(their_part), rtol=1e-9)
    count = max(1, (120_000 if is_many else 6_000_000) // operations)
    seconds = race({name: repeated(call, count) for name, call in calls.items()})
    print_row(
        f"{operations:,}",
        len(points) if is_many else 1,
        seconds["ours"] / count * 1e6,
        *[ratio(seconds[peer], seconds["ours"]) for peer in ("casadi", "jax")],
    )


def first_result(operations: int) -> None:
    problem = Problem(operations)

    def ours() -> None:
        compile_interpreter.cache_clear()  # so that every round compiles
        jit(value_and_grad(problem.loss))(POINT)

    seconds = race({"ours": ours, "casadi": lambda: problem.in_casadi()(POINT)})
    print_row(f"{operations:,}", seconds["ours"], ratio(seconds["casadi"], seconds["ours"]))


def main() -> None:
    print_machine("jax", "casadi")
    sizes = (300, 3_000, 80_000)
    print_header(
        "Our microseconds a call, and each peer's time over ours.",
        ["Operations", "Rows", "Ours", "CasADi", "JAX"],
    )
    for operations in sizes:
        compare(operations, POINT)
        compare(operations, ROWS)
    print_header("From Python function to first result.", ["Operations", "Our seconds", "CasADi"])
    for operations in sizes:
        first_result(operations)


if __name__ == "__main__":
    main()
