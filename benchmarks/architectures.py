"""The examples' transformer, recurrent net and convolutional net, beside JAX and PyTorch."""

from __future__ import annotations

import argparse
import gc
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from architectures_job import Job
from architectures_ours import MODELS, convolutional, fit, recurrent, transformer
from harness import SETTLE_SECONDS, print_header, print_machine, print_row, race, ratio

import nn
from nn.training.epochs import Training

ROUNDS = 5
TORCH_UPDATES = 20


@dataclass(frozen=True)
class Work:
    architecture: str
    batch: int
    timed_rows: int  # an epoch of the compiled code
    all_rows: int  # the first epoch of a new process
    form: str = "dot"
    dtype: str = "float64"


WORK = {
    "transformer-1": Work("transformer", 1, 3200, 28_800),
    "transformer-32": Work("transformer", 32, 6400, 28_800),
    "sums": Work("transformer", 32, 6400, 28_800, "sums"),
    # Its training is chaotic: after 300 updates, even JAX's two forms differ in the fourth digit.
    "recurrent": Work("recurrent", 32, 6400, 6400),
    "convolutional": Work("convolutional", 32, 3200, 19_200),
}
JAX_FORMS = {  # the quickest counts
    "transformer": ["transformer", "transformer flat"],
    "recurrent": ["recurrent", "recurrent flat"],
    "convolutional": ["conv", "patches"],
}
GROWTH = {
    "transformer-32": [{}, {"width": 64}, {"blocks": 4}],
    "recurrent": [{}, {"width": 128}],
    "convolutional": [{}, {"filters": 32}],
}


def job_of(work: Work, rows: int, names: Path | None, **sizes: int) -> Job:
    random, y = np.random.default_rng(0), None
    if work.architecture == "recurrent":
        X, y = recurrent.recordings(rows, random)
    elif work.architecture == "convolutional":
        X, y = convolutional.pictures(rows, random)
    elif names:
        X = random.permutation(transformer.encode(names.read_text("utf-8")))
        X = np.resize(X, (rows, X.shape[1]))
    else:
        X = random.integers(len(transformer.ALPHABET), size=(rows, transformer.POSITIONS + 1))
    weights = MODELS[work.architecture](**sizes).state_dict()
    X = X.astype(work.dtype) if X.dtype == float else X
    return Job(work.architecture, sizes, weights, X, y, work.batch, work.dtype)


@dataclass(frozen=True)
class Timing:
    loss: float  # of the first epoch
    setup: float  # seconds to build, trace and compile
    epoch: dict[str, float]  # median seconds, of "ours" and of each peer
    weight_bytes: int  # of the compiled code's weights, with Adam's memory of them


def take_turns(job: Job, form: str, peers: Mapping[str, Callable[[], object]]) -> Timing:
    """Time each epoch of one `fit` but the first, and run the peers between the epochs."""
    times: dict[str, list[float]] = {name: [] for name in ["ours", *peers]}
    weight_bytes, run_epoch = 0, Training.run_epoch

    def and_then_the_peers(training: Training, epoch: int, rows: Any) -> None:
        nonlocal start, weight_bytes
        run_epoch(training, epoch, rows)
        times["ours"].append(time.perf_counter() - start)
        weight_bytes = training.engine.descent.store.nbytes
        if epoch < ROUNDS:
            for name, seconds in race(peers, rounds=1).items():
                times[name].append(seconds)
            time.sleep(SETTLE_SECONDS if peers else 0)
        start = time.perf_counter()

    with mock.patch.object(Training, "run_epoch", and_then_the_peers):
        start = time.perf_counter()
        loss = fit(job, form, epochs=1 + ROUNDS)
    first = times["ours"].pop(0)
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    return Timing(loss, first - medians["ours"], medians, weight_bytes)


