"""`fit` beside JAX, PyTorch, scikit-learn and the machine's matrix-multiply rate."""

from __future__ import annotations

import argparse
import statistics
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import datasets
import numpy as np
from harness import print_header, print_machine, print_row, race, ratio
from peers import Job, with_jax, with_sklearn, with_torch

import nn

PEER_UPDATES = 2000
ROUNDS = 3
Data = dict[int, datasets.Dataset]  # by the number of columns
PEERS: dict[str, Callable[[Job], Callable[[], Any]]] = {
    "JAX": lambda job: with_jax(job, job.X.dtype),
    "PyTorch": with_torch,
    "scikit-learn": with_sklearn,
}


def ours(job: Job) -> Callable[[], list[float]]:
    """Each call trains a new model through `nn.fit`: checks, tracing and shuffling included."""
    replace(job, epochs=1).fit(job.model())  # compiles
    models = [job.model() for _ in range(ROUNDS)]
    return lambda: job.fit(models.pop())


def seconds_a_sample(job: Job, peers: list[str]) -> dict[str, float]:
    """Race the peers, and check that those which do the same arithmetic get our losses."""
    short = job.shortened(PEER_UPDATES)
    jobs = {"ours": job} | {peer: job if peer == "JAX" else short for peer in peers}
    runs = {"ours": ours(job)} | {peer: PEERS[peer](jobs[peer]) for peer in peers}
    losses: dict[str, Any] = {}

    def keeping_losses(name: str) -> Callable[[], None]:
        return lambda: losses.update({name: runs[name]()})

    seconds = race({name: keeping_losses(name) for name in runs}, ROUNDS)
    if job.X.dtype == np.float32:  # whose rounding a long run magnifies
        np.testing.assert_allclose(losses["ours"][0], losses["JAX"][0], rtol=5e-3)
    else:
        np.testing.assert_allclose(losses["ours"], losses["JAX"], rtol=1e-6)
    if "PyTorch" in peers:
        expected = losses["ours"] if short.samples == job.samples else short.fit(short.model())
        np.testing.assert_allclose(expected, losses["PyTorch"], rtol=1e-6)
    return {name: seconds[name] / jobs[name].samples for name in runs}


def beside_peers(title: str, jobs: list[Job], peers: list[str], unit: str = "µs") -> None:
    print_header(
        f"{title} Our {unit} a sample, and each peer's time over ours.",
        ["Network, batch", "Activation", "Rows × epochs", "Ours", *peers],
    )
    leads = []
    for job in jobs:
        each = seconds_a_sample(job, peers)
        leads.append(each["JAX"] / each["ours"])
        print_row(
            job.name,
            job.activation,
            f"{len(job.X)} × {job.epochs}",
            each["ours"] * {"µs": 1e6, "ns": 1e9}[unit],
            *[ratio(each[peer], each["ours"]) for peer in peers],
        )
    if len(leads) > 1:
        print(f"\nGeometric mean against JAX: {statistics.geometric_mean(leads):.1f}x")


def against_dgemm(jobs: list[Job]) -> None:
    print_header(
        "Batch descent beside NumPy's 3000 × 3000 product. Only the useful multiply-adds count.",
        ["Network, batch", "Rows × epochs", "Our GFLOP/s", "DGEMM GFLOP/s", "Share"],
    )
    square = np.random.default_rng(0).random((3000, 3000))
    for job in jobs:
        seconds = race({"ours": ours(job), "dgemm": lambda: square @ square}, ROUNDS)
        products = [a * b for a, b in pairwise(job.sizes)]
        # Forward, weights' gradient and inputs' gradient; the first layer needs no third.
        rate = 2 * (3 * sum(products) - products[0]) * job.samples / seconds["ours"] / 1e9
        peak = 2 * len(square) ** 3 / seconds["dgemm"] / 1e9
        print_row(job.name, f"{len(job.X)} × {job.epochs}", rate, peak, f"{rate / peak:.0%}")


def nine_jobs(data: Data) -> Iterator[Job]:
    for sizes, epochs in [((2, 16, 16, 1), 500), ((64, 32, 10), 200), ((784, 30, 10), 5)]:
        X, labels = data[sizes[0]]
        Y = nn.one_hot(labels) if sizes[-1] > 1 else labels[:, None].astype(float)
        for batch in (1, 10, len(X)):
            yield Job(sizes, X, Y, batch, epochs)


def dgemm_jobs(data: Data) -> Iterator[Job]:
    X, labels = data[784]
    for sizes, epochs in [((784, 30, 10), 30), ((784, 300, 10), 10)]:
        yield Job(sizes, X, nn.one_hot(labels), len(X), epochs)


def adam_jobs(data: Data) -> Iterator[Job]:
    for sizes, batch, epochs, activations in [
        ((64, 32, 10), 32, 200, ("relu", "tanh")),
        ((784, 100, 10), 32, 3, ("relu", "tanh")),
        ((200, 129, 5), 100, 20, ("relu",)),
    ]:
        X, labels = data[sizes[0]]
        rows = len(X) // batch * batch  # scan needs whole batches
        Y = nn.one_hot(labels[:rows])
        for activation in activations:
            yield Job(sizes, X[:rows], Y, batch, epochs, activation=activation, adam=True)


def neuron_jobs(data: Data) -> Iterator[Job]:
    X, labels = data[11]
    yield Job((11, 1), X, labels[:, None].astype(float), len(X), 200)


def made_up(rows: int, columns: int, classes: int) -> datasets.Dataset:
    """Normal columns, and classes that a linear model could learn."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns))
    return X, np.argmax(X @ random.normal(size=(columns, classes)), axis=1)


def main() -> None:
    tables = {"nine": nine_jobs, "dgemm": dgemm_jobs, "adam": adam_jobs, "neuron": neuron_jobs}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fashion_mnist", type=Path, help="the folder of Fashion-MNIST's files")
    parser.add_argument("--only", choices=tables, help="one table")
    parser.add_argument("--row", help='one network, as "64-32-10", or one row, as "64-32-10, all"')
    parser.add_argument("--float32", action="store_true", help="fit and JAX, both in float32")
    arguments = parser.parse_args()
    X, labels = datasets.digits()
    data = {
        2: datasets.moons(),
        11: made_up(100_000, 11, 2),
        64: (X[:1790], labels[:1790]),  # scan needs whole batches
        200: made_up(10_000, 200, 5),
        784: datasets.fashion_mnist(arguments.fashion_mnist),
    }
    chosen = {
        name: [
            job for job in jobs(data) if arguments.row in (None, job.name, job.name.split(",")[0])
        ]
        for name, jobs in tables.items()
        if arguments.only in (None, name)
    }
    if not any(chosen.values()):
        parser.error(f"no table that was asked for has a row {arguments.row!r}")
    peers, only_jax = list(PEERS), ["JAX"]
    if arguments.float32:
        peers = only_jax
        chosen = {
            name: [replace(x, X=x.X.astype(np.float32), Y=x.Y.astype(np.float32)) for x in jobs]
            for name, jobs in chosen.items()
            if name != "dgemm"
        }
    print_machine("jax", "torch", "scikit-learn")
    if jobs := chosen.get("nine"):
        beside_peers("MSE and plain descent.", jobs, peers)
    if jobs := chosen.get("dgemm"):
        against_dgemm(jobs)
    if jobs := chosen.get("adam"):
        beside_peers("Cross-entropy and Adam.", jobs, only_jax)
    if jobs := chosen.get("neuron"):
        beside_peers("One neuron in batch descent.", jobs, only_jax, unit="ns")


if __name__ == "__main__":
    main()
