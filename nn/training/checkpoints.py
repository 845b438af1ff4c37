"""The file from which `fit` can go on, and end with the bits of a run that was never broken."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as to_bytes

from autograd_core.tape.structure import Slots, numbers_in

from ..optimizers import Optimizer
from ..settings import Setting, restore, settings_of
from ..storage import FilePath, check_destination, write_whole
from .engines import State
from .epochs import Training

FORMAT, VERSION = "autograd-core checkpoint", "1"
Arrays = dict[str, Any]


class Checkpoint:
    def __init__(self, path: FilePath, resume: bool) -> None:
        check_destination(path)
        self.path = path
        if Path(path).exists() and not resume:
            raise FileExistsError(
                f"{path} exists already. Pass resume=True to go on from it, or delete it."
            )

    def begin(
        self, training: Training, rows: Slots, random: np.random.Generator, options: dict[str, Any]
    ) -> None:
        """If there is a file, take its state. Nothing changes unless all of it fits."""
        self.training, self.rows, self.random = training, rows, random
        task, held_out = training.task, training.held_out
        model, optimizer, samples = task.objective.model, task.optimizer, task.samples
        data = [samples.X, samples.y, samples.weights, rows]
        data += (
            [held_out.samples.X, held_out.samples.y, held_out.samples.weights] if held_out else []
        )
        shapes = {name: tensor.shape for name, tensor in model._named_tensors().items()}
        self.job = _as_in_json({
            "model": [type(model).__name__, shapes, _activations(model)],
            "data": _digest({str(i): x for i, x in enumerate(data) if x is not None}),
            "optimizer": [type(optimizer).__name__, optimizer.memory.shape],
            **options,
        })  # fmt: skip
        self.first_settings = _settings_of(optimizer)
        if Path(self.path).exists():
            self._resume(*self._read())

    def write(self) -> None:
        training, history = self.training, self.training.history
        model, optimizer = training.task.objective.model, training.task.optimizer
        arrays: Arrays = {"rows": self.rows, "parameters": numbers_in(model.parameters())}
        arrays |= {"loss": history.loss, "val_loss": history.val_loss}
        arrays |= {"update_loss": history.update_loss, "updates": history.weights}
        arrays |= {f"metric.{name}": x for name, x in history.metrics.items()}
        if history._first_weights is not None:
            arrays["first_weights"] = history._first_weights
        notes = {"job": self.job, "random": self.random.bit_generator.state}
        notes |= {"settings": [self.first_settings, _settings_of(optimizer)]}
        notes |= {"noise": training.task.objective.noise_key, "best_epoch": training.best_epoch}
        states = {"now": (training.engine.state(), settings_of(model)), "best": training.best}
        for when, (state, settings) in [x for x in states.items() if x[1]]:  # type: ignore[misc]
            arrays |= {f"{when}.weights": state.weights, f"{when}.memory": state.memory}
            arrays |= {f"{when}/{path}": x.array for path, x in settings.items()}
            notes[when] = state.steps, {path: x.form for path, x in settings.items()}
        arrays = {name: np.array(x, order="C") for name, x in arrays.items()}
        text = json.dumps(notes, default=str)
        metadata = {"format": FORMAT, "format_version": VERSION, "notes": text}
        write_whole(self.path, to_bytes(arrays, metadata | {"checksum": _digest(arrays, text)}))

    def _refuse(self, reason: str) -> ValueError:
        return ValueError(f"cannot resume from {os.fspath(self.path)}: {reason}")

    def _read(self) -> tuple[Arrays, dict[str, Any]]:
        try:
            with safe_open(self.path, "numpy") as file:
                metadata, names = file.metadata() or {}, file.keys()
                arrays = {name: file.get_tensor(name) for name in names}
        except (SafetensorError, TypeError) as error:
            raise self._refuse(f"it is damaged, or is not a checkpoint ({error})") from None
        if metadata.get("format") != FORMAT:
            raise self._refuse(
                "it is damaged, or is not a checkpoint. For a model file, use nn.load."
            )
        if metadata.get("format_version") != VERSION:
            raise self._refuse("it is damaged, or is from a later release of autograd-core")
        if metadata.get("checksum") != _digest(arrays, metadata.get("notes", "")):
            raise self._refuse("it is damaged, since its contents do not match their checksum")
        return arrays, json.loads(metadata["notes"])

    def _resume(self, arrays: Arrays, notes: dict[str, Any]) -> None:
        training, history = self.training, self.training.history
        model, optimizer = training.task.objective.model, training.task.optimizer
        for name, ours in self.job.items():
            if (theirs := ({"dtype": "float64"} | notes["job"]).get(name)) != ours:
                detail = "" if name == "data" else f": {theirs}, and not {ours}"
                raise self._refuse(f"it was made with other {name} than this call has{detail}")
        if (
            self.first_settings not in notes["settings"]
        ):  # as they began, or as a schedule left them
            raise self._refuse(
                f"its optimizer had {notes['settings'][0]}, and not {self.first_settings}"
            )

        def state_at(when: str) -> tuple[State, dict[str, Setting]]:
            steps, forms = notes[when]
            settings = {path: Setting(arrays[f"{when}/{path}"], x) for path, x in forms.items()}
            return State(arrays[f"{when}.weights"], arrays[f"{when}.memory"], steps), settings

        state, settings = state_at("now")
        model.load_vector(arrays["parameters"])
        state.write_to(optimizer)
        restore(model, settings)
        self.first_settings, latest = notes["settings"]
        for name, setting in latest.items():
            setattr(optimizer, name, setting)
        self.rows[:], self.random.bit_generator.state = arrays["rows"], notes["random"]
        for name in ("loss", "val_loss", "update_loss"):
            setattr(history, name, arrays[name].tolist())
        history.metrics = {name: arrays[f"metric.{name}"].tolist() for name in history.metrics}
        history._weight_rows, history._first_weights = (
            list(arrays["updates"]),
            arrays.get("first_weights"),
        )
        training.task.objective.noise_key, training.best_epoch = notes["noise"], notes["best_epoch"]
        training.best = state_at("best") if "best" in notes else None
        training.take_in_edits()


def _as_in_json(thing: Any) -> Any:
    return json.loads(json.dumps(thing))


def _activations(model: Any) -> list[str]:
    kinds = [x.activation for x in model._submodules() if hasattr(x, "activation")]
    return sorted(
        {str(getattr(x, "name", getattr(x, "__name__", type(x).__name__))) for x in kinds}
    )


def _settings_of(optimizer: Optimizer) -> dict[str, Any]:
    """Its plain numbers, which a callback may have changed."""
    held = {name: x for name, x in vars(optimizer).items() if name != "steps"}
    plain = {name: x for name, x in held.items() if type(x) in (int, float) or name == "betas"}
    return dict(_as_in_json(plain))


def _digest(arrays: Mapping[str, Any], text: str = "") -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
