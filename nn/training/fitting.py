"""`fit`: the loop over epochs."""

from __future__ import annotations

import hashlib
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from autograd_core.native.runtime.cores import thread_count
from autograd_core.tape.structure import numbers_in

from ..data.checks import generator, number_from_zero, one_of, precision, warn, whole_number
from ..data.frames import refuse_reordered
from ..data.samples import Samples
from ..history import History
from ..layers import MLP, Layer, Neuron
from ..losses import Loss, mse
from ..missed import WeightWatch, describe_missed, missed_without_running
from ..module import Module
from ..optimizers import SGD, Optimizer
from ..storage import FilePath
from .checkpoints import Checkpoint
from .engines import Task
from .epochs import Callback, Metric, Training
from .objective import Objective
from .validation import split


def fit(
    model: Module,
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    loss: Loss | None = None,
    sample_weight: ArrayLike | None = None,
    method: str = "minibatch",
    batch_size: int | None = None,
    lr: float | None = None,
    optimizer: Optimizer | None = None,
    epochs: int = 100,
    reduction: str = "mean",
    shuffle: bool = True,
    seed: int | None = None,
    validation: tuple[ArrayLike | None, ...] | ArrayLike | None = None,
    patience: int | None = None,
    callback: Callback | None = None,
    record: str = "epochs",
    engine: str = "native",
    threads: int | None = None,
    progress: bool | None = None,
    clip_norm: float | None = None,
    metrics: Iterable[Metric] = (),
    checkpoint: FilePath | None = None,
    resume: bool = False,
    dtype: DTypeLike = "float64",
) -> History:
    """Train a model by gradient descent, in compiled code, and return the `History` of its losses.

    The model's weights are changed in place, and no `grad` changes. Bad data and arguments are
    refused before any weight moves. After Ctrl-C or a `DivergenceError`, the model and the
    optimiser are as they were at the end of the last finite epoch.

    >>> import nn
    >>> model = nn.Neuron(1, "identity", seed=0)
    >>> history = nn.fit(model, [[0], [1], [2]], [1, 3, 5], method="batch", lr=0.2, epochs=200)
    >>> round(model.w[0].data, 6), round(model.b.data, 6)
    (2.0, 1.0)

    Args:
        model: The `Module` to train.
        X: The inputs, with a row for each sample: nested lists, any real array or a data frame. It
            may be flat if there is one column, or have more than two axes.
        y: The targets, with a row for each sample. Without `y`, what `forward` returns is the loss.
        loss: A function `(predicted, target)` of one sample. It needs `y`, and is `mse` by default.
        sample_weight: A number from 0 up for each row, which multiplies that row's loss. A mean
            still divides by the number of rows.
        method: How many rows make one update: `batch_size` of them for "minibatch", all for
            "batch", or one for "stochastic".
        batch_size: The rows in each batch, for "minibatch" only. It is 32 by default. A short last
            batch is averaged over its own size.
        lr: The learning rate for plain descent on all the model's weights. It is 0.01 by default.
        optimizer: An `Optimizer`, such as `Adam`, to use instead of `lr`. It moves only the weights
            that it was given.
        epochs: The number of passes over the data.
        reduction: Whether a batch's gradient is the "mean" or the "sum" of its samples' gradients.
        shuffle: Whether to put the rows in a new random order for each epoch.
        seed: Fixes that order, and the noise from `Dropout`, `normal` and `uniform`.
        validation: Data on which to measure the loss after each epoch: `(X, y)`,
            `(X, y, sample_weight)`, or the fraction of the rows to hold out. Rows that are held out
            are scattered through the data, and are the same in every call whatever the `seed`. With
            `shuffle=False` they are the last rows. If there is no `y`, give `X` alone,
            `(X, None, sample_weight)` or a fraction.
        patience: Stop after this many epochs with no better validation loss, and restore the model
            and the optimiser's state from the best epoch. It needs `validation`.
        callback: Called as `callback(epoch, history)` after each epoch, counting from 0. Returning
            `False` stops training. It may edit the weights, `optimizer.lr`, or the data in place,
            but not `optimizer.params`.
        record: "epochs" records the loss of each epoch. "updates" also records the loss and the
            weights at each update.
        engine: "native" compiles the job. "eager" runs the same job node by node, in Python.
        threads: The most threads to use. By default, one for each core that the process may use. It
            never changes the result.
        progress: Whether to show a progress bar. By default, only in a terminal or a notebook.
        clip_norm: If an update's whole gradient is longer than this, scale it down to this length.
        metrics: Functions `(targets, predictions)` that return a float, such as `accuracy` or
            scikit-learn's. After each epoch they are given the validation rows, or the training
            rows if there are none. `history.metrics[name][epoch]` keeps the results.
        checkpoint: A file in which to save the state of the run after each epoch.
        resume: Whether to continue from `checkpoint`, if that file exists. Without this, an
            existing file is never overwritten.
        dtype: "float64", or "float32" for single precision, which is up to twice as fast.

    Raises:
        DivergenceError: A loss, a gradient or a weight became infinite or nan.
    """
    if not isinstance(model, Module):
        raise TypeError(f"model must be an nn.Module, got {type(model).__name__}")
    if y is None and loss is not None:
        raise ValueError(
            "loss compares the output with y, and no y was given. Pass y, or leave loss out and "
            "let forward return the loss."
        )
    if y is None and type(model) in (Neuron, Layer, MLP):
        warn(
            f"fit was given no y, so it makes the {type(model).__name__}'s output itself as low as "
            "it can. To learn targets, call fit(model, X, y)."
        )
    loss = mse if loss is None else loss
    if not callable(loss):
        raise TypeError(f"loss must be a function such as nn.mse, got {loss!r}")
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be a function of (epoch, history), got {callback!r}")
    one_of("reduction", reduction, ("mean", "sum"))
    one_of("record", record, ("epochs", "updates"))
    one_of("engine", engine, ("native", "eager"))
    if shuffle not in (True, False):
        raise TypeError(f"shuffle must be True or False, got {shuffle!r}")
    epochs = whole_number("epochs", epochs)
    threads = thread_count(threads)
    if patience is not None:
        patience = whole_number("patience", patience)
        if validation is None:
            raise ValueError("patience watches the validation loss, so it needs validation")
    if (
        clip_norm is not None
        and clip_norm != math.inf
        and not (clip_norm := number_from_zero("clip_norm", clip_norm))
    ):
        raise ValueError("clip_norm must be above 0, got 0")
    named_metrics = _by_name(metrics, has_targets=y is not None)
    if resume and checkpoint is None:
        raise ValueError("resume=True needs the file to go on from: pass checkpoint= too")
    file = None if checkpoint is None else Checkpoint(checkpoint, resume)
    batch_size = batch_size_for(method, batch_size)
    has_own_optimizer = optimizer is not None
    optimizer = _optimizer(model, lr, optimizer)
    random = generator(seed)
    samples = Samples.of(X, y, sample_weight, dtype=precision(dtype))
    refuse_reordered(samples.columns, model._fitted_columns, whose="an earlier fit's")
    samples, rows, held_out = split(samples, validation, shuffle)
    if held_out and not samples.columns:
        refuse_reordered(held_out.samples.columns, model._fitted_columns, "validation X")

    parameters = model.parameters() if has_own_optimizer else optimizer.params
    watch = WeightWatch(model, parameters, optimizer.params)
    objective = Objective(model, loss, samples.y_is_flat, watch, is_training=True)
    is_apart = held_out and held_out.samples is not samples
    objective.parts = [samples, held_out.samples] if held_out and is_apart else [samples]
    start = repr(random.bit_generator.state).encode() + numbers_in(parameters).tobytes()
    objective.noise_key = int.from_bytes(hashlib.sha256(start).digest()[:16])
    batch_size = min(batch_size, len(rows))
    task = Task(objective, optimizer, samples, batch_size, reduction == "mean", threads, clip_norm)
    training = Training(task, engine, held_out, patience)
    if record == "updates":
        training.record_updates(epochs * math.ceil(len(rows) / batch_size))
    training.use_metrics(named_metrics)
    if file:
        options = {"loss": _name_of(loss), "metrics": list(named_metrics), "batch_size": batch_size}
        options |= {"reduction": reduction, "shuffle": bool(shuffle), "clip_norm": clip_norm}
        options |= {"patience": patience, "record": record, "dtype": samples.dtype}
        file.begin(training, rows, random, options)
        model._fitted_columns = (
            samples.columns if training.history.loss and samples.columns else model._fitted_columns
        )

    left = range(len(training.history.loss), epochs)
    with training.leaving_last_finite_state(), _progress_bar(progress, len(left)) as show:
        for epoch in left:
            if training.has_stalled:
                break
            if shuffle and batch_size < len(rows):
                random.shuffle(rows)
            training.run_epoch(epoch, rows)
            if samples.columns:
                model._fitted_columns = samples.columns
            show(training.history)
            goes_on = not callback or training.call_back(callback, epoch)
            if file:
                file.write()
            if not goes_on:
                break
    training.finish()
    return training.history


