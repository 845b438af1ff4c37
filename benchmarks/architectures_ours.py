"""The examples' three architectures under `fit`.

As a script, it trains for one epoch in a process that has imported no peer.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from architectures_job import LR, SEED, Job, run_first_epoch

import nn

sys.path.append(str(Path(__file__).parents[1] / "examples"))
import convolutional
import recurrent
import transformer

MODELS = {
    "transformer": transformer.Transformer,
    "recurrent": recurrent.Recurrent,
    "convolutional": convolutional.Convolutional,
}
FORMS = {
    "dot": transformer.dot,
    "sums": lambda ws, xs: sum(w * x for w, x in zip(ws, xs, strict=True)),
}


def fit(job: Job, form: str = "dot", epochs: int = 1, **options: Any) -> float:
    """Build the model and train it. Returns the first epoch's loss."""
    transformer.dot = FORMS[form]
    model = MODELS[job.architecture](**job.sizes)
    if job.y is not None:
        options |= {"y": job.y, "loss": nn.cross_entropy}
    optimizer = nn.Adam(model.parameters(), lr=LR)
    options |= {"batch_size": job.batch, "epochs": epochs, "seed": SEED, "progress": False}
    options |= {"dtype": job.dtype}
    return nn.fit(model, job.X, optimizer=optimizer, **options).loss[0]


if __name__ == "__main__":
    run_first_epoch(fit)
