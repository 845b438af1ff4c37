"""Test accuracy on the whole of Fashion-MNIST, and the time to reach it beside scikit-learn."""

from __future__ import annotations

import argparse
import warnings
from pathlib import Path

import datasets
from harness import print_header, print_machine, print_row, race, ratio
from sklearn.neural_network import MLPClassifier

import nn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fashion_mnist", type=Path, help="the folder of Fashion-MNIST's files")
    folder = parser.parse_args().fashion_mnist
    X, labels = datasets.fashion_mnist(folder)
    X_test, test_labels = datasets.fashion_mnist(folder, "t10k")
    trained = {}

    def sigmoid() -> None:
        model = trained["sigmoid"] = nn.MLP(784, [30, 10], "sigmoid", "sigmoid", seed=0)
        nn.fit(
            model, X, nn.one_hot(labels), batch_size=10, lr=3.0, epochs=30, seed=0, progress=False
        )

    def relu() -> None:
        model = trained["relu"] = nn.MLP(784, [100, 10], seed=0)
        nn.fit(
            model,
            X,
            labels,
            loss=nn.cross_entropy,
            optimizer=nn.Adam(model.parameters()),
            batch_size=100,
            epochs=20,
            seed=0,
            progress=False,
        )

    peer = MLPClassifier((100,), alpha=0.0, batch_size=100, max_iter=20, random_state=0)

    def sklearn() -> None:
        with warnings.catch_warnings(action="ignore"):  # that it has not converged
            peer.fit(X, labels)

    print_machine("scikit-learn")
    seconds = race({"sigmoid": sigmoid, "relu": relu, "sklearn": sklearn}, rounds=3)
    print_header("Fashion-MNIST.", ["Network", "Test accuracy", "Seconds"])
    for name, title in [
        ("sigmoid", "784-30-10, sigmoid, MSE, batches of 10, rate 3, 30 epochs"),
        ("relu", "784-100-10, ReLU, cross-entropy, Adam, batches of 100, 20 epochs"),
    ]:
        accuracy = (trained[name].predict(X_test).argmax(axis=1) == test_labels).mean()
        print_row(title, f"{accuracy:.1%}", seconds[name])
    print_row(
        "the same in scikit-learn", f"{peer.score(X_test, test_labels):.1%}", seconds["sklearn"]
    )
    print(f"\nscikit-learn's time over ours: {ratio(seconds['sklearn'], seconds['relu'])}")


if __name__ == "__main__":
    main()
