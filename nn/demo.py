"""`python -m nn.demo`: three kinds of descent on the UCI handwritten digits."""

from __future__ import annotations

import argparse
import time
from pathlib import Path
from typing import Any

import nn
from autograd_core import draw

VARIANTS: dict[str, dict[str, Any]] = {
    "batch": {"method": "batch", "lr": 20.0, "epochs": 1500},
    "stochastic": {"method": "stochastic", "lr": 2.0, "epochs": 60},
    "mini-batch": {"method": "minibatch", "batch_size": 10, "lr": 10.0, "epochs": 100},
}


def digits() -> list[Any]:
    """Training and test images, then their labels. A quarter is held out."""
    try:
        from sklearn.datasets import load_digits
        from sklearn.model_selection import train_test_split
    except ModuleNotFoundError as error:
        raise SystemExit(
            "The demo's data comes with scikit-learn: pip install scikit-learn"
        ) from error
    X, labels = load_digits(return_X_y=True)
    return list(train_test_split(X / 16, labels, test_size=0.25, stratify=labels, random_state=0))


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m nn.demo", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path(), help="the folder for the pictures")
    folder = parser.parse_args(argv).out
    folder.mkdir(parents=True, exist_ok=True)

    X, X_test, labels, test_labels = digits()
    print(f"64-32-10 sigmoid network, MSE: {len(X)} training digits, {len(X_test)} test digits")
    histories = {}
    for name, settings in VARIANTS.items():
        model = nn.MLP(64, [32, 10], activation="sigmoid", output="sigmoid", seed=0)
        start = time.perf_counter()
        histories[name] = nn.fit(model, X, nn.one_hot(labels), seed=0, **settings)
        seconds = time.perf_counter() - start
        accuracy = (model.predict(X_test).argmax(axis=1) == test_labels).mean()
        print(
            f"{name:>10}: test accuracy {accuracy:.1%} in {seconds:.2f} s "
            f"({settings['epochs']} epochs, compiling included)"
        )

    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = nn.plot_histories(histories, ax=figure.subplots())
    axes.set_xscale("symlog", linthresh=1)
    axes.set_xlim(left=0)
    figure.savefig(folder / "demo-loss.png", dpi=150)
    print(f"Loss curves: {folder / 'demo-loss.png'}")
    loss = nn.mse(model(X_test[0]), nn.one_hot(test_labels[0], 10))
    path = folder / "demo-graph.png"
    try:
        draw(loss, wrt=f"layer0.neuron0.w{X_test[0].argmax()}").save(path)
    except ImportError as error:
        print(f"One digit's graph was not drawn: {error}")
    else:
        print(f"One digit's graph, with one weight's path to the loss: {path}")


if __name__ == "__main__":
    main()
