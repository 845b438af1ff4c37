"""`mark` checks a backward pass that was done by hand, as a teacher would."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ...ops import chain
from ...rule import as_real
from ...value import Value
from ..graph import Graph
from ..pictures.picture import FAINT, HIGHLIGHT
from ..text import check_digits, counted, in_html, printable
from .slips import Slip, Working

Verdict = Literal["right", "wrong", "carried forward", "not answered yet"]
_SIGNS = {"right": "✓", "wrong": "✗", "carried forward": "↳", "not answered yet": "·"}
_FLOAT_NOISE = 1e-13  # of the terms of a sum, which is all that is left where they cancel
_NEARLY = 0.03


@dataclass(frozen=True)
class MarkedAnswer:
    """One node's answer. `slip` is the kind of mistake, where it is a known one."""

    name: str
    claimed: float | None
    verdict: Verdict
    slip: str | None = None
    hint: str = ""

    @property
    def ok(self) -> bool:
        return self.verdict == "right"


@dataclass(frozen=True, repr=False)
class Marks:
    """The marked answers, in backward order. It holds no solutions."""

    answers: tuple[MarkedAnswer, ...]
    first_wrong: str | None
    _output: str

    @property
    def ok(self) -> bool:
        return bool(self.answers) and all(answer.ok for answer in self.answers)

    def __bool__(self) -> bool:
        return self.ok

    def _summary(self) -> str:
        verdicts = [answer.verdict for answer in self.answers]
        if verdicts.count("not answered yet") == len(verdicts):
            return "Not answered yet."
        parts = [f"{verdicts.count('right')} of {len(verdicts)} right"]
        if wrong := verdicts.count("wrong"):
            parts.append(counted(wrong, "mistake"))
        for verdict in ("carried forward", "not answered yet"):
            parts += [f"{verdicts.count(verdict)} {verdict}"] * (verdict in verdicts)
        start = "" if self.first_wrong is None else f" Start at {self.first_wrong}."
        return f"{', '.join(parts)}.{start}"

    def _rows(self) -> list[tuple[str, str, str, str]]:
        return [
            (
                _SIGNS[answer.verdict],
                f"∂{self._output}/∂{answer.name}",
                "?" if answer.claimed is None else f"{answer.claimed + 0.0:.10g}",
                f"{answer.verdict}. {answer.hint}" if answer.hint else answer.verdict,
            )
            for answer in self.answers
        ]

    def __repr__(self) -> str:
        rows = self._rows()
        left, right = (max((len(row[i]) for row in rows), default=0) for i in (1, 2))
        lines = [f"{sign} {of:<{left}} = {x:<{right}}  {words}" for sign, of, x, words in rows]
        return printable("\n".join([self._summary(), *lines]))

    def _repr_html_(self) -> str:
        cell = '<td style="padding:3px 8px;border:0;text-align:left;vertical-align:top;{}">{}</td>'
        rows = []
        for answer, (sign, of, x, words) in zip(self.answers, self._rows(), strict=True):
            shade = f"{HIGHLIGHT}40" if answer.verdict == "wrong" else "transparent"
            cells = [cell.format("white-space:nowrap", in_html(t)) for t in (sign, of, f"= {x}")]
            cells.append(cell.format("", in_html(words)))
            rows.append(f'<tr style="background:{shade}">{"".join(cells)}</tr>')
        return (
            f'<div style="margin:8px 0;padding:2px 12px;border-left:3px solid {FAINT}">'
            f'<b>{in_html(self._summary())}</b><table style="margin:4px 0;border:0;font-size:14px;'
            f'border-collapse:collapse;table-layout:auto">{"".join(rows)}</table></div>'
        )


def mark(y: Value, answers: Mapping[Any, Any], digits: int = 3) -> Marks:
    """Mark claimed gradients of `y`, keyed by node or label, to `digits` significant figures.

    `None` or `...` is a blank. A wrong answer gets a hint, and never the solution.

    >>> a, b = Value(2.0, "a"), Value(3.0, "b")
    >>> mark(a * b - a, {"a": 2, "b": -2})
    1 of 2 right, 1 mistake. Start at b.
    ✗ ∂y/∂b = -2  wrong. Check the sign: look for a minus on the way here.
    ✓ ∂y/∂a = 2   right
    """
    check_digits(digits)
    graph = Graph(y, "mark")
    claims = _claims(graph, answers)
    marker = _Marker(graph, claims, digits)
    for node in reversed(graph.order):
        marker.visit(node)
    wrong = (
        answer.name if node.label is None else node.label
        for node, answer in marker.marked.items()
        if not answer.ok and answer.claimed is not None
    )
    return Marks(tuple(marker.marked.values()), next(wrong, None), graph.names[graph.order[-1]])


