"""The note that a composite, such as `logsumexp`, leaves on its result for pictures to read.

It rides on the node's tuple of operands. So no other node pays for it, and copies and pickles
keep it. Pickles hold the kinds, so those must not change.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from .pickles import stored

Note = tuple[str, Sequence[Any], int]  # kind, operands, index
Result = TypeVar("Result")


@stored
class NotedOperands(tuple[Any, ...]):
    note: Note


def noted(result: Result, kind: str, operands: Sequence[Any], index: int = 0) -> Result:
    """Say that the new node `result` is, in mathematics, one function of `operands`.

    show/composites.py has the kinds, and what `index` means to each. A softmax's note is on
    the node that its outputs share, and show/shown.py reads it for them.
    """
    node: Any = result
    if hasattr(node, "_edges"):  # a float takes no note
        plain, inputs, partials = node._edges or (node._operands, node.inputs, node.partials)
        own = NotedOperands(plain)
        own.note = kind, operands, index
        node._edges = own, inputs, partials
    return result
