"""From a new process to the end of the first epoch on the digits, beside the same in JAX."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import datasets
import numpy as np
from harness import print_header, print_machine, print_row, race, ratio

import nn

LOAD = "import sys, numpy as np; data = dict(np.load(sys.argv[1])); X, Y = data['X'], data['Y']\n"
OURS = """
import nn
model = nn.MLP(64, [32, 10], "sigmoid", "sigmoid", seed=0)
print(nn.fit(model, X, Y, batch_size=10, lr=10.0, epochs=1, shuffle=False).loss[0])
"""
JAX = """
import jax
jax.config.update("jax_enable_x64", True)

def loss(layers, x, y):
    for weight, bias in layers:
        x = jax.nn.sigmoid(x @ weight.T + bias)
    return ((x - y) ** 2).mean()

def update(layers, batch):
    value, grads = jax.value_and_grad(loss)(layers, *batch)
    return jax.tree.map(lambda w, g: w - 10.0 * g, layers, grads), value

layers = [(data[f"layers.{i}.weight"], data[f"layers.{i}.bias"]) for i in (0, 1)]
epoch = jax.jit(lambda layers, batches: jax.lax.scan(update, layers, batches))
print(np.asarray(epoch(layers, (X.reshape(-1, 10, 64), Y.reshape(-1, 10, 10)))[1]).mean())
"""


def run(script: str, data: Path) -> float:
    return float(subprocess.check_output([sys.executable, "-c", LOAD + script, data]))


def main() -> None:
    X, labels = datasets.digits()
    weights = nn.MLP(64, [32, 10], "sigmoid", "sigmoid", seed=0).state_dict()
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "digits.npz")  # so that neither side pays to import scikit-learn
        np.savez(data, X=X[:1790], Y=nn.one_hot(labels[:1790]), **weights)
        np.testing.assert_allclose(run(OURS, data), run(JAX, data))
        seconds = race({"ours": partial(run, OURS, data), "jax": partial(run, JAX, data)}, rounds=9)
    print_machine("jax")
    print_header("New process to the end of the first epoch.", ["Our seconds", "JAX"])
    print_row(seconds["ours"], ratio(seconds["jax"], seconds["ours"]))


if __name__ == "__main__":
    main()
