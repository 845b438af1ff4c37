"""Model files: safetensors, with the architecture and a format version in the metadata."""

from __future__ import annotations

import contextlib
import json
import math
import os
import shutil
import uuid
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar, overload

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as to_bytes

from autograd_core.support.suffixes import names_another_format

from .data.checks import warn
from .embedding import Embedding
from .layers import ACTIVATIONS, MLP, Layer, Neuron, Perceptron, check_size, step_passing_gradient
from .missed import describe_missed, missed_without_running
from .module import Module
from .settings import Form, settings_of

FORMAT = "autograd-core"
Model = TypeVar("Model", bound=Module)
FilePath = str | os.PathLike[str]
CUSTOM = {"kind": "custom"}


def save(model: Module, path: FilePath) -> None:
    """Write a model to a safetensors file, which `load` reads back bit for bit.

    The file holds the arrays of `state_dict()` and the architecture, but no code and no optimiser.
    Saving one model twice gives the same bytes. If saving fails part way, a file that was already
    there stays whole. A warning names any weight that is left out because `parameters()` does not
    find it.

    Args:
        model: Any `Module`. For a scikit-learn estimator, pass its `model_`.
        path: Where to write, such as "model.safetensors". A name that suggests another format, such
            as "model.onnx", raises `ValueError`.

    >>> import nn, os, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     nn.save(nn.MLP(2, [3, 1]), f"{folder}/model.safetensors")
    ...     os.listdir(folder)
    ['model.safetensors']
    """
    if not isinstance(model, Module):
        raise TypeError(
            f"save takes an nn.Module and then a path, but the model is {model!r}. Of an "
            "estimator, save its .model_, or pickle it."
        )
    check_destination(path)
    write_whole(path, file_content(model, model._fitted_columns))
    if missed := missed_without_running(model):
        warn(describe_missed(model, missed, "the saved file leaves out"))


def check_destination(path: FilePath) -> None:
    if names_another_format(path, ".safetensors"):
        raise ValueError(
            f"the file will be safetensors, but the name {os.fspath(path)!r} promises another "
            "format. End it with .safetensors."
        )
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot save to {path}: there is no folder {target.parent}")


def write_whole(path: FilePath, content: bytes) -> None:
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def file_content(model: Module, columns: Sequence[str]) -> bytes:
    architecture = json.dumps(architecture_of(model))
    metadata = {"format": FORMAT, "format_version": "1", "architecture": architecture}
    if settings := settings_of(model):  # a file without them still opens in older releases
        forms = {name: x.form for name, x in sorted(settings.items())}
        metadata |= {"format_version": "2", "types": json.dumps(forms, default=str)}
    if columns:
        metadata["columns"] = json.dumps(columns)
    arrays = {name: x.array for name, x in settings.items()} | model._weight_arrays()
    return _with_sorted_header(to_bytes(arrays, metadata))


