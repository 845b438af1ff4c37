"""Built-in functions of several operations, each as the one node that a textbook would draw.

A class here says only how its function reads. The numbers are those of the real graph.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import ops
from ..functions import log_total_exp, shift_to_zero
from ..value import Value
from .formula import SUM, Formula, Lift, SelfPrinting, call, printed, subscript


class Composite(SelfPrinting):
    __slots__ = ("index",)
    index: int
    name: str

    def title(self) -> str:
        """What its box says."""
        return self.name

    def rows(self) -> dict[str, Sequence[float]]:
        """The numbers behind the letters in `title` and `letters`."""
        return {}

    def letters(self, position: int) -> str | None:
        """The partial for an operand, in the textbook's letters."""
        return None

    def formula(self, operands: list[Formula], digits: int) -> Formula:
        return call(self.name, operands, digits)


def _softmax(logits: Sequence[float]) -> list[float]:
    _, shifted = shift_to_zero(logits)
    log_sum = log_total_exp(shifted)
    return [ops.exp(z - log_sum) for z in shifted]


def _entry(vector: Formula, index: int | str) -> Formula:
    text, latex = vector.text + subscript(index), f"{vector.latex}_{{{index}}}"
    return Formula(text, latex, digits=vector.digits)


class Shift(Composite):
    """Seen only in the graph of a gradient, which reuses the insides of a softmax."""

    name = "max"

    def title(self) -> str:
        return "max, held constant"

    def slope(self, position: int, operands: Sequence[Any], out: Any, lift: Lift) -> Any:
        return 0.0


class PassingStep(Composite):
    name = "step"

    def rows(self) -> dict[str, Sequence[float]]:
        return {"assumed slope": [1.0]}

    def slope(self, position: int, operands: Sequence[Any], out: Any, lift: Lift) -> Any:
        return 1.0


class LogSumExp(Composite):
    name = "logsumexp"

    def title(self) -> str:
        return "log Σ exp(z)"

    def rows(self) -> dict[str, Sequence[float]]:
        return {"p": _softmax(self._operand_numbers)}

    def letters(self, position: int) -> str:
        return f"p{subscript(position)}"

    def slope(self, position: int, operands: Sequence[Any], out: Any, lift: Lift) -> Any:
        return ops.exp(operands[position] - out)


class Softmax(Composite):
    """One output of a softmax: the one at `index`."""

    name = "softmax"

    def title(self) -> str:
        return f"p{subscript(self.index)} = softmax(z){subscript(self.index)}"

    def letters(self, position: int) -> str:
        own, other = f"p{subscript(self.index)}", f"p{subscript(position)}"
        return f"{own} · (1 − {own})" if position == self.index else f"−{own} · {other}"

    def formula(self, operands: list[Formula], digits: int) -> Formula:
        return _entry(call(self.name, operands, digits), self.index)

    def slope(self, position: int, operands: Sequence[Any], out: Any, lift: Lift) -> Any:
        if position == self.index:
            return out * (1.0 - out)
        if isinstance(out, Formula):
            return -out * _entry(call(self.name, operands, out.digits), position)
        return -out * _softmax(operands)[position]


