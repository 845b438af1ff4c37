"""The usual mistakes in a backward pass by hand, and the number that each would give."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ... import ops
from ...ops import chain
from ...value import Value
from .forward import IN_TERMS_OF_OUTPUT


@dataclass(frozen=True)
class BackEdge:
    """Gradient passes from `user` back to its input at `index`."""

    user: Value
    index: int
    partial: float

    @property
    def operand(self) -> Value:
        return self.user.inputs[self.index]


@dataclass(frozen=True)
class Slip:
    """Two slips are equal if they are of one kind and at one place."""

    kind: str
    place: object
    hint: str = field(compare=False)
    change: float = field(compare=False)  # what it adds to the answer


class Working:
    """How one node's gradient follows from the nearest answers after it.

    `believed` has each later node's gradient as the student sees it. The working passes through
    the nodes that they did not answer, so a slip may lie at any of those.
    """

    def __init__(
        self,
        names: Mapping[Value, str],
        partials: Mapping[Value, Sequence[float]],
        node: Value,
        believed: Mapping[Value, float],
        answered: Container[Value],
    ) -> None:
        """`names` has the nodes that the student can see, and `partials` all nodes, in order."""
        self.names, self.believed, self.output = names, believed, [*partials][-1]
        self.reach = {node: 1.0}  # how much of each node's gradient arrives at `node`
        self.uses: dict[Value, list[BackEdge]] = {}
        self.sources: list[Value] = []  # the answers that it starts from
        for user, own in partials.items():
            inputs = enumerate(user.inputs)
            arrows = [BackEdge(user, i, own[i]) for i, x in inputs if x in self.reach]
            for arrow in arrows:
                self.uses.setdefault(arrow.operand, []).append(arrow)
            if arrows and user in answered:
                self.sources.append(user)
            elif arrows:
                self.reach[user] = sum(chain(a.partial, self.reach[a.operand]) for a in arrows)

    def edges(self) -> list[BackEdge]:
        return [edge for edges in self.uses.values() for edge in edges]

    def _seen_after(self, node: Value) -> str:
        """Its name; or if the student cannot see it, that of the next node that they can."""
        while node not in self.names:
            node = self.uses[node][0].user
        return self.names[node]

    def share(self, arrow: BackEdge, partial: float | None = None) -> float:
        """The part of the gradient that comes along `arrow`, or would with another partial."""
        passed = chain(self.believed[arrow.user], arrow.partial if partial is None else partial)
        return chain(passed, self.reach[arrow.operand])

    def slips(self) -> Iterator[Slip]:
        """Each single slip, the commonest kinds first, and of those the nearest."""
        node = next(iter(self.reach))
        yield next(self._signs(node, []))
        for kind in (self._paths, self._signs, self._local_derivatives, self._wrong_factors):
            for operand in self.reach:
                yield from kind(operand, self.uses.get(operand, []))

    def method(self, node: Value) -> str:
        """The chain rule at `node`, for an answer that no single slip explains."""
        arrows = self.uses[node]
        if len(arrows) == 1 and (user := arrows[0].user) is self.output:
            return f"This is one local derivative: the slope of the {user.op} step."
        users = list(dict.fromkeys(self._seen_after(a.user) for a in arrows))
        terms = [f"{user}'s gradient × ∂{user}/∂{self.names[node]}" for user in users[:3]]
        unlabelled = dict.fromkeys(
            f" {name} is the result of the {a.user.op} step."
            for a in arrows[:3]
            if re.fullmatch(r"v\d+", name := self.names.get(a.user, "")) and a.user.label is None
        )
        return f"Work out {' + '.join(terms)}{' + …' * (len(users) > 3)}.{''.join(unlabelled)}"

    def _signs(self, operand: Value, arrows: list[BackEdge]) -> Iterator[Slip]:
        whole = chain(self.believed[operand], self.reach[operand])
        yield Slip("sign", operand, "Check the sign: look for a minus on the way here.", -2 * whole)
        for arrow in arrows:
            hint = f"Check the sign of what comes back from {self._seen_after(arrow.user)}."
            yield Slip("sign", arrow, hint, -2 * self.share(arrow))

    def _paths(self, operand: Value, arrows: list[BackEdge]) -> Iterator[Slip]:
        # Keeping or missing a path that brings back nothing explains no answer.
        live = [arrow for arrow in arrows if self.share(arrow)]
        if len(live) < 2:
            return
        shares = list(map(self.share, live))
        name = self.names.get(operand) or f"A number on the way to {self._seen_after(operand)}"
        whole, fork = sum(shares), f"{name} is used {len(arrows)} times"
        hint = f"{fork}, so add up its paths. You kept one: a missed path, or = for +=."
        overwritten = [
            Slip("= for +=", arrow, hint, share - whole)
            for arrow, share in zip(live, shares, strict=True)
        ]
        yield overwritten[0]  # the backward pass comes to the earliest use last
        for arrow, share in zip(live, shares, strict=True):
            missed = f"A missed path: {fork}. Add (+=) what comes back from "
            yield Slip("missed path", arrow, f"{missed}{self._seen_after(arrow.user)}.", -share)
        yield from overwritten[1:]

    def _local_derivatives(self, operand: Value, arrows: list[BackEdge]) -> Iterator[Slip]:
        for arrow in arrows:
            factor = self._symbol(arrow)
            factor += f", the slope of the {arrow.user.op} step" * factor.startswith("∂")
            hint = f"A missed local derivative: multiply by {factor}."
            change = self.share(arrow, 1.0) - self.share(arrow)
            yield Slip("missed local derivative", arrow, hint, change)

    def _wrong_factors(self, operand: Value, arrows: list[BackEdge]) -> Iterator[Slip]:
        for arrow in arrows:
            rule, share, symbol = arrow.user._rule, self.share(arrow), self._symbol(arrow)
            user = self.names.get(arrow.user, "that step")
            hint = f"{symbol} is only one factor: multiply by {user}'s gradient."
            hint = hint[0].upper() + hint[1:]
            alone = chain(arrow.partial, self.reach[operand])
            yield Slip("missed upstream gradient", arrow, hint, alone - share)
            if rule in (ops.multiply, ops.DOT) and arrow.partial != 1:  # 1 is a bias's
                hint = f"In a product, {symbol} is the other factor."
                partial = operand._number
            elif rule in IN_TERMS_OF_OUTPUT:
                hint = f"Work out {symbol} from the output of {arrow.user.op}, not from its input."
                partial = IN_TERMS_OF_OUTPUT[rule](operand._number)
            else:
                continue
            yield Slip("wrong local derivative", arrow, hint, self.share(arrow, partial) - share)

    def _symbol(self, arrow: BackEdge) -> str:
        if arrow.user in self.names and arrow.operand in self.names:
            return f"∂{self.names[arrow.user]}/∂{self.names[arrow.operand]}"
        return f"the slope of the {arrow.user.op} step that leads to {self._seen_after(arrow.user)}"