def _with_sorted_header(content: bytes) -> bytes:
    """safetensors writes the metadata in a random order, so one model would have many checksums."""
    end = 8 + int.from_bytes(content[:8], "little")
    header = json.dumps(json.loads(content[8:end]), sort_keys=True, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    return len(header).to_bytes(8, "little") + header + content[end:]


@overload
def load(path: FilePath, into: None = None) -> Any: ...
@overload
def load(path: FilePath, into: Model) -> Model: ...
def load(path: FilePath, into: Module | None = None) -> Any:
    """Read a file that `save` wrote, and return the model. No code from the file is run.

    Args:
        path: The file to read.
        into: A model to put the weights into. You need it if the model has a module, an activation
            or tied weights of your own, since the file holds no code to build those.

    Raises:
        ValueError: The file is truncated, was not written by `save`, has a newer format, or does
            not fit `into`.

    >>> import nn, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     nn.save(nn.MLP(2, [3, 1]), f"{folder}/model.safetensors")
    ...     nn.load(f"{folder}/model.safetensors")
    MLP(Layer(2, 3, 'relu'), Layer(3, 1, 'identity'))
    """
    if into is not None and not isinstance(into, Module):
        raise TypeError(f"into must be an nn.Module, got {into!r}")
    if Path(path).is_dir():
        raise IsADirectoryError(f"{path} is a folder, not a model file")
    try:
        with safe_open(path, "numpy") as file:
            architecture = _read_metadata(file.metadata() or {})
            columns, forms = _read_columns(file.metadata()), _read_forms(file.metadata())
            names = file.keys()
            slices = {name: file.get_slice(name) for name in names if name not in forms}
            if wrong := [name for name, part in slices.items() if part.get_dtype() != "F64"]:
                raise ValueError(f"{wrong[0]!r} is not float64")
            shapes = {name: tuple(part.get_shape()) for name, part in slices.items()}
            model = _build(architecture, shapes) if into is None else into
            ours = architecture_of(model)
            if CUSTOM not in (ours, architecture) and ours != architecture:
                raise ValueError(f"it holds {architecture}, but the model is {ours}")
            model._load({name: file.get_tensor(name) for name in names}, forms)
            model._fitted_columns = columns
    except SafetensorError as error:
        raise ValueError(
            f"cannot load {path}: it is truncated, or not a model file ({error})"
        ) from None
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from None
    return model


def architecture_of(model: Module) -> dict[str, Any]:
    """What `_build` needs to make this model again, or "custom" if it could not."""
    if type(model) is Embedding:
        shapes = {name: tensor.shape for name, tensor in model._named_tensors().items()}
        if list(shapes) != ["weight"] or len(model.parameters()) != math.prod(shapes["weight"]):
            return CUSTOM
        return {"kind": "Embedding", "widths": list(shapes["weight"])}
    if type(model) is MLP and all(type(layer) is Layer for layer in model.layers):
        layers = [layer.neurons for layer in model.layers]
    elif type(model) is Layer:
        layers = [model.neurons]
    elif type(model) is Neuron or type(model) is Perceptron:
        layers = [[model]]
    else:
        return CUSTOM
    if not (layers and all(layers)):
        return CUSTOM
    widths = [len(layers[0][0].w), *map(len, layers)]
    architecture = {"kind": type(model).__name__, "widths": widths}
    if type(model) is Perceptron:
        if model.activation is not step_passing_gradient:
            return CUSTOM
    else:
        names = {function: name for name, function in ACTIVATIONS.items()}
        used = [
            {
                next((names[f] for f in names if f is n.activation), None)
                if type(n) is Neuron
                else None
                for n in layer
            }
            for layer in layers
        ]
        if any(len(kinds) > 1 or None in kinds for kinds in used):
            return CUSTOM
        architecture["activations"] = [kinds.pop() for kinds in used]
    shapes = {name: tensor.shape for name, tensor in model._named_tensors().items()}
    is_untied = len(model.parameters()) == sum((a + 1) * b for a, b in pairwise(widths))
    return architecture if is_untied and shapes == _shapes(type(model).__name__, widths) else CUSTOM


def _shapes(kind: str, widths: list[int]) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    for i, (n_in, n_out) in enumerate(pairwise(widths)):
        prefix = f"layers.{i}." if kind == "MLP" else ""
        rows = (n_out,) if kind in ("MLP", "Layer") else ()
        shapes |= {f"{prefix}weight": (*rows, n_in), f"{prefix}bias": rows}
    return shapes


def _read_metadata(metadata: dict[str, str]) -> Any:
    if metadata.get("format") != FORMAT:
        raise ValueError(
            "it is a safetensors file, but nn.save did not write it. To use its weights, pass "
            "safetensors.numpy.load_file(path) to model.load_state_dict."
        )
    if (version := metadata.get("format_version")) not in ("1", "2"):
        raise ValueError(
            f"its format version is {version}, and this release reads only 1 and 2. "
            "Upgrade autograd-core to open a newer file."
        )
    try:
        return json.loads(metadata["architecture"])
    except (KeyError, ValueError, RecursionError):
        raise ValueError("its architecture is missing or damaged") from None


def _read_columns(metadata: dict[str, str]) -> tuple[str, ...]:
    with contextlib.suppress(ValueError, RecursionError):
        names = json.loads(metadata.get("columns", "[]"))
        if isinstance(names, list) and all(isinstance(name, str) for name in names):
            return tuple(names)
    raise ValueError("its list of columns is damaged")


def _read_forms(metadata: dict[str, str]) -> dict[str, Form]:
    with contextlib.suppress(ValueError, RecursionError):
        forms = json.loads(metadata.get("types", "{}"))
        if isinstance(forms, dict):
            return forms
    raise ValueError("its list of types is damaged")


def _build(architecture: Any, shapes: dict[str, tuple[int, ...]]) -> Module:
    match architecture:
        case {"kind": "custom"}:
            raise ValueError(
                "it holds a module, an activation or tied weights of your own, and a file holds "
                "no code. Build the model, then call nn.load(path, into=model)."
            )
        case {"kind": "Embedding", "widths": [int(n), int(size)]}:
            if shapes != {"weight": (n, size)} or bool in (type(n), type(size)):
                raise ValueError(
                    f"its arrays' shapes {shapes} contradict its architecture, Embedding {n, size}"
                )
            return Embedding(n, size, seed=0)
        case {"kind": "Perceptron" as kind, "widths": [int(), 1] as widths}:
            activations = ["step"]
        case {
            "kind": "MLP" | "Layer" | "Neuron" as kind,
            "widths": [*widths],
            "activations": [*activations],
        }:
            pass
        case _:
            raise ValueError("its architecture is damaged, or of a kind that this release lacks")
    if not (
        all(type(width) is int and width > 0 for width in widths)
        and all(isinstance(name, str) and name in ACTIVATIONS for name in activations)
        and len(activations) == len(widths) - 1
        and (len(activations) == 1 or (kind == "MLP" and activations))
    ):
        raise ValueError("its architecture is damaged")
    if shapes != _shapes(kind, widths):
        raise ValueError(
            f"its arrays' shapes {shapes} contradict its architecture, {kind} {widths}"
        )
    check_size(widths)
    # A seed, so that loading does not disturb `random`.
    if kind == "MLP":
        model = MLP(widths[0], widths[1:], seed=0)
        for layer, activation in zip(model.layers, activations, strict=True):
            for neuron in layer.neurons:
                neuron.activation = activation
        return model
    if kind == "Layer":
        return Layer(widths[0], widths[1], activations[0], seed=0)
    return (
        Neuron(widths[0], activations[0], seed=0) if kind == "Neuron" else Perceptron(widths[0], 0)
    )
