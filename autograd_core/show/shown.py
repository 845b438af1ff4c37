"""From the real graph to the one that is shown, in which each composite is one node."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from .. import ops
from ..rule import Primitive, as_operand
from ..support.notes import Note, NotedOperands
from ..tape.sweep import reverse_sweep
from ..value import Edges, Value
from .composites import KINDS, Composite

Kind = TypeVar("Kind", bound=Value)
_PRODUCT = replace(ops.chain, name="mul")  # they differ only at 0 × inf


def as_shown(real: list[Value], pinned: object) -> tuple[dict[Value, Value], set[Value]]:
    """The shown node for each real one that has one, in order; and the insides of composites.

    A node is shown as itself unless something at or behind it is shown otherwise.
    """
    needed, inner = {real[-1]}, set()
    composites: dict[Value, Composite] = {}
    for node in reversed(real):
        if node not in needed:
            continue
        if note := _note_for(node):
            kind, operands, index = note
            operands = [as_operand(x, kind) for x in operands]
            inside = _inside(node, operands)
            if not any(x is pinned or x.label is not None for x in inside[:-1]):
                composites[node] = _composite(KINDS[kind], inside, operands, index)
                inner.update(inside[:-1])
        needed.update(composites.get(node, node).inputs)

    shown: dict[Value, Value] = {}
    for node in filter(needed.__contains__, real):
        twin: Value = composites.get(node, node)
        if twin is node and (
            node._rule is ops.chain or any(shown[x] is not x for x in node.inputs)
        ):
            twin = twin_of(Value, node, _PRODUCT if node._rule is ops.chain else node._rule)
        if twin is not node:
            rewired = [shown[x] if isinstance(x, Value) else x for x in twin._operands]
            twin._edges = _edges(rewired, twin.partials)
        shown[node] = twin
    return shown, inner


def _note_on(node: Value) -> Note | None:
    own = node._operands
    return own.note if isinstance(own, NotedOperands) else None


def _note_for(node: Value) -> Note | None:
    """Its own note; or for `power * scale`, the softmax's note that `scale` bears."""
    if note := _note_on(node):
        return None if note[0] == "softmax" else note
    if node._rule is ops.multiply:
        left, right = node._operands
        if isinstance(right, Value) and (note := _note_on(right)) and note[0] == "softmax":
            kind, both, count = note
            for index, power in enumerate(both[count:]):
                if power is left:
                    return kind, both[:count], index
    return None


def _inside(result: Value, operands: Sequence[Any]) -> list[Value]:
    """The nodes between `operands` and `result`, which comes last."""
    found, seen = [result], {x for x in operands if isinstance(x, Value)}
    for node in found:
        for operand in node.inputs:
            if operand not in seen:
                seen.add(operand)
                found.append(operand)
    return sorted(found, key=lambda node: node._serial)


def _composite(
    kind: type[Composite], inside: list[Value], operands: Sequence[Any], index: int
) -> Composite:
    result, inputs = inside[-1], [x for x in operands if isinstance(x, Value)]
    slopes = _slopes(inside, inputs)
    partials = [slopes[x] if isinstance(x, Value) else 0.0 for x in operands]
    # A rule for this one point, which gives what the real graph computed.
    rule = Primitive(kind.name, lambda *_: result._number, (), variadic=lambda _: partials)
    node = twin_of(kind, result, rule)
    node.index, node._edges = index, _edges(operands, ())
    if len(slopes) < len(inputs):  # an input is given twice, and the sweep has only the sum
        numbers = node._operand_numbers
        partials[:] = [node.slope(i, numbers, result._number, float) for i in range(len(numbers))]
    node._edges = _edges(operands, [partials[i] for i in node._input_positions])
    return node


def _slopes(inside: list[Value], inputs: list[Value]) -> dict[Value, float]:
    """The composite's partials. One input may depend on another, so the sweep stops at them."""

    def edges(node: Value) -> Any:
        return zip(node.inputs, node.partials, strict=True)

    slopes = reverse_sweep(inside[-1], reversed(inside), edges)
    return {x: slopes.get(x, 0.0) for x in inputs}


def twin_of(kind: type[Kind], node: Value, rule: Primitive | None) -> Kind:
    twin = object.__new__(kind)
    twin._number, twin.grad, twin.label = node._number, node.grad, node.label
    twin._rule, twin._serial = rule, node._serial
    twin._edges = node._operands, node.inputs, node.partials
    return twin


def _edges(operands: Sequence[Any], partials: Sequence[float]) -> Edges:
    return tuple(operands), tuple([x for x in operands if isinstance(x, Value)]), tuple(partials)
