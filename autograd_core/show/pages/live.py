"""`LiveGraph` pairs a function's graph with JavaScript that recomputes it for any input."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any, cast

import numpy as np

from ... import ops
from ...backward import topological_order
from ...calculus.forms import boxed, flatten_array, reader
from ...calculus.forms.structures import (
    explain_lost_names,
    flatten_variables,
    refuse_shadowed_names,
)
from ...calculus.graphs import as_value
from ...rule import Primitive
from ...support.observer import current_observer, nested
from ...support.staleness import refuse_if_stale
from ...tape.builder import Builder
from ...tape.source.script import JavaScript
from ...tape.source.writer import Number
from ...tape.structure import Tape, serials_of
from ...tape.sweep import reverse_sweep
from ...tracing.checking.rehearsal import trace
from ...tracing.recorder import Guard, Untraceable
from ...value import Value, numbers_of
from ..composites import BinaryCrossEntropy, Composite, CrossEntropy, LogSumExp
from ..graph import Graph
from ..pictures.folding import Arrow, View, view_of

MAX_NODES, MAX_EDGES = 120, 250  # as shown
MAX_OPERATIONS = 5000  # with the insides of composites, and the conditions of branches


class LiveGraph:
    """`values`, `grads`, `slopes` and `rows` hold numbers of `script`, whose `x` is the inputs.

    Any other leaf, such as a weight that `f` closes over, is one of `fixed`, the script's `w`.
    """

    def __init__(self, f: Callable[[Any], Any], x: Any, names: Sequence[str]) -> None:
        self.inputs, output, self.guards = _traced(f, x, names)
        real = topological_order([output, *[guard.condition for guard in self.guards]])
        if set(real).isdisjoint(self.inputs):
            raise ValueError(
                "f's result does not depend on x, so no slider would change it. Compute it from "
                "f's argument, and not from Values or numbers outside f."
            )
        _refuse_past(MAX_OPERATIONS, sum(bool(node.inputs) for node in real), "operations")
        refuse_if_stale(real)
        self.graph = graph = Graph(output, "playground")
        _refuse_past(MAX_NODES, len(graph.order), "nodes")
        _refuse_past(MAX_EDGES, sum(len(node.inputs) for node in graph.order), "edges")
        self.view = _one_box_each(graph)

        given = set(self.inputs)
        self.fixed = [node for node in real if not node.inputs and node not in given]
        tape, self._slots = _tape_of(self.inputs, self.fixed, [x for x in real if x.inputs])
        self.script = JavaScript(tape)
        self.values = {node: self.number(node) for node in graph.order}
        self.slopes = {arrow: self._slope(arrow) for arrow in map(_edge, self.view.arrows)}
        self.rows = {node: self._rows(node) for node in graph.order}
        reached = reverse_sweep(graph.output, reversed(graph.order), self._edges)
        self.grads: dict[Value, Number] = {node: reached.get(node, 0.0) for node in graph.order}

    def number(self, node: Value | float) -> Number:
        return self.script.values[self._slot(node)] if isinstance(node, Value) else node

    def _slot(self, node: Value) -> int:
        return self._slots[self.graph.original(node)]

    def _edges(self, node: Value) -> Iterable[tuple[Value, Number]]:
        drawn = [i for i in range(len(node.inputs)) if (node, i) in self.slopes]
        return [(node.inputs[i], self.slopes[node, i]) for i in drawn]

    def _slope(self, edge: tuple[Value, int]) -> Number:
        node, index = edge
        if isinstance(node, Composite):
            stops = list(map(self._slot, node.inputs))
            return self.script.gradients(self._slot(node), stops).get(stops[index], 0.0)
        return self.script.partials(self._slot(node), [node._input_positions[index]])[0]

    def _rows(self, node: Value) -> dict[str, Sequence[Number]]:
        """What `Composite.rows` gives, for any input."""
        if not isinstance(node, Composite):
            return {}
        operands = list(map(self.number, node._operands))
        if isinstance(node, LogSumExp):
            return {"p": _softmax(operands)}
        if isinstance(node, CrossEntropy):
            logits, y = operands[: node.index], operands[node.index :]
            if len(y) == 1:
                y = [self.script.apply(ops.equal, [y[0], float(k)]) for k in range(node.index)]
            return {"p": _softmax(logits), "y": y}
        if isinstance(node, BinaryCrossEntropy):
            return {"p": [node._probability(operands[0])], "y": operands[1:]}
        return dict(node.rows())


def _edge(arrow: Arrow) -> tuple[Value, int]:
    return arrow.edges[0]


def _softmax(logits: Sequence[Any]) -> list[Number]:
    largest = reduce(ops.maximum, logits)
    powers = [ops.exp(z - largest) for z in logits]
    return [power / sum(powers) for power in powers]


def _refuse_past(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise ValueError(
            f"f's graph has {count:,} {what}, but a playground takes at most {limit:,}. Try a "
            "smaller example; or draw, which folds big graphs; or nn.playground for a model."
        )


def _traced(
    f: Callable[[Any], Any], x: Any, names: Sequence[str]
) -> tuple[list[Value], Value, list[Guard]]:
    """The inputs, result and guards of one call, which `trace` vouches that any other repeats."""
    leaves, form = flatten_variables(x)
    refuse_shadowed_names(f, x)
    calls = []

    def call(inputs: list[Value]) -> tuple[Sequence[Value | float], None]:
        for node, name in zip(inputs, names, strict=True):
            node.label = name
        with nested():
            result = f(reader(form)(boxed(inputs)))
        recorder: Any = current_observer.get()
        outputs, _ = flatten_array(result, "f's result")
        calls.append((inputs, outputs, recorder.guards))
        return outputs, None

    try:
        trace(call, numbers_of(leaves), roots=[f])
    except Untraceable as reason:
        if isinstance(reason.__cause__, AttributeError | IndexError):
            explain_lost_names(reason.__cause__, x)
        raise ValueError(
            f"a playground runs f's graph without Python, but f {reason}. It must take one "
            "argument, and compute one number from it with arithmetic and autograd_core's "
            "functions, in the same way at every call."
        ) from reason.__cause__
    inputs, outputs, guards = calls[-1]
    if len(outputs) != 1:
        raise TypeError(
            f"playground needs a function that returns one number, got {len(outputs)}. "
            "Return one of them, or their total."
        )
    return inputs, as_value(outputs[0]), guards


def _one_box_each(graph: Graph) -> View:
    """A composite's slope is found for each input, so one that it takes twice has one arrow."""
    view = view_of(graph, {node: id(node) for node in graph.order})
    arrows: dict[object, Arrow] = {}
    for arrow in view.arrows:
        node, index = _edge(arrow)
        key = (arrow.source, arrow.sink, None if isinstance(node, Composite) else index)
        arrows.setdefault(key, Arrow(arrow.source, arrow.sink, [])).edges.append((node, index))
    return View(view.boxes, list(arrows.values()))


def _tape_of(
    inputs: list[Value], fixed: list[Value], steps: list[Value]
) -> tuple[Tape, dict[Value, int]]:
    """Unlike a trace's tape, this has one slot for every node, even those made before the call."""
    builder = Builder(len(inputs), len(fixed))
    slots = {node: slot for slot, node in enumerate([*inputs, *fixed])}
    for node in steps:
        operands = [
            slots[x] if isinstance(x, Value) else builder.constant(x) for x in node._operands
        ]
        slots[node] = builder.add(cast(Primitive, node._rule), *operands)
    tape, moved = builder.tape(Tape(builder.structure(), fixed, serials_of(fixed), np.empty(0)))
    return tape, {node: int(moved[slot]) for node, slot in slots.items()}
