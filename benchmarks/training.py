"""`fit` beside JAX, PyTorch, scikit-learn and the machine's matrix-multiply rate."""

from __future__ import annotations

import argparse
import statistics
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import datasets
import numpy as np
import torch
from harness import print_header, print_machine, print_row, race, ratio
from peers import Job, with_jax, with_sklearn, with_torch

import nn

PEER_UPDATES = 2000


def ours(job: Job, rounds: int = 5) -> Callable[[], list[float]]:
    """Each call trains a new model through `nn.fit`: checks, tracing and shuffling included."""
    models = [job.model() for _ in range(rounds + 1)]
    return lambda: job.fit(models.pop())


def name_of(job: Job) -> str:
    return f"{'-'.join(map(str, job.sizes))}, {'all' if job.batch == len(job.X) else job.batch}"


def beside_jax(job: Job) -> dict[str, Callable[[], object]]:
    entrants = {"ours": ours(job), "jax": with_jax(job), "jax32": with_jax(job, np.float32)}
    np.testing.assert_allclose(entrants["ours"](), entrants["jax"](), rtol=1e-6)
    return dict(entrants)


def nine_workloads(data: dict[int, datasets.Dataset]) -> None:
    print_header(
        "Sigmoid, MSE, plain descent. Our microseconds a sample, and each peer's time over ours.",
        [
            "Network, batch",
            "Rows × epochs",
            "Ours",
            "JAX",
            "PyTorch",
            "scikit-learn",
            "JAX float32",
            "PyTorch float32",
        ],
    )
    leads = []
    for sizes, epochs in [((2, 16, 16, 1), 500), ((64, 32, 10), 200), ((784, 30, 10), 5)]:
        X, labels = data[sizes[0]]
        Y = nn.one_hot(labels) if sizes[-1] > 1 else labels[:, None].astype(float)
        for batch in (1, 10, len(X)):
            job = Job(sizes, X, Y, batch, epochs)
            short = job.shortened(PEER_UPDATES)
            entrants = beside_jax(job) | {
                "torch": with_torch(short),
                "sklearn": with_sklearn(short),
                "torch32": with_torch(short, torch.float32),
            }
            np.testing.assert_allclose(short.fit(short.model()), entrants["torch"](), rtol=1e-6)
            each = {
                name: seconds / (job if name in ("ours", "jax", "jax32") else short).samples
                for name, seconds in race(entrants).items()
            }
            leads.append(each["jax"] / each["ours"])
            peers = ("jax", "torch", "sklearn", "jax32", "torch32")
            print_row(
                name_of(job),
                f"{len(X)} × {epochs}",
                each["ours"] * 1e6,
                *[ratio(each[peer], each["ours"]) for peer in peers],
            )
    print(f"\nGeometric mean against JAX: {statistics.geometric_mean(leads):.1f}x")


def against_dgemm(data: dict[int, datasets.Dataset]) -> None:
    print_header(
        "Batch descent beside NumPy's 3000 × 3000 product. Only the useful multiply-adds count.",
        ["Network, batch", "Rows × epochs", "Our GFLOP/s", "DGEMM GFLOP/s", "Share"],
    )
    X, labels = data[784]
    square = np.random.default_rng(0).random((3000, 3000))
    for sizes, epochs in [((784, 30, 10), 30), ((784, 300, 10), 10)]:
        job = Job(sizes, X, nn.one_hot(labels), len(X), epochs)
        fit = ours(job)
        fit()
        seconds = race({"ours": fit, "dgemm": lambda: square @ square})
        products = [a * b for a, b in pairwise(sizes)]
        # Forward, weights' gradient and inputs' gradient; the first layer needs no third.
        rate = 2 * (3 * sum(products) - products[0]) * job.samples / seconds["ours"] / 1e9
        peak = 2 * len(square) ** 3 / seconds["dgemm"] / 1e9
        print_row(name_of(job), f"{len(X)} × {epochs}", rate, peak, f"{rate / peak:.0%}")


def with_adam(data: dict[int, datasets.Dataset]) -> None:
    print_header(
        "Cross-entropy and Adam.",
        ["Network, batch", "Activation", "Rows × epochs", "Ours", "JAX", "JAX float32"],
    )
    for sizes, epochs in [((64, 32, 10), 200), ((784, 100, 10), 3)]:
        X, labels = data[sizes[0]]
        rows = len(X) // 32 * 32  # scan needs whole batches
        for activation in ("relu", "tanh"):
            job = Job(
                sizes,
                X[:rows],
                nn.one_hot(labels[:rows]),
                32,
                epochs,
                activation=activation,
                adam=True,
            )
            seconds = race(beside_jax(job))
            print_row(
                name_of(job),
                activation,
                f"{rows} × {epochs}",
                seconds["ours"] / job.samples * 1e6,
                *[ratio(seconds[peer], seconds["ours"]) for peer in ("jax", "jax32")],
            )


def main() -> None:
    tables = {"nine": nine_workloads, "dgemm": against_dgemm, "adam": with_adam}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fashion_mnist", type=Path, help="the folder of Fashion-MNIST's files")
    parser.add_argument("--only", choices=tables)
    arguments = parser.parse_args()
    X, labels = datasets.digits()
    data = {
        2: datasets.moons(),
        64: (X[:1790], labels[:1790]),  # scan needs whole batches
        784: datasets.fashion_mnist(arguments.fashion_mnist),
    }
    print_machine("jax", "torch", "scikit-learn")
    for name, table in tables.items():
        if arguments.only in (None, name):
            table(data)


if __name__ == "__main__":
    main()
