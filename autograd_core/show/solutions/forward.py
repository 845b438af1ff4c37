"""The forward pass as a student sees it, with their own numbers in place of the true ones."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from ... import ops
from ...backward import topological_order
from ...rule import Primitive
from ...value import Value
from ..composites import Composite
from ..graph import Graph
from ..shown import twin_of

# Slopes that textbooks write in terms of the output.
IN_TERMS_OF_OUTPUT: dict[Primitive | None, Callable[[float], float]] = {
    ops.sigmoid: lambda out: out * (1 - out),
    ops.tanh: lambda out: 1 - out * out,
    ops.exp: lambda out: out,
}


class ForwardPass:
    """`follows` has each node's value, given the student's numbers before it."""

    def __init__(self, graph: Graph, values: Mapping[Value, float | None]) -> None:
        self._original = graph.original
        claimed = {graph.original(node): x for node, x in values.items() if x is not None}
        self._follows: dict[Value, float] = {}
        self._believed: dict[Value, float] = {}  # only where it is not the true value
        for node in topological_order([graph.original(graph.output)]) if claimed else ():
            if node._rule and any(x in self._believed for x in node.inputs):
                self._follows[node] = node._rule.value(*self._operands(node))
            if (number := claimed.get(node, self._follows.get(node, node._number))) != node._number:
                self._believed[node] = number

    def _operands(self, node: Value) -> list[float]:
        return [self.believed(x) if isinstance(x, Value) else x for x in node._operands]

    def believed(self, node: Value) -> float:
        return self._believed.get(self._original(node), node._number)

    def follows(self, node: Value) -> float:
        return self._follows.get(self._original(node), node._number)

    def partials(self, node: Value) -> Sequence[float]:
        if not node._rule or self._believed.keys().isdisjoint(
            map(self._original, (node, *node.inputs))
        ):
            return node.partials
        operands, out = self._operands(node), self.believed(node)
        if isinstance(node, Composite):
            twin, out = twin_of(type(node), node, node._rule), self.follows(node)
            twin.index, twin._edges = node.index, (tuple(operands), (), ())
            return [twin.slope(i, operands, out, float) for i in node._input_positions]
        if node._rule in IN_TERMS_OF_OUTPUT:
            return [IN_TERMS_OF_OUTPUT[node._rule](out)]
        if node._rule.variadic:
            partials: Sequence[float] = node._rule.variadic(operands)
        else:
            partials = node._rule(*map(Value, operands)).partials  # which never raises
        return [partials[i] for i in node._input_positions]
