"""The formulas under a worksheet, for the boxes that do not say enough to be worked out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce

from ... import ops
from ...value import Value
from ..formula import Formula, definition, lacks_bias, operands_of, printed
from ..text import number
from .folding import Box

_LONGEST = 1500  # characters, in all
_IN_ANY_ORDER = (ops.add, ops.multiply, ops.TOTAL, ops.maximum, ops.minimum, ops.hypot)
TOO_LARGE = "this is too large for a worksheet, which must show every number. Draw a smaller one."


def formula_of(node: Value, names: Mapping[Value, str], digits: int = 4) -> str:
    """`node` written out, back to the nodes that have `names`, with nothing left out."""
    inside, seen = [node], {node}
    for x in inside:  # grows as it goes
        inside += (new := [y for y in dict.fromkeys(x.inputs) if y not in names and y not in seen])
        seen.update(new)
    known: dict[Value, Formula] = {}

    def read(x: Value) -> Formula:
        return known[x] if x in seen else Formula.named(names[x], digits)

    for x in sorted(inside, key=lambda x: x._serial):
        terms = operands_of(x, read) if x._rule in (ops.DOT, ops.TOTAL) else []
        if x._rule is ops.DOT:
            pairs = zip(terms[: (half := len(terms) // 2)], terms[half:-1], strict=True)
            bias = [] if lacks_bias(x) else terms[-1:]
            terms = [printed(ops.multiply, pair, digits) for pair in pairs] + bias
        if terms:
            known[x] = Formula.of(reduce(lambda *two: printed(ops.add, two, digits), terms), digits)
        else:
            known[x] = read(x.inputs[0]) if x._rule is ops.identity else definition(x, read, digits)
        if len(known[x].text) > _LONGEST:
            raise ValueError(TOO_LARGE)
    return known[node].text


def givens(
    boxes: Sequence[Box], names: Mapping[Value, str], digits: int, shows_values: bool
) -> list[str]:
    """`names` has those that the picture shows, and the output's."""
    unclear = {node for box in boxes if not _speaks_for_itself(box) for node in box.nodes}
    lines = []
    for node in sorted((x for box in boxes for x in box.nodes), key=lambda x: x._serial):
        if any(x in unclear and x not in names for x in node.inputs):
            unclear.add(node)
        if node in names and node in unclear:
            lines.append(f"{names[node]} = {formula_of(node, names, digits)}")
        elif node in names and not (node.inputs or shows_values):
            lines.append(f"{names[node]} = {number(node._number, digits)}")
        if sum(map(len, lines)) > _LONGEST:
            raise ValueError(TOO_LARGE)
    return lines


def _speaks_for_itself(box: Box) -> bool:
    """Arrows do not say which operand is first, and a sum's box leaves out its constants."""
    if not box.is_single:
        return False
    node = box.nodes[0]
    if not node._rule or len(node._operands) == 1:
        return True
    if node._rule.variadic and len(node.inputs) < len(node._operands):
        return False
    return node._rule in _IN_ANY_ORDER or len(node.inputs) == 1
