"""How time and memory grow when the work is made ten times larger."""

from __future__ import annotations

import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np
from harness import print_header, print_machine, print_row, race, ratio

import nn
from autograd_core import Value, grad, jit
from autograd_core.native.scalar.interpreter import compile_interpreter
from autograd_core.native.training.across import plan as across_plan
from autograd_core.native.training.driver import compile_program
from autograd_core.native.training.rows import plan as rows_plan
from autograd_core.native.training.structure.grouping import find_graph

Work = Callable[[], object]


def chain(x: Value, nodes: int) -> Value:
    for _ in range(nodes // 2):
        x = x.sin() + 0.1
    return x


def eager(nodes: int) -> Work:
    return lambda: chain(Value(1.0), nodes).backward()


def compiled(nodes: int) -> Work:
    return lambda: (compile_interpreter.cache_clear(), jit(grad(partial(chain, nodes=nodes)))(1.0))


def training(sizes: list[int], rows: int, from_cold: bool = False) -> Work:
    X = np.random.default_rng(0).random((rows, sizes[0]))
    Y, model = X[:, :10].copy(), nn.MLP(sizes[0], sizes[1:], "tanh", seed=0)

    def work() -> None:
        if from_cold:
            for step in (find_graph, rows_plan.make_plan, across_plan.make_plan, compile_program):
                step.cache_clear()
        nn.fit(model, X, Y, epochs=1, lr=1e-3, progress=False)

    return work


def peak_megabytes(work: Work) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> None:
    print_machine()
    print_header(
        "Ten times the work. Memory is Python's and NumPy's peak, beyond the data and the model.",
        ["Work", "Seconds", "At ten times", "Megabytes", "At ten times"],
    )
    cases: dict[str, Callable[[int], Work]] = {
        "build and differentiate 100,000 nodes": lambda k: eager(100_000 * k),
        "first result of `jit`, 80,000 operations": lambda k: compiled(80_000 * k),
        "an epoch, by weights: 784-30-10": lambda k: training([784, 30 * k, 10], 20_000),
        "an epoch, by rows: 60,000": lambda k: training([64, 32, 10], 60_000 * k),
        "compile, by width: 64-32-10": lambda k: training([64, 32 * k, 10], 32, from_cold=True),
        "compile, by depth: 4 layers of 32": lambda k: training([64, *[32] * 4 * k, 10], 32, True),
    }
    for name, case in cases.items():
        works = {"usual": case(1), "larger": case(10)}
        for work in works.values():
            work()
        usual, larger = race(works, rounds=3).values()
        small, big = map(peak_megabytes, works.values())
        print_row(name, usual, ratio(larger, usual), small, ratio(big, small))


if __name__ == "__main__":
    main()