def _name_of(function: Any) -> str:
    inner = getattr(function, "func", function)  # of a `partial`
    return str(getattr(function, "__name__", getattr(inner, "__name__", type(inner).__name__)))


def _by_name(metrics: Iterable[Metric], has_targets: bool) -> dict[str, Metric]:
    if not isinstance(metrics, Iterable) or not all(map(callable, listed := list(metrics))):
        raise TypeError(
            f"metrics must be a list of functions, such as [nn.accuracy], got {metrics!r}"
        )
    if listed and not has_targets:
        raise ValueError("a metric compares predictions with y, and no y was given")
    names = list(map(_name_of, listed))
    for name in {name for name in names if names.count(name) > 1}:
        raise ValueError(
            f"two metrics are called {name!r}. Define each with def, under its own name."
        )
    return dict(zip(names, listed, strict=True))


def batch_size_for(method: str, batch_size: int | None) -> int:
    sizes = {"batch": sys.maxsize, "stochastic": 1, "minibatch": 32}
    one_of("method", method, sizes)
    if batch_size is None:
        return sizes[method]
    if method != "minibatch":
        raise ValueError(f"batch_size goes only with method='minibatch', not with {method!r}")
    return whole_number("batch_size", batch_size)


def _optimizer(model: Module, lr: float | None, optimizer: Optimizer | None) -> Optimizer:
    if optimizer is None:
        if lr is not None and not number_from_zero("lr", lr):
            raise ValueError("lr must be above 0, got 0")
        parameters = model.parameters()
        if not parameters and (missed := missed_without_running(model)):
            start = "there are no parameters to train: fit cannot train"
            raise ValueError(describe_missed(model, missed, start))
        return SGD(parameters, 0.01 if lr is None else lr)
    if lr is not None:
        raise ValueError("give lr or optimizer, not both: an optimizer has its own lr")
    if not isinstance(optimizer, Optimizer):
        raise TypeError(
            f"optimizer must be an nn.Optimizer such as nn.Adam(...), got {optimizer!r}"
        )
    return optimizer


@contextmanager
def _progress_bar(wanted: bool | None, epochs: int) -> Iterator[Callable[[History], object]]:
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (is_watched if wanted is None else wanted):
        yield lambda history: None
        return
    from tqdm import tqdm

    if sys.platform == "emscripten":
        tqdm.monitor_interval = 0  # or it warns that a browser has no threads
    with tqdm(total=epochs, unit="epoch", delay=0.0 if wanted else 1.0) as bar:

        def show(history: History) -> None:
            bar.set_postfix_str(f"loss {history.loss[-1]:.4g}", refresh=False)
            bar.update()

        yield show
