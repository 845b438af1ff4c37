"""The data that the benchmarks train on, as (X, class numbers)."""

from __future__ import annotations

import gzip
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits, make_moons

Dataset = tuple[NDArray[np.float64], NDArray[np.int64]]


def moons(rows: int = 2000) -> Dataset:
    return make_moons(rows, noise=0.1, random_state=0)


def digits() -> Dataset:
    X, labels = load_digits(return_X_y=True)
    return np.ascontiguousarray(X / 16), labels


def fashion_mnist(folder: Path, part: str = "train") -> Dataset:
    """Zalando's Fashion-MNIST from its four gzipped IDX files. `part` is "train" or "t10k"."""

    def read(name: str, header: int) -> NDArray[np.uint8]:
        raw = gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(raw, np.uint8, offset=header)

    return read("images-idx3", 16).reshape(-1, 784) / 255, read("labels-idx1", 8).astype(np.int64)
