"""Hand-written modules beside the built-in `MLP` of the same size."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from harness import print_header, print_machine, print_row, race, ratio

import nn
from autograd_core import Value, dot, erf, sigmoid


class WithDot(nn.Module):
    """Nested lists of `Value`s, with the weights that `like` starts from."""

    def __init__(self, like: nn.MLP) -> None:
        self.rows = [
            [([Value(w.data) for w in neuron.w], Value(0.0)) for neuron in layer.neurons]
            for layer in like.layers
        ]

    def forward(self, x: Any) -> Any:
        for layer in self.rows:
            x = [sigmoid(dot(w, x, b)) for w, b in layer]
        return x


class WithSum(WithDot):
    def forward(self, x: Any) -> Any:
        for layer in self.rows:
            x = [sigmoid(sum(wi * xi for wi, xi in zip(w, x, strict=True)) + b) for w, b in layer]
        return x


class WithSkipAndSwish(WithDot):
    def forward(self, x: Any) -> Any:
        first, second, last = self.rows
        h = [u * sigmoid(u) for u in (dot(w, x, b) for w, b in first)]
        g = [u * sigmoid(u) for u in (dot(w, h, b) for w, b in second)]
        joined = [a + b for a, b in zip(h, g, strict=True)]
        return [sigmoid(dot(w, joined, b)) for w, b in last]


class WithGelu(WithDot):
    def forward(self, x: Any) -> Any:
        for layer in self.rows[:-1]:
            x = [0.5 * u * (1 + erf(u * 0.5**0.5)) for u in (dot(w, x, b) for w, b in layer)]
        return [sigmoid(dot(w, x, b)) for w, b in self.rows[-1]]


def compare(sizes: list[int], rows: int, epochs: int, batch_size: int) -> None:
    random = np.random.default_rng(0)
    X, Y = random.random((rows, sizes[0])), random.random((rows, sizes[-1]))
    train = partial(nn.fit, X=X, y=Y, batch_size=batch_size, epochs=epochs, seed=0, progress=False)

    def entrant(convert: Callable[[nn.MLP], nn.Module]) -> Callable[[], list[float]]:
        plain = partial(nn.MLP, sizes[0], sizes[1:], "sigmoid", "sigmoid", seed=0)
        models = [convert(plain()) for _ in range(6)]
        return lambda: train(models.pop()).loss

    kinds = {"mlp": lambda mlp: mlp, "dot": WithDot, "skip": WithSkipAndSwish}
    kinds |= {"gelu": WithGelu, "sum": WithSum}
    entrants = {name: entrant(kind) for name, kind in kinds.items()}
    losses = {name: run() for name, run in entrants.items()}
    np.testing.assert_allclose([losses["dot"], losses["sum"]], [losses["mlp"]] * 2, rtol=1e-9)
    seconds = race(entrants)
    mlp = seconds.pop("mlp")
    name = f"{'-'.join(map(str, sizes))}, {batch_size}"
    print_row(name, f"{rows} × {epochs}", *[ratio(each, mlp) for each in seconds.values()])


def main() -> None:
    print_machine()
    print_header(
        "Time over MLP's.",
        ["Network, batch", "Rows × epochs", "`dot`", "Skip and swish", "GELU", "`sum(w * x ...)`"],
    )
    for batch_size in (1, 10):
        compare([2, 16, 16, 2], 2000, 500, batch_size)
        compare([64, 32, 32, 10], 1800, 200, batch_size)
        compare([784, 30, 30, 10], 60_000, 5, batch_size)


if __name__ == "__main__":
    main()