class CrossEntropy(Composite):
    """The operands are `index` logits, and then a class number or as many probabilities."""

    name = "cross_entropy"

    def _targets(self) -> list[float]:
        given = self._operand_numbers[self.index :]
        return given if len(given) > 1 else [float(k == given[0]) for k in range(self.index)]

    def _class(self) -> int | None:
        y = self._targets()
        is_soft = any(isinstance(x, Value) for x in self._operands[self.index + 1 :])
        return y.index(1.0) if 1.0 in y and y.count(0.0) == len(y) - 1 and not is_soft else None

    def _adds_to_one(self) -> bool:
        return abs(sum(self._targets()) - 1.0) < 1e-12

    def title(self) -> str:
        k = self._class()
        return "−Σ y · log softmax(z)" if k is None else f"−log softmax(z){subscript(k)}"

    def rows(self) -> dict[str, Sequence[float]]:
        return {"p": _softmax(self._operand_numbers[: self.index]), "y": self._targets()}

    def letters(self, position: int) -> str | None:
        if position >= self.index:
            is_class = len(self._operands) == self.index + 1
            return None if is_class else f"−log p{subscript(position - self.index)}"
        i = subscript(position)
        return f"p{i} − y{i}" if self._adds_to_one() else f"p{i} · Σy − y{i}"

    def formula(self, operands: list[Formula], digits: int) -> Formula:
        p, k = call("softmax", operands[: self.index], digits), self._class()
        if k is not None:
            p = _entry(p, k)
            return Formula(f"−log {p.text}", rf"-\ln {p.latex}", SUM, digits)
        p = _entry(p, "i")
        return Formula(f"−Σ yᵢ · log {p.text}", rf"-\sum_i y_i \ln {p.latex}", SUM, digits)

    def slope(self, position: int, operands: Sequence[Any], out: Any, lift: Lift) -> Any:
        p, y = self.rows().values()
        if position >= self.index:
            is_class = len(operands) == self.index + 1
            return 0.0 if is_class else -ops.log(lift(p[position - self.index]))
        scale = 1.0 if self._adds_to_one() else lift(sum(y))
        return lift(p[position]) * scale - lift(y[position])


class Ignored(Composite):
    """A cross-entropy whose class number, the last operand, is the one to ignore."""

    name = "ignored"

    def title(self) -> str:
        return "ignored class: 0"

    def formula(self, operands: list[Formula], digits: int) -> Formula:
        return Formula.of(0.0, digits)

    def slope(self, position: int, operands: Sequence[Any], out: Any, lift: Lift) -> Any:
        return 0.0


class BinaryCrossEntropy(Composite):
    """The operands are one probability and its target."""

    name = "binary_cross_entropy"
    _p = "p"

    def _probability(self, operand: Any) -> Any:
        return operand

    def title(self) -> str:
        p, y = self._p, self._operands[1]
        if isinstance(y, Value) or 0.0 < y < 1.0:
            return f"−y · log {p} − (1 − y) · log(1 − {p})"
        return f"−log {p}" if y else f"−log(1 − {p})"

    def rows(self) -> dict[str, Sequence[float]]:
        predicted, y = self._operand_numbers
        return {"p": [self._probability(predicted)], "y": [y]}

    def letters(self, position: int) -> str | None:
        return ("(p − y) / (p · (1 − p))", "log(1 − p) − log p")[position]

    def formula(self, operands: list[Formula], digits: int) -> Formula:
        p, y, target = self._probability(operands[0]), operands[1], self._operands[1]
        hit, miss = ops.log(p), ops.log(1.0 - p)
        if isinstance(target, Value) or 0.0 < target < 1.0:
            whole: Formula = -y * hit - (1.0 - y) * miss
            return whole
        return printed(ops.negative, [hit if target else miss], digits)

    def slope(self, position: int, operands: Sequence[Any], out: Any, lift: Lift) -> Any:
        p, y = operands
        return ops.log(1.0 - p) - ops.log(p) if position else ops.divide(p - y, p * (1.0 - p))


class BinaryCrossEntropyWithLogits(BinaryCrossEntropy):
    name = "binary_cross_entropy_with_logits"
    _p = "σ(z)"

    def _probability(self, operand: Any) -> Any:
        return ops.sigmoid(operand)

    def letters(self, position: int) -> str | None:
        return ("p − y", "−z")[position]

    def slope(self, position: int, operands: Sequence[Any], out: Any, lift: Lift) -> Any:
        z, y = operands
        return -z if position else ops.sigmoid(z) - y


KINDS: dict[str, type[Composite]] = {
    kind.name: kind
    for kind in (
        *(Shift, PassingStep, LogSumExp, Softmax),
        *(CrossEntropy, Ignored, BinaryCrossEntropy, BinaryCrossEntropyWithLogits),
    )
}
