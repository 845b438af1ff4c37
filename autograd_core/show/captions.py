"""What a node's box and arrows say, in every picture and page."""

from __future__ import annotations

from collections.abc import Sequence

from .. import ops
from ..value import Value
from .composites import Composite
from .formula import Formula, definition, lacks_bias, subscript
from .graph import Graph
from .text import number

_SIGNS = {"+": "+", "-": "−", "*": "×", "/": "÷", "**": "power", "<=": "≤", "!=": "≠"}
_WORDS = {
    ops.identity: "=",
    ops.negative: "× (−1)",
    ops.TOTAL: "Σ",
    ops.DOT: "Σ w·x + b",
    ops.maximum: "max",
    ops.minimum: "min",
}
_HOLE = Formula("(·)", "")
_MOST_IN_A_ROW = 10


def operation(graph: Graph, node: Value, digits: int) -> str | None:
    """The operation that made `node`, with its constants, such as `× 3`. None on a leaf."""
    rule, operands = node._rule, node._operands
    if rule is None:
        return None
    if isinstance(node, Composite):
        return node.title()
    if rule is ops.select and not isinstance(operands[0], Value):
        a, b = [_HOLE if isinstance(x, Value) else Formula.of(x, digits) for x in operands[1:]]
        return f"where({bool(operands[0])}, {a.text}, {b.text})"
    if rule is ops.DOT and lacks_bias(node):
        return "Σ w·x"
    if rule.variadic or len(node.inputs) == len(operands):
        return _WORDS.get(rule) or _SIGNS.get(rule.symbol or "", rule.symbol or rule.name)
    if rule.symbol in ("+", "-", "*", "/"):
        is_second = isinstance(operands[0], Value)
        if is_second or rule.symbol in "+*":
            constant = Formula.of(node._operand_numbers[is_second], digits).text
            return f"{_SIGNS[rule.symbol]} " + (f"({constant})" if "−" in constant[0] else constant)
    return definition(node, lambda _: _HOLE, digits).text


def details(graph: Graph, node: Value, digits: int) -> list[tuple[str, str]]:
    """Further rows of the node's box, each a caption and its numbers, such as a softmax's p."""
    rows = node.rows() if isinstance(node, Composite) else {}
    if len(targets := rows.get("y", ())) > _MOST_IN_A_ROW:  # the true class is the one to see
        k = max(range(len(targets)), key=targets.__getitem__)
        return [(letter, _one_of(letter, numbers, k, digits)) for letter, numbers in rows.items()]
    return [(caption, _listed(numbers, digits)) for caption, numbers in rows.items()]


def edge_formula(graph: Graph, node: Value, index: int) -> str | None:
    """A short formula, such as p₀ − y₀, to stand before the number on the arrow from an input."""
    return node.letters(node._input_positions[index]) if isinstance(node, Composite) else None


def _one_of(letter: str, numbers: Sequence[float], k: int, digits: int) -> str:
    entry = f"{letter}{subscript(k)} = {number(numbers[k], digits)}"
    return ", ".join(["…"] * (k > 0) + [entry] + ["…"] * (k < len(numbers) - 1))


def _listed(numbers: Sequence[float], digits: int) -> str:
    shown = [number(x, digits) for x in numbers]
    return ", ".join(shown if len(shown) <= _MOST_IN_A_ROW else [*shown[:3], "…", shown[-1]])
