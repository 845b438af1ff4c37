"""`mark` checks a backward pass that was done by hand, as a teacher would."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ...ops import chain
from ...value import Value
from ..graph import Graph
from ..pictures.picture import FAINT, HIGHLIGHT
from ..text import check_digits, counted, in_html, printable
from .forward import ForwardPass
from .sheet import Claims, Sheet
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
    is_value: bool = False  # and not a gradient

    @property
    def ok(self) -> bool:
        return self.verdict == "right"


@dataclass(frozen=True, repr=False)
class Marks:
    """The marked values in forward order, and then the gradients in backward order."""

    answers: tuple[MarkedAnswer, ...]
    first_wrong: str | None
    _output: str

    @property
    def ok(self) -> bool:
        """Whether there are answers, all of them are right, and none is blank."""
        return bool(self.answers) and all(answer.ok for answer in self.answers)

    @property
    def score(self) -> float:
        """The share of the answers, blanks included, that is right or carried forward."""
        earned = sum(answer.verdict in ("right", "carried forward") for answer in self.answers)
        return earned / max(len(self.answers), 1)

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
                answer.name if answer.is_value else f"∂{self._output}/∂{answer.name}",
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


def mark(
    y: Value,
    answers: Mapping[Any, Any],
    digits: int = 3,
    values: Mapping[Any, Any] | None = None,
    required: Iterable[Any] = (),
) -> Marks:
    """Mark a backward pass that was done by hand. A wrong answer gets a hint, never the solution.

    An answer that is wrong only because of an earlier mistake is "carried forward", and still earns
    its mark.

    Args:
        y: The output, such as a loss.
        answers: A dict of the student's gradients of `y`. A key is a node, or the name that a
            picture shows for it, and any nodes may be left out. An answer is a number, or text such
            as "-0.25", "1/4" or "0,25". `None`, `...` and `""` are blanks.
        digits: How many significant figures must be right.
        values: A dict of the student's numbers from the forward pass, which are marked too.
        required: The names whose gradients were asked for. One with no answer counts as a blank.

    The result prints as a report, and displays in Jupyter as a table. It also has:

    - `ok`: whether there are answers, all of them are right, and none is blank.
    - `score`: the share of the answers that is right or carried forward, from 0 to 1.
    - `first_wrong`: the label of the first wrong node, or `None`. A blank is not wrong.
    - `answers`: the marked values in forward order, and then the gradients in backward order. Each
      has a `name`, `claimed`, `verdict`, `slip`, `hint` and `ok`.

    >>> from autograd_core import Value, mark
    >>> a, b = Value(2.0, "a"), Value(3.0, "b")
    >>> mark(a * b - a, {"a": 2, "b": -2})
    1 of 2 right, 1 mistake. Start at b.
    ✗ ∂y/∂b = -2  wrong. Check the sign: look for a minus on the way here.
    ✓ ∂y/∂a = 2   right
    """
    check_digits(digits)
    graph = Graph(y, "mark")
    values, required = {} if values is None else values, _listed(required)
    for role, given in (("answers", answers), ("values", values)):
        if not hasattr(given, "items"):
            raise TypeError(
                f"{role} must be a dict from nodes or labels to numbers, such as {{'w': 0.5}}, got "
                f"{type(given).__name__}"
            )
    sheet = Sheet(graph, [*dict(answers.items()), *dict(values.items()), *required])
    marker = _Marker(sheet, sheet.claims(answers, required), sheet.claims(values), digits)
    for node in reversed(graph.order):
        marker.visit(node)
    marked = [*marker.values.items(), *marker.marked.items()]
    wrong = (
        str(node.label) if answer.name.startswith(f"{node.label}#") else answer.name
        for node, answer in marked
        if not answer.ok and answer.claimed is not None
    )
    return Marks(tuple([x for _, x in marked]), next(wrong, None), sheet.names[graph.output])


def _listed(required: Any) -> list[Any]:
    return [required] if isinstance(required, str | Value) else list(required)


def agrees(claimed: float, true: float, digits: int, noise: float = 0.0) -> bool:
    """Within one in the last figure, and never so far that fewer figures are good."""
    if not (true and math.isfinite(true)):
        return claimed == true or abs(claimed - true) <= noise or repr(claimed) == repr(true)
    unit = 10.0 ** (math.floor(math.log10(abs(true))) + 1 - digits)
    return abs(claimed - true) <= min(0.999 * unit, 5 * 10.0**-digits * abs(true)) + noise


class _Marker:
    """A backward pass in which each answer takes the place of the gradient that arrives."""

    def __init__(self, sheet: Sheet, claims: Claims, values: Claims, digits: int) -> None:
        self.graph = graph = sheet.graph
        self.names, self.claims, self.digits = sheet.names, claims, digits
        self.slack = 10.0 ** (1 - max(digits, 2))  # for working that is rounded at each step
        self.forward, self.values = ForwardPass(graph, values), dict[Value, MarkedAnswer]()
        for node in filter(values.__contains__, graph.order):
            verdict = self._judge_value(node, values[node])
            self.values[node] = MarkedAnswer(self.names[node], values[node], *verdict, True)
        self.partials = {node: self.forward.partials(node) for node in graph.order}
        self.answered = {node for node, claimed in claims.items() if claimed is not None}
        self.believed = dict.fromkeys(graph.order, 0.0) | {graph.order[-1]: 1.0}
        self.sizes = dict(self.believed)  # of the terms, which say how far rounding can move a sum
        self.marked: dict[Value, MarkedAnswer] = {}
        self.suspected: dict[Slip, str] = {}  # each with the first answer that it would explain

    def _wrong_values(self) -> list[Value]:
        return [node for node, answer in self.values.items() if answer.verdict == "wrong"]

    def _judge_value(self, node: Value, claimed: float | None) -> tuple[Verdict, str | None, str]:
        if claimed is None:
            return "not answered yet", None, ""
        true, follows = node._number, self.forward.follows(node)
        spoiled = [x for x in self._wrong_values() if node in self.graph.downstream_of([x])]
        noise = _FLOAT_NOISE * sum(abs(x._number) for x in node.inputs if math.isfinite(x._number))
        if agrees(claimed, true, self.digits, noise):
            return "right", None, ""
        if spoiled and abs(claimed - follows) <= self.slack * abs(follows) + noise:
            sources = " and ".join(self.names[x] for x in spoiled)
            return "carried forward", None, f"It follows from your {sources}."
        if agrees(claimed, follows, self.digits) and abs(claimed - true) <= self.slack * abs(true):
            return "right", None, ""
        if abs(claimed - true) <= _NEARLY * abs(true) < math.inf:
            return "wrong", "rounding", "Close, but keep more figures on the way."
        return "wrong", None, "Work it out again from the numbers that lead to it."

    def visit(self, node: Value) -> None:
        name = self.names.get(node, "")
        if (claimed := self.claims.get(node)) is not None:
            self.marked[node] = MarkedAnswer(name, claimed, *self._judge(node, claimed))
            self.believed[node], self.sizes[node] = claimed, abs(claimed)
        elif node in self.claims:
            self.marked[node] = MarkedAnswer(name, None, "not answered yet")
        for operand, partial in zip(node.inputs, self.partials[node], strict=True):
            self.believed[operand] += chain(self.believed[node], partial)
            self.sizes[operand] += chain(self.sizes[node], abs(partial))

    def _judge(self, node: Value, claimed: float) -> tuple[Verdict, str | None, str]:
        true, follows, names = self.graph.grads[node], self.believed[node], self.names
        size = self.sizes[node] if math.isfinite(self.sizes[node]) else 0.0
        noise = _FLOAT_NOISE * size if agrees(follows, true, 1, _FLOAT_NOISE * size) else 0.0
        if agrees(claimed, true, self.digits, noise):
            return "right", None, ""
        if node is self.graph.order[-1]:
            return "wrong", None, f"How fast does {names[node]} change when {names[node]} does?"

        working = Working(names, self.partials, node, self.believed, self.answered)
        spoiled = [names[source] for source in working.sources if not self.marked[source].ok]
        slack = self.slack
        if any(edge.partial != edge.user.partials[edge.index] for edge in working.edges()):
            spoiled += [f"value of {names[x]}" for x in self._wrong_values()]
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