def beside_peers(job: Job, form: str) -> tuple[Timing, list[str]]:
    """Our timing, and JAX's and PyTorch's times over ours."""
    from architectures_jax import with_jax
    from architectures_torch import with_torch

    short = job.first(TORCH_UPDATES * job.batch)
    forms = {name: with_jax(job, name) for name in JAX_FORMS[job.architecture]}
    losses, torch = [run() for run in forms.values()], with_torch(short)
    np.testing.assert_allclose(fit(short, form), torch(), rtol=1e-6)
    gc.collect()
    gc.freeze()  # or each collection would take longer than the epoch that follows it
    timing = take_turns(job, form, forms | {"torch": torch})
    np.testing.assert_allclose(timing.loss, losses, rtol=1e-6)
    seconds = timing.epoch
    theirs = [min(seconds[name] for name in forms), seconds["torch"] * len(job.X) / len(short.X)]
    return timing, [ratio(peer, seconds["ours"]) for peer in theirs]


def compiled(chosen: list[str], names: Path | None, alone: bool) -> None:
    print_header(
        "Adam, once compiled. Our microseconds a sample, and each peer's time over ours.",
        ["Work", "Rows", "Ours", *([] if alone else ["JAX", "PyTorch"])],
    )
    timings = {}
    for name in chosen:
        work, ratios = WORK[name], []
        job = job_of(work, work.timed_rows, names)
        if alone:
            timing = take_turns(job, work.form, {})
        else:
            timing, ratios = beside_peers(job, work.form)
        print_row(name, len(job.X), timing.epoch["ours"] / len(job.X) * 1e6, *ratios)
        timings[name] = timing
    if "sums" in timings:
        sums, dots = timings["sums"], timings["transformer-32"]
        np.testing.assert_allclose(sums.loss, dots.loss, rtol=1e-6)
        slower = ratio(sums.epoch["ours"], dots.epoch["ours"])
        print(f"\nWith `sum(w * x ...)` for `dot`, the transformer takes {slower} the time.")


def batches_and_precisions(names: Path | None, alone: bool) -> None:
    """The losses are checked over a few updates, since training magnifies float32's rounding."""
    from architectures_jax import with_jax

    cases = [(batch, "float64") for batch in (10, 20, 32, 50, 100)] + [(32, "float32")]
    print_header(
        "By batch and precision. Our microseconds a sample, and in brackets JAX's time over ours.",
        ["Model", *[f"{batch}, {dtype}" for batch, dtype in cases]],
    )
    for architecture, form_names in JAX_FORMS.items():
        cells = []
        for batch, dtype in cases:
            job = job_of(Work(architecture, batch, 0, 0, dtype=dtype), 3200, names)
            forms = {} if alone else {name: with_jax(job, name) for name in form_names}
            for name, run in forms.items():
                short, rtol = job.first(TORCH_UPDATES * batch), 1e-6 if dtype == "float64" else 1e-4
                np.testing.assert_allclose(fit(short), with_jax(short, name)(), rtol=rtol)
                run()
            gc.collect()
            gc.freeze()
            ours, *theirs = take_turns(job, "dot", forms).epoch.values()
            cells.append(f"{ours / len(job.X) * 1e6:.3g} ({ratio(min(theirs or [ours]), ours)})")
        print_row(architecture, *cells)


def fixed_costs(names: Path | None) -> None:
    print_header(
        "The transformer on one batch, so that little but `fit`'s own work is timed.",
        ["Work", "ms"],
    )
    job, model = job_of(WORK["transformer-32"], 32, names), MODELS["transformer"]()
    train = partial(nn.fit, model, job.X, optimizer=nn.Adam(model.parameters()), progress=False)
    train(epochs=1)
    seconds = race({
        "second": partial(train, epochs=1),
        "plain": partial(train, epochs=11),
        "callback": partial(train, epochs=11, callback=lambda epoch, history: None),
    })  # fmt: skip
    print_row("a second fit", 1e3 * seconds["second"])
    print_row("an epoch's callback", 1e3 * (seconds["callback"] - seconds["plain"]) / 11)


