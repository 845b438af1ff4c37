"""A run that is broken and resumed ends with the bits of one that was not."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import nn
from tests.nn.test_regularisers import Net, X, y

ROOT = Path(__file__).parents[3]


def run(path=None, stop_at=None, model=None, data=X, lr=0.05, **options):
    model = model or Net()
    adam = nn.AdamW(model.parameters(), lr)

    def schedule(epoch, history):
        if epoch == stop_at:
            raise KeyboardInterrupt
        adam.lr *= 0.9

    usual = {"epochs": 12, "seed": 0, "validation": 0.25, "batch_size": 8, "callback": schedule}
    usual |= {"metrics": [nn.accuracy], "checkpoint": path, "resume": bool(path)}
    history = nn.fit(model, data, y, loss=nn.cross_entropy, optimizer=adam, **usual | options)
    numbers = [model.to_vector(), adam.memory, adam.steps, adam.lr, history.loss, history.val_loss]
    return np.concatenate([*numbers, *history.metrics.values(), history.weights], axis=None)


@pytest.mark.parametrize("options", [{}, {"patience": 3}, {"record": "updates", "epochs": 4}])
def test_a_resumed_run_has_the_bits_of_an_unbroken_one(options, engine, tmp_path):
    path, options = tmp_path / "run.safetensors", options | {"engine": engine}
    for epoch in (0, 1, 3):
        with pytest.raises(KeyboardInterrupt):
            run(path, epoch, **options)
    assert run(path, **options | {"seed": None}).tobytes() == (whole := run(**options)).tobytes()
    assert run(path, **options).tobytes() == whole.tobytes()  # it has nothing left to do


def test_a_run_that_is_killed_resumes(tmp_path):
    path = tmp_path / "run.safetensors"
    script = f"from {__name__} import run; run({str(path)!r}, epochs=10**6, callback=None)"
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT) as child:
        while not path.exists() and child.poll() is None:
            time.sleep(0.01)
        time.sleep(0.05)
        child.kill()
    assert run(path, epochs=60, callback=None).tobytes() == run(epochs=60, callback=None).tobytes()


def test_a_version_1_checkpoint_still_resumes(tmp_path):
    path = shutil.copy(ROOT / "tests/checkpoint-version-1.safetensors", tmp_path)
    assert run(path, epochs=4) == pytest.approx(run(epochs=4), rel=1e-8)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": X + 1e-9}, "other data"),
        ({"model": nn.MLP(3, [6, 3])}, "other model"),
        ({"batch_size": 4}, "other batch_size"),
        ({"lr": 0.3}, "its optimizer had"),
        ({"resume": False}, "exists already"),
    ],
)
def test_one_that_does_not_fit_is_refused_and_kept(change, message, tmp_path):
    run(path := tmp_path / "run.safetensors", epochs=1)
    content, model = path.read_bytes(), change.get("model", Net())
    weights = model.to_vector()
    with pytest.raises((ValueError, FileExistsError), match=message):
        run(path, **change | {"model": model})
    assert (path.read_bytes(), model.to_vector().tolist()) == (content, weights.tolist())


def test_a_damaged_one_is_refused_by_name(tmp_path):
    run(path := tmp_path / "run.safetensors", epochs=1)
    content = path.read_bytes()
    flipped = [
        content[:i] + bytes([content[i] ^ 1]) + content[i + 1 :]
        for i in range(0, len(content), 211)
    ]
    for damaged in [b"", content[:-8], *flipped]:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"run\.safetensors: it is damaged"):
            run(path)
