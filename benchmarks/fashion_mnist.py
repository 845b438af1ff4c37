"""Test accuracy on the whole of Fashion-MNIST, and the time to reach it beside scikit-learn."""

from __future__ import annotations

import argparse
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import datasets
from harness import print_header, print_machine, print_row, race, ratio
from sklearn.neural_network import MLPClassifier

import nn

TITLES = {
    "sigmoid": "784-30-10, sigmoid, MSE, batches of 10, rate 3, 30 epochs",
    "relu": "784-100-10, ReLU, cross-entropy, Adam, batches of 100, 20 epochs",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fashion_mnist", type=Path, help="the folder of Fashion-MNIST's files")
    folder = parser.parse_args().fashion_mnist
    X, labels = datasets.fashion_mnist(folder)
    X_test, test_labels = datasets.fashion_mnist(folder, "t10k")
    trained = {}

    def train(activation: str, dtype: str) -> None:
        if activation == "sigmoid":
            model, y = nn.MLP(784, [30, 10], "sigmoid", "sigmoid", seed=0), nn.one_hot(labels)
            options = {"batch_size": 10, "lr": 3.0, "epochs": 30}
        else:
            model, y = nn.MLP(784, [100, 10], seed=0), labels
            options = {"batch_size": 100, "optimizer": nn.Adam(model.parameters()), "epochs": 20}
            options["loss"] = nn.cross_entropy
        nn.fit(model, X, y, seed=0, progress=False, dtype=dtype, **options)
        trained[activation, dtype] = model

    peer = MLPClassifier((100,), alpha=0.0, batch_size=100, max_iter=20, random_state=0)

    def sklearn() -> None:
        with warnings.catch_warnings(action="ignore"):  # that it has not converged
            peer.fit(X, labels)

    print_machine("scikit-learn")
    runs = {key: partial(train, *key) for key in product(TITLES, ("float64", "float32"))}
    seconds = race(runs | {"sklearn": sklearn}, rounds=3)
    print_header("Fashion-MNIST.", ["Network", "Test accuracy", "Seconds"])
    for (name, dtype), model in trained.items():
        accuracy = (model.predict(X_test).argmax(axis=1) == test_labels).mean()
        print_row(f"{TITLES[name]}, {dtype}", f"{accuracy:.2%}", seconds[name, dtype])
    print_row(
        "the same in scikit-learn", f"{peer.score(X_test, test_labels):.1%}", seconds["sklearn"]
    )
    print(
        f"\nscikit-learn's time over ours: {ratio(seconds['sklearn'], seconds['relu', 'float64'])}"
    )


if __name__ == "__main__":
    main()