def in_new_process(side: str, job: Path, form: str) -> tuple[float, float, float]:
    """The loss, and the seconds from the process's start and from the end of its imports."""
    command = [sys.executable, Path(__file__).with_name(f"architectures_{side}.py"), job, form]
    start = time.perf_counter()
    loss, after_imports = map(float, subprocess.check_output(command).split())
    return loss, time.perf_counter() - start, after_imports


def first_epochs(chosen: list[str], names: Path | None, alone: bool) -> None:
    print_header(
        "A new process, to the end of the first epoch. Our seconds, and JAX's time over ours.",
        ["Work", "Rows", "Ours", "Less imports", *([] if alone else ["JAX", "Less imports"])],
    )
    jax: dict[Work, Any] = {}
    for name in chosen:
        work, ratios = WORK[name], []
        with tempfile.TemporaryDirectory() as folder:
            job = Path(folder, "job.pickle")
            job.write_bytes(pickle.dumps(job_of(work, work.all_rows, names)))
            loss, *seconds = in_new_process("ours", job, work.form)
            if not alone:
                if (same := replace(work, form="dot")) not in jax:
                    forms = JAX_FORMS[work.architecture]
                    jax[same] = np.array([in_new_process("jax", job, form) for form in forms])
                np.testing.assert_allclose(loss, jax[same][:, 0], rtol=1e-6)
                ratios = list(map(ratio, jax[same][:, 1:].min(axis=0), seconds))
        print_row(name, work.all_rows, *seconds, *ratios)


def multiply_adds(job: Job) -> int:
    """Those of one sample's forward pass."""
    sizes = {name: weights.size for name, weights in job.weights.items()}
    if job.architecture == "recurrent":
        return recurrent.STEPS * sizes["weight"] + sizes["output.weight"]
    if job.architecture == "convolutional":
        return (convolutional.SIDE - 2) ** 2 * sizes["filters"] + sizes["output.weight"]
    positions, width = job.weights["position"].shape
    attention = job.sizes.get("blocks", 1) * positions * (positions + 1) * width
    return positions * (sum(sizes.values()) - sizes["token.weight"] - sizes["position"]) + attention


def growth(names: Path | None) -> None:
    print_header(
        "Larger models, in batches of 32. In brackets, the multiple of the example's own size.",
        ["Model", "Seconds to compile", "Multiply-adds", "µs a sample", "Weights", "Their kB"],
    )
    for name, variants in GROWTH.items():
        for sizes in variants:
            job = job_of(WORK[name], 1280, names, **sizes)
            timing = take_turns(job, "dot", {})
            figures = [
                multiply_adds(job),
                timing.epoch["ours"] / len(job.X) * 1e6,
                sum(weights.size for weights in job.weights.values()),
                timing.weight_bytes / 1000,
            ]
            if not sizes:
                smallest = figures
            cells = [
                f"{figure:,.0f}" + (f" ({ratio(figure, least)})" if sizes else "")
                for figure, least in zip(figures, smallest, strict=True)
            ]
            label = ", ".join([job.architecture, *[f"{key} {n}" for key, n in sizes.items()]])
            print_row(label, timing.setup, *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", type=Path, nargs="?", help="one a line; random tokens without it")
    parser.add_argument("--only", choices=[*WORK, "growth", "batches", "fixed"])
    parser.add_argument("--ours", action="store_true", help="time our side alone")
    arguments = parser.parse_args()
    print_machine(*([] if arguments.ours else ["jax", "torch"]))
    if arguments.only in (None, "growth"):
        growth(arguments.names)  # first, while no compiled code is cached
    if arguments.only in (None, "fixed"):
        fixed_costs(arguments.names)
    if arguments.only in (None, "batches"):
        batches_and_precisions(arguments.names, arguments.ours)
    if arguments.only in (None, *WORK):
        only = {None: list(WORK), "sums": ["transformer-32", "sums"]}
        for table in (compiled, first_epochs):
            table(only.get(arguments.only, [arguments.only]), arguments.names, arguments.ours)


if __name__ == "__main__":
    main()
