"""`diagnose`: why a gradient is zero, tiny, huge or not a number."""

from __future__ import annotations

import math
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..support.nonfinite import describe, find_cause
from ..value import Value
from .graph import Graph, path_of
from .text import counted, number, printable

# A unit is saturated when its slope is below 0.5% of its steepest.
_SATURATED_BELOW = {"sigmoid": 0.00125, "tanh": 0.005, "erf": 0.005, "softplus": 0.005}
_LAYER_RATIO = 1e3
_TINY, _HUGE = 1e-8, 1e5
_MOST_NAMED = 6

_BLOCKERS = {
    "relu": (
        "dead ReLU",
        "Its input is not positive, so its slope is 0. That is normal for some units on one "
        "sample. If it holds for every sample, lower the learning rate, centre the inputs, or use "
        "softplus or tanh.",
    ),
    **dict.fromkeys(
        ("softmax", "logsumexp", "cross_entropy", "binary_cross_entropy_with_logits"),
        (
            "zero slope",
            "The logits are so far apart that a probability has rounded to 0 or 1. If that "
            "prediction is right, nothing is wrong. If not, scale the inputs and use smaller "
            "weights, and give the logits straight to a cross-entropy loss.",
        ),
    ),
    "step": ("step", "A step's slope is 0 everywhere. Use sigmoid, or a Perceptron."),
    "stop_gradient": ("stop_gradient", "Remove it if what lies behind it should learn."),
}
_OTHER_BLOCKER = (
    "zero slope",
    "The local derivative is 0 here: a zero factor, a flat point or an unused branch. If weights "
    "all start at 0, start them at random.",
)


@dataclass(frozen=True)
class Finding:
    """One problem: its `kind`, a `detail` that says where it is, and `advice` on what to try."""

    kind: str
    detail: str
    advice: str


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """The report from `diagnose`. `findings` has a `Finding` for each problem."""

    findings: tuple[Finding, ...]

    @property
    def ok(self) -> bool:
        """Whether no problem was found."""
        return not self.findings

    def __repr__(self) -> str:
        if self.ok:
            return (
                "The graph is healthy: its numbers are finite, and gradients flow at sound sizes."
            )
        return "\n\n".join(
            textwrap.fill(
                printable(f"{finding.kind}: {finding.detail}."), 88, subsequent_indent="  "
            )
            + "\n"
            + textwrap.fill(
                f"Try: {finding.advice}", 88, initial_indent="  ", subsequent_indent="  "
            )
            for finding in self.findings
        )


def diagnose(y: Value) -> Diagnosis:
    """Report what is wrong with the gradients of `y`, such as dead ReLUs, and what to try.

    You need not call `backward()` first, and no `grad` changes. One sample leaves about half of a
    healthy network's ReLUs at 0. To find units that are dead for good, diagnose the loss summed
    over a batch.

    Args:
        y: The result whose graph to examine, such as a loss.

    The result prints as a report. Its `ok` is true if nothing was found. Each of its `findings` has
    a `detail`, some `advice`, and one of these as its `kind`:

    - "non-finite": the result, or the gradient of a leaf, is inf or nan.
    - "a zero hid an infinity": a zero factor in the chain rule cancelled an inf or a nan.
    - "dead ReLU", "step", "stop_gradient" or "zero slope": that operation leaves a leaf with no
      gradient.
    - "cancelling paths": the gradients that reach a node add up to exactly 0.
    - "saturated": a sigmoid, tanh, erf or softplus has under 0.5% of its steepest slope.
    - "vanishing gradient": a layer's gradient is below 1e-8, or the first layer's is under 1/1000
      of the last's.
    - "exploding gradient": a layer's gradient is above 1e5, or the first layer's is over 1000 times
      the last's.

    >>> from autograd_core import Value, diagnose
    >>> diagnose(Value(-1.0, "x").relu()).findings[0].kind
    'dead ReLU'
    """
    graph = Graph(y, "diagnose")
    checks = (_non_finite, _hidden_infinities, _blocked, _saturated, _sizes)
    return Diagnosis(tuple(finding for check in checks for finding in check(graph)))


def _listed(names: Sequence[str]) -> str:
    names = list(dict.fromkeys(names))
    rest = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")


def _name(node: Value) -> str:
    if node.label is not None:
        return str(node.label)
    if len(node.inputs) == 1:
        return f"{node.op}({number(node.inputs[0]._number)})"
    return f"a {node.op} node" if node.inputs else f"the leaf holding {number(node._number)}"


def _leaves(graph: Graph) -> list[Value]:
    return [node for node in graph.order if not node.inputs]


def _non_finite(graph: Graph) -> Iterator[Finding]:
    spoiled = [leaf for leaf in _leaves(graph) if not math.isfinite(graph.grads[leaf])]
    if spoiled or not math.isfinite(graph.output._number):
        shown = find_cause(graph.output, graph.order, graph.grads, spoiled)
        real = graph.real_grads  # which also has the operations inside each composite
        inner = find_cause(graph.original(graph.output), list(real), real, spoiled)
        yield Finding(
            "non-finite",
            shown if shown == inner else f"{shown}, as {inner}",
            "Keep that operation inside its domain and range: scale its input, or use a stable "
            "form such as logsumexp, softplus or log1p.",
        )


