"""A training job as plain data, which a new process can load without importing any library."""

from __future__ import annotations

import pickle
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

LR, SEED, HEADS, PADDING = 0.003, 0, 4, -1


@dataclass(frozen=True)
class Job:
    architecture: str  # the name of a file in examples/
    sizes: dict[str, int]  # the arguments of its model
    weights: dict[str, Any]  # that model's `state_dict`
    X: Any
    y: Any
    batch: int
    dtype: str = "float64"

    def first(self, rows: int) -> Job:
        return replace(self, X=self.X[:rows], y=None if self.y is None else self.y[:rows])

    def batches(self) -> tuple[Any, Any]:
        """`X` and `y` in the batches that `fit` takes in its first epoch."""
        order = np.random.default_rng(SEED).permutation(len(self.X)).reshape(-1, self.batch)
        return self.X[order], None if self.y is None else self.y[order]


def run_first_epoch(train: Callable[[Job, str], float]) -> None:
    """Print the loss and the seconds of the job and the form that the command line names."""
    job = pickle.loads(Path(sys.argv[1]).read_bytes())
    start = time.perf_counter()
    print(train(job, sys.argv[2]), time.perf_counter() - start)
