"""`Source`: a number on which the rule table's lines write themselves out as Python."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..rule import Primitive
from ..tape.scalar import Scalar

_INFIX = (operator.add, operator.sub, operator.mul, operator.truediv)


@dataclass(frozen=True, eq=False, repr=False)
class Source(Scalar):
    """A Python expression. It calls a rule's forward function by the rule's name.

    >>> from autograd_core import ops
    >>> ops.sigmoid.slope(0, Source("x"), Source("out"))
    (out * sigmoid((-x)))
    """

    text: str

    def __repr__(self) -> str:
        return self.text

    def _apply(self, rule: Primitive, operands: Sequence[Any]) -> Source:
        texts = list(map(repr, operands))
        if rule.forward in _INFIX:
            return Source(f"({texts[0]} {rule.symbol} {texts[1]})")
        if rule.forward is operator.neg:
            return Source(f"(-{texts[0]})")
        return Source(f"{rule.name}({', '.join(texts)})")
