"""`backward()` inside a trace. It records the reverse sweep as more graph."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import Any

from ... import ops
from ...functions import dot, total
from ...tape.activity import passes_gradient
from ...tape.sweep import times
from ...value import Value
from ..nodes import Traced


def sweep(
    output: Value, made: Sequence[Value], stops: Container[int]
) -> Iterator[tuple[Value, Any]]:
    """Each node behind `output`, with its adjoint. `stops` has the serial numbers of some leaves.

    All the products that reach a node from `dot`s become one `dot`. That makes a layer's backward
    pass as few nodes as its forward pass. It has no strong zeros, so at worst it gives nan.
    """
    nodes = {output._serial: output}
    terms: defaultdict[int, list[Any]] = defaultdict(list, {output._serial: [1.0]})
    products: defaultdict[int, list[Any]] = defaultdict(list)  # in pairs, end to end

    def adjoint_of(serial: int) -> Any:
        own, pairs = terms.pop(serial, [0.0]), products.pop(serial, [])
        rest = own[0] if len(own) == 1 else total(own)
        return dot(pairs[::2], pairs[1::2], rest) if pairs else rest

    for node in made[::-1]:
        if node._serial not in nodes or node._serial in stops:
            continue
        yield nodes.pop(node._serial), (upstream := adjoint_of(node._serial))
        rule: Any = node._rule
        operands: Any = node._operands
        # A float in the plain call needs no gradient.
        wanted = [
            i
            for i in node._input_positions
            if operands[i]._rule or not isinstance(operands[i], Traced)
        ]
        wanted = [i for i in wanted if passes_gradient(rule, i)]
        nodes.update({operands[i]._serial: operands[i] for i in wanted})
        for i, partial in zip(wanted, rule.slopes(operands, node, wanted), strict=True):
            if rule is ops.DOT and i < len(operands) - 1:
                products[operands[i]._serial] += upstream, partial
            else:
                terms[operands[i]._serial].append(times(upstream, partial))
    for serial, node in nodes.items():
        yield node, adjoint_of(serial)
