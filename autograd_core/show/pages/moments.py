"""Describes reverse or forward mode in words, one node at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ... import ops
from ...value import Value
from .. import captions
from ..formula import Formula, definition, local_derivatives
from ..graph import Graph
from ..text import factor, number

DIGITS = 4


@dataclass(frozen=True)
class Moment:
    """What one step says, and what it finds out."""

    title: str
    lines: list[str]
    node: Value | None = None  # where the work is done
    computes: bool = False  # whether that node gets its value and local derivatives
    sent: list[float] = field(default_factory=list)  # back to each of its inputs
    grads: dict[Value, float] = field(default_factory=dict)  # or tangents, where they changed


def moments(graph: Graph) -> Iterator[Moment]:
    wrt = graph.wrt
    yield from (
        _forward_mode(graph, wrt) if graph.is_forward and wrt is not None else _reverse_mode(graph)
    )
    if wrt is not None:
        yield _result(graph, wrt)


def _reverse_mode(graph: Graph) -> Iterator[Moment]:
    operations = [node for node in graph.order if node.inputs]
    yield Moment("Start", ["Only the leaves are known. The forward pass computes the rest."])
    for node in operations:
        yield _forward(graph, node)
    output = graph.names[graph.output]
    sums = {graph.output: 1.0}
    seed = f"The backward pass starts from ∂{output}/∂{output} = 1."
    yield Moment("Backward: start", [seed], graph.output, grads=dict(sums))
    for node in reversed(operations):
        moment = _backward(graph, node, sums)
        sums |= moment.grads
        yield moment


def _forward_mode(graph: Graph, wrt: Value) -> Iterator[Moment]:
    """One pass, in which a node gets its value and its tangent together."""
    x, moving = graph.names[wrt], graph.downstream_of([wrt])
    leaves = {node: graph.carried[node] for node in graph.order if not node.inputs}
    seed = f"The seed is ∂{x}/∂{x} = 1."
    lines = [f"Forward mode gives each node a value and a tangent, ∂node/∂{x}, in one pass."]
    if wrt in leaves:
        lines.append(seed + " Every other leaf has tangent 0." * (len(leaves) > 1))
    else:
        lines.append(f"The leaves do not depend on {x}, so their tangents are 0.")
    yield Moment("Start", lines, grads=leaves)
    for node in graph.order:
        if not node.inputs:
            continue
        moment, tangent = _forward(graph, node), graph.carried[node]
        name = graph.names[node]
        if node is wrt:
            line = seed
        elif node in moving:
            pairs = zip(node.partials, node.inputs, strict=True)
            terms = [f"{factor(partial)} × {factor(graph.carried[x])}" for partial, x in pairs]
            rule = "Σ " * (len(terms) > 1) + "local × input's tangent"
            line = f"tangent ∂{name}/∂{x} = {rule} = {' + '.join(terms)} = {number(tangent)}"
        else:
            line = f"{name} does not depend on {x}, so its tangent is 0."
        yield replace(moment, lines=[*moment.lines, line], grads={node: tangent})


def _result(graph: Graph, wrt: Value) -> Moment:
    y, x = graph.names[graph.output], graph.names[wrt]
    if graph.is_forward:
        node, rest = graph.output, f"∂node/∂{x} for every node. Another input"
    else:
        node, rest = wrt, f"∂{y}/∂node for every node. Another output"
    answer = f"∂{y}/∂{x} = {number(graph.carried[node])}, the {graph.word} of {graph.names[node]}."
    return Moment("Result", [answer, f"One pass gave {rest} needs another pass."], node)


def _equation(*sides: str) -> str:
    """Sides that read the same are said once."""
    return " = ".join(dict.fromkeys(side.replace("−", "-") for side in sides))


def _forward(graph: Graph, node: Value) -> Moment:
    def symbol(x: Value) -> Formula:
        return Formula.named(graph.names[x], DIGITS)

    name = graph.names[node]
    in_names = definition(node, symbol, DIGITS).text
    in_numbers = definition(node, lambda x: x._number, DIGITS).text
    lines = [_equation(name, in_names, in_numbers, number(node._number))]
    lines += [_equation(*row) for row in captions.details(graph, node, DIGITS)]
    formulas = local_derivatives(node, node._input_positions, symbol)
    for i, (operand, formula) in enumerate(zip(node.inputs, formulas, strict=True)):
        rule = captions.edge_formula(graph, node, i) or Formula.of(formula, DIGITS).text
        derivative = f"∂{name}/∂{graph.names[operand]}"
        lines.append("local " + _equation(derivative, rule, number(node.partials[i])))
    return Moment(f"Forward: {name}", lines, node, computes=True)


def _backward(graph: Graph, node: Value, sums: dict[Value, float]) -> Moment:
    upstream, lines = graph.grads[node], []
    sent = [ops.chain(upstream, partial) for partial in node.partials]
    grads: dict[Value, float] = {}
    for operand, partial, term in zip(node.inputs, node.partials, sent, strict=True):
        name = graph.names[operand]
        lines.append(
            f"to {name}: upstream {factor(upstream)} × local {factor(partial)} = {number(term)}"
        )
        before = grads.get(operand, sums.get(operand))
        grads[operand] = term if before is None else before + term
        if before is not None:
            lines.append(
                f"{name} is a fork, so its paths sum: "
                f"{factor(before)} + {factor(term)} = {number(grads[operand])}"
            )
    return Moment(f"Backward: {graph.names[node]}", lines, node, sent=sent, grads=grads)