def _hidden_infinities(graph: Graph) -> Iterator[Finding]:
    for node in graph.order:
        upstream = graph.grads[node]
        for partial in node.partials:
            if not (upstream and partial) and not math.isfinite(upstream + partial):
                yield Finding(
                    "a zero hid an infinity",
                    f"at {describe(node)}, upstream gradient {number(upstream)} × local "
                    f"derivative {number(partial)} was taken as 0",
                    "The slopes nearby show that it is not 0, so the gradient is nan. Simplify the "
                    "expression."
                    if graph.doubt
                    else "Nothing: the slopes nearby agree, as for an unused branch of where.",
                )
                return


def _blocked(graph: Graph) -> Iterator[Finding]:
    starved = [leaf for leaf in _leaves(graph) if graph.grads[leaf] == 0]
    behind = graph.downstream_of(starved)
    blockers: defaultdict[tuple[str, str], list[tuple[Value, Value]]] = defaultdict(list)
    cancelled = []
    for node in graph.order:
        for operand, partial in zip(node.inputs, node.partials, strict=True):
            if not graph.grads[node] or graph.grads[operand] or operand not in behind:
                continue
            if partial and graph.grads[node] * partial:
                cancelled.append(operand)
            # A blank pixel gives its weight no gradient, and nothing is wrong.
            elif node.op != "dot" or operand.inputs:
                if partial or node.op not in _SATURATED_BELOW:
                    blockers[_BLOCKERS.get(node.op or "", _OTHER_BLOCKER)].append((node, operand))
    for (kind, advice), edges in blockers.items():
        leaves = _starved_behind([operand for _, operand in edges], graph)
        if leaves:
            where = _listed([_name(node) for node, _ in edges])
            detail = f"at {where}, blocking {counted(len(leaves), 'leaf')}: {_listed(leaves)}"
            yield Finding(kind, detail, advice)
    if cancelled:
        detail = f"the gradients that reach {_listed(list(map(_name, cancelled)))} add up to 0"
        yield Finding("cancelling paths", detail, "Check whether this is a stationary point.")


def _starved_behind(operands: list[Value], graph: Graph) -> list[str]:
    reached = set(operands)
    for node in reversed(graph.order):
        if node in reached:
            reached.update(operand for operand in node.inputs if not graph.grads[operand])
    return [_name(leaf) for leaf in _leaves(graph) if leaf in reached]


def _saturated(graph: Graph) -> Iterator[Finding]:
    units = [
        node
        for node in graph.order
        if graph.grads[node] and node.op in _SATURATED_BELOW
        if abs(node.partials[0]) < _SATURATED_BELOW[node.op]
    ]
    if units:
        worst = min(units, key=lambda node: abs(node.partials[0]))
        yield Finding(
            "saturated",
            f"{_listed(list(map(_name, units)))}. The flattest is {worst.op} at "
            f"{number(worst.inputs[0]._number)}, with slope {number(worst.partials[0])}",
            "Scale the inputs to about 1 and use smaller weights. For an output, give its logit "
            "to a cross-entropy loss.",
        )


def _sizes(graph: Graph) -> Iterator[Finding]:
    """Gradients by layer, or by leaf where there are no layers."""
    layers: defaultdict[str, list[float]] = defaultdict(list)
    for node in graph.order:  # in order of use, which need not be the order of making
        for leaf in node.inputs:
            if not leaf.inputs and len(path := path_of(leaf)) > 1:
                layers[".".join(path[: max(1, len(path) - 2)])].append(graph.grads[leaf])
    groups = layers.items() or [(_name(leaf), [graph.grads[leaf]]) for leaf in _leaves(graph)]
    sizes = {name: math.hypot(*grads) / math.sqrt(len(grads)) for name, grads in groups}
    sizes = {name: size for name, size in sizes.items() if 0 < size < math.inf}
    if not sizes:
        return
    first, *_, last = [*sizes.values()] * 2
    ratio = first / last if layers else 1.0
    shown = [f"{name} {size:.2g}" for name, size in sizes.items()]
    by_layer = "typical size by layer: " + ", ".join(
        shown if len(shown) <= 12 else [*shown[:6], "…", *shown[-5:]]
    )

    def detail(names: list[str]) -> str:
        return by_layer if layers else _listed([f"{name} gets {sizes[name]:.2g}" for name in names])

    if (tiny := [name for name in sizes if sizes[name] < _TINY]) or ratio < 1 / _LAYER_RATIO:
        yield Finding(
            "vanishing gradient",
            detail(tiny),
            "Unless this is a minimum, small factors are multiplying. Keep units out of "
            "saturation. In a deep network, use ReLU, fewer layers or skip connections.",
        )
    if (huge := [name for name in sizes if sizes[name] > _HUGE]) or ratio > _LAYER_RATIO:
        yield Finding(
            "exploding gradient",
            detail(huge),
            "Use smaller initial weights and a lower learning rate, and scale the data to about 1.",
        )
