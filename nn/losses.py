"""Losses. Each is a function `(predicted, target) -> Value` of one sample."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from autograd_core import Value, exp, log, log1p, softplus, total
from autograd_core.arrays.lookup import entry_at
from autograd_core.arrays.rounding import floor
from autograd_core.functions import log_total_exp, shift_to_zero
from autograd_core.ops import chain, divide, equal, select
from autograd_core.rule import Primitive, as_real
from autograd_core.support.labels import paired
from autograd_core.support.nonfinite import MissingPartial
from autograd_core.support.notes import noted
from autograd_core.support.observer import is_nested, require
from autograd_core.support.pickles import stored
from autograd_core.value import numbers_of

from .data.nesting import Shape, flatten

Loss = Callable[[Any, Any], Value | float]
Numbers = Value | float | Iterable[Value | float]


def _listed(numbers: Any, role: str) -> list[Any]:
    """One row of numbers. Brackets around it, as from a sequence of one, do no harm."""
    listed, shape = flatten(numbers, role)
    if shape is None or len(listed) != math.prod(shape[-1:]):
        raise ValueError(
            f"{role} must be one number, but nested lists were given. softmax and cross_entropy "
            "take one position at a time. For a sequence, write total(nn.cross_entropy(z, t) for "
            "z, t in zip(logits, targets))."
        )
    return listed


def _pairs(predicted: Numbers, target: Numbers) -> list[tuple[Any, Any]]:
    predicted, target = paired(predicted, target)
    outputs, ours = flatten(predicted, "a prediction")
    targets, theirs = flatten(target, "a target")
    if len(outputs) != len(targets) or not outputs:
        hint = " If the targets are class numbers, encode them with nn.one_hot."
        raise ValueError(
            f"the prediction has length {len(outputs)} but the target has length {len(targets)}."
            + (hint if len(targets) == 1 else "")
        )
    if ours != theirs and _long_axes(ours) != _long_axes(theirs):
        raise ValueError(
            f"the prediction has shape {ours or 'ragged'} but the target has shape "
            f"{theirs or 'ragged'}. Nest them alike."
        )
    return list(zip(outputs, targets, strict=True))


def _long_axes(shape: Shape | None) -> list[int] | None:
    return None if shape is None else [size for size in shape if size != 1]


def _sum(terms: list[Any]) -> Any:
    return terms[0] if len(terms) == 1 else total(terms)


def _mean(terms: list[Any]) -> Any:
    return terms[0] if len(terms) == 1 else total(terms) * (1.0 / len(terms))


@stored
class _NoWeights(MissingPartial):
    def refuse(self) -> NoReturn:
        raise TypeError(
            "this loss was computed from plain numbers, such as those that predict gives, so "
            "backward() cannot reach any weight. Compute it from [model(x) for x in X]."
        )


_DEAD_END = Primitive("plain", operator.pos, (_NoWeights("plain"),))


def _named(loss: Any, predicted: Any) -> Value:
    """A `forward` may return a constant for some samples. Many plain outputs are a mistake."""
    result: Value = loss if isinstance(loss, Value) else Value(loss)
    if result is not loss and type(predicted) not in (float, int) and not is_nested.get():
        result = _DEAD_END(result)
    result.label = "loss"
    return result


def mse(predicted: Numbers, target: Numbers) -> Value:
    """The mean squared error, `(1/n) Σ (ŷ − y)²` over `n` outputs. It is the default loss of `fit`.

    Args:
        predicted: The outputs `ŷ`: one number, a list, or nested lists.
        target: The right answers `y`, in the same shape.

    >>> import nn
    >>> from autograd_core import Value
    >>> nn.mse([Value(1.0), Value(5.0)], [1, 2]).data
    4.5
    """
    return _named(_mean([_square(p - t) for p, t in _pairs(predicted, target)]), predicted)


def half_squared_error(predicted: Numbers, target: Numbers) -> Value:
    """The textbook's loss `½ Σ (ŷ − y)²`, whose slope for each output is simply `ŷ − y`.

    Args:
        predicted: The outputs `ŷ`: one number, a list, or nested lists.
        target: The right answers `y`, in the same shape.

    >>> import nn
    >>> from autograd_core import Value
    >>> output = Value(5.0)
    >>> loss = nn.half_squared_error(output, 2)
    >>> loss.backward()
    >>> loss.data, output.grad
    (4.5, 3.0)
    """
    return _named(0.5 * _sum([_square(p - t) for p, t in _pairs(predicted, target)]), predicted)


def _square(x: Any) -> Any:
    return x**2 if isinstance(x, Value) else x * x  # a float's ** raises where * gives inf


def softmax(logits: Iterable[Value | float]) -> list[Any]:
    """Turn scores into a list of probabilities that add up to 1: `exp(zᵢ) / Σ exp(z)`.

    Large scores do not overflow. To train a classifier, give the scores themselves to
    `cross_entropy`, which includes this step.

    Args:
        logits: One row of scores `z`, each a `Value` or a plain number.

    >>> import nn
    >>> nn.softmax([1000.0, 1000.0])
    [0.5, 0.5]
    """
    logits = _listed(logits, "a logit")
    powers = [exp(z) for z in shift_to_zero(logits)[1]]
    # One note serves every output, since one each would slow this by a fifth.
    scale = noted(divide(1.0, total(powers)), "softmax", logits + powers, len(logits))
    return [power * scale for power in powers]


def cross_entropy(predicted: Numbers, target: Numbers, ignore: float | None = None) -> Value:
    """The loss for choosing one of several classes: `−Σ yᵢ log softmax(z)ᵢ`.

    Args:
        predicted: One row of logits `z`, which are raw scores for two or more classes. Do not apply
            `softmax` first. For a sequence, add up this loss over its positions.
        target: A class number counted from 0, a one-hot row, or a row of probabilities.
        ignore: A class number that marks padding, such as -1. Where the target is this number, the
            loss and its gradient are 0.

    >>> import nn
    >>> from autograd_core import Value
    >>> nn.cross_entropy([Value(1000.0), Value(0.0)], 1).data
    1000.0
    >>> nn.cross_entropy([Value(1000.0), Value(0.0)], -1, ignore=-1).data
    0.0
    """
    predicted, target = paired(predicted, target)
    logits, targets = _listed(predicted, "a logit"), _listed(target, "a target")
    if len(logits) < 2:
        raise ValueError(
            f"cross_entropy needs a logit for each of two or more classes, got {len(logits)}. "
            "For one output, use binary_cross_entropy_with_logits."
        )
    _, shifted = shift_to_zero(logits)
    if len(targets) == 1:
        loss, kind = _loss_for_class(shifted, targets[0], ignore)
    elif ignore is not None:
        raise ValueError(
            f"ignore is compared with a class number, but the target has {len(targets)} numbers. "
            "Pass the class number itself, not a one-hot row."
        )
    else:
        _check_probabilities(targets)
        log_sum, kind = log_total_exp(shifted), "cross_entropy"
        loss = total([chain(t, log_sum - z) for z, t in _pairs(shifted, targets)])
    return _named(noted(loss, kind, logits + targets, len(logits)), predicted)


def _loss_for_class(shifted: list[Any], number: Any, ignore: float | None) -> tuple[Any, str]:
    """The loss, and the kind of composite that pictures show for it."""
    expected = f"class numbers are whole numbers from 0 to {len(shifted) - 1}"
    is_class = (floor(number) == number) & (number >= 0.0) & (number < len(shifted))
    if ignore is None:
        if numbers_of([number])[0] < 0.0:
            expected += " (if a negative number marks padding, pass it as ignore=)"
        require(is_class, number, expected)
        return log_total_exp(shifted) - _entry(shifted, number), "cross_entropy"
    if not (ignore := as_real(ignore, "ignore")).is_integer():
        raise ValueError(f"ignore must be a whole number, such as -1, got {ignore}")
    require(is_class | (number == ignore), number, f"{expected}, or the ignored {ignore:.15g}")
    is_ignored = equal(number, ignore)
    loss = log_total_exp(shifted) - _entry(shifted, select(is_ignored, 0.0, number))
    kind = "ignored" if numbers_of([is_ignored])[0] else "cross_entropy"
    return select(is_ignored, 0.0, loss), kind


def _entry(entries: list[Any], position: Any) -> Any:
    return entry_at(position, entries) if isinstance(position, Value) else entries[int(position)]


def binary_cross_entropy(predicted: Numbers, target: Numbers) -> Value:
    """The loss for yes-or-no outputs: the mean of `−y log p − (1 − y) log(1 − p)`.

    Nothing is clamped, so a wrong prediction of exactly 0 or 1 has an infinite loss.
    `binary_cross_entropy_with_logits` avoids that.

    Args:
        predicted: The probabilities `p`, as from a sigmoid: one number, a list, or nested lists.
        target: The right answers `y`, from 0 to 1, in the same shape.

    >>> import nn
    >>> from autograd_core import Value
    >>> round(nn.binary_cross_entropy(Value(0.5), 1).data, 4)
    0.6931
    """
    pairs = _pairs(predicted, target)
    _check_probabilities([t for _, t in pairs])
    terms = [
        noted(0.0 - chain(t, log(p)) - chain(1.0 - t, log1p(-p)), "binary_cross_entropy", (p, t))
        for p, t in pairs
    ]
    return _named(_mean(terms), predicted)


def binary_cross_entropy_with_logits(predicted: Numbers, target: Numbers) -> Value:
    """The loss for yes-or-no outputs, computed from raw scores instead of probabilities.

    It equals `binary_cross_entropy(sigmoid(z), y)`, but is finite for every finite `z`, even where
    the sigmoid would round to 0 or 1.

    Args:
        predicted: The logits `z`, before any sigmoid: one number, a list, or nested lists.
        target: The right answers `y`, from 0 to 1, in the same shape.

    >>> import nn
    >>> from autograd_core import Value
    >>> nn.binary_cross_entropy_with_logits(Value(1000.0), 0).data
    1000.0
    """
    pairs = _pairs(predicted, target)
    _check_probabilities([t for _, t in pairs])
    kind = "binary_cross_entropy_with_logits"
    terms = [
        noted(chain(t, softplus(-z)) + chain(1.0 - t, softplus(z)), kind, (z, t)) for z, t in pairs
    ]
    return _named(_mean(terms), predicted)


def _check_probabilities(targets: list[Any]) -> None:
    expected = "a cross-entropy's targets are probabilities from 0 to 1"
    for target in targets:
        require((target >= 0.0) & (target <= 1.0), target, expected)