def _claims(graph: Graph, answers: Mapping[Any, Any]) -> dict[Value, float | None]:
    if not hasattr(answers, "items"):
        raise TypeError(
            "answers must be a dict from nodes or labels to gradients, such as {'w': 0.5}, got "
            f"{type(answers).__name__}"
        )
    by_name = {name: node for node, name in graph.names.items()}  # with a picture's v1 and w#2
    claims: dict[Value, float | None] = {}
    for key, claimed in answers.items():
        if not isinstance(key, Value | str):
            raise TypeError(f"each key of answers must be a Value or a label, got {key!r}")
        node = by_name[key] if isinstance(key, str) and key in by_name else graph.find(key)
        if node not in graph.names:
            raise ValueError(
                f"y was not computed from {key!r}. If that Value was made again, compute y again."
            )
        if node in claims:
            raise ValueError(f"{graph.names[node]} is answered twice: keep one answer")
        if claimed is None or claimed is ...:
            claims[node] = None
        else:
            number = claimed.data if isinstance(claimed, Value) else claimed
            claims[node] = as_real(number, f"the answer for {graph.names[node]}")
    return claims


def agrees(claimed: float, true: float, digits: int, noise: float = 0.0) -> bool:
    """Within one in the last figure, and never so far that fewer figures are good."""
    if not (true and math.isfinite(true)):
        return claimed == true or abs(claimed - true) <= noise or repr(claimed) == repr(true)
    unit = 10.0 ** (math.floor(math.log10(abs(true))) + 1 - digits)
    return abs(claimed - true) <= min(0.999 * unit, 5 * 10.0**-digits * abs(true)) + noise


class _Marker:
    """A backward pass in which each answer takes the place of the gradient that arrives."""

    def __init__(self, graph: Graph, claims: dict[Value, float | None], digits: int) -> None:
        self.graph, self.claims, self.digits = graph, claims, digits
        self.answered = {node for node, claimed in claims.items() if claimed is not None}
        self.believed = dict.fromkeys(graph.order, 0.0) | {graph.order[-1]: 1.0}
        self.sizes = dict(self.believed)  # of the terms, which say how far rounding can move a sum
        self.marked: dict[Value, MarkedAnswer] = {}
        self.suspected: dict[Slip, str] = {}  # each with the first answer that it would explain

    def visit(self, node: Value) -> None:
        name = self.graph.names[node]
        if (claimed := self.claims.get(node)) is not None:
            self.marked[node] = MarkedAnswer(name, claimed, *self._judge(node, claimed))
            self.believed[node], self.sizes[node] = claimed, abs(claimed)
        elif node in self.claims:
            self.marked[node] = MarkedAnswer(name, None, "not answered yet")
        for operand, partial in zip(node.inputs, node.partials, strict=True):
            self.believed[operand] += chain(self.believed[node], partial)
            self.sizes[operand] += chain(self.sizes[node], abs(partial))

    def _judge(self, node: Value, claimed: float) -> tuple[Verdict, str | None, str]:
        true, follows, names = self.graph.grads[node], self.believed[node], self.graph.names
        size = self.sizes[node] if math.isfinite(self.sizes[node]) else 0.0
        noise = _FLOAT_NOISE * size if agrees(follows, true, 1, _FLOAT_NOISE * size) else 0.0
        if agrees(claimed, true, self.digits, noise):
            return "right", None, ""
        if node is self.graph.order[-1]:
            return "wrong", None, f"How fast does {names[node]} change when {names[node]} does?"

        working = Working(self.graph, node, self.believed, self.answered)
        spoiled = [names[source] for source in working.sources if not self.marked[source].ok]
        slack = 10.0 ** (1 - max(self.digits, 2))  # for working that is rounded at each step
        if not spoiled and agrees(claimed, follows, self.digits):
            if abs(claimed - true) <= slack * abs(true):
                return "right", None, ""
            return "wrong", "rounding", "The method is right, but keep more figures on the way."
        if spoiled and not agrees(follows, true, self.digits, noise):
            if claimed == follows or abs(claimed - follows) <= slack * abs(follows) + noise:
                return "carried forward", None, f"It follows from your {' and '.join(spoiled)}."
        if abs(claimed - true) <= _NEARLY * abs(true) < math.inf:
            nearly = f"Close, but not to {counted(self.digits, 'significant figure')}."
            fallback = ("rounding", f"{nearly} Keep more on the way.")
        elif claimed and agrees(claimed, node._number, self.digits):
            fallback = ("value for gradient", f"That is {names[node]}'s value, not its gradient.")
        else:
            fallback = ("", working.method(node))

        def misfit(slip: Slip) -> float:
            return abs(follows + slip.change - claimed)

        # A slip must fit better than no slip does, or any small term would explain rounding.
        room = min(2 * slack * abs(claimed) + _FLOAT_NOISE * size, abs(claimed - follows) / 5)
        fitting = [slip for slip in working.slips() if misfit(slip) <= room < math.inf]
        if not fitting:
            return "wrong", fallback[0] or None, fallback[1]
        fitting.sort(key=lambda slip: not agrees(claimed, follows + slip.change, self.digits))
        for slip in fitting:
            if slip in self.suspected:
                return "carried forward", None, f"The same slip as at {self.suspected[slip]}."
        self.suspected |= dict.fromkeys(fitting, names[node])
        return "wrong", fitting[0].kind, fitting[0].hint
