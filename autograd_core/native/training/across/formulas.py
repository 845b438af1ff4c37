"""A run of elementwise steps and its backward pass, each as a formula for one member.

The backward pass works out again whatever is quick, which is cheaper than storing it. The forward
pass keeps the rest for it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from .... import ops
from ....rule import Primitive
from ....tape.activity import activity_of
from ....tape.passes import evaluate
from ....tape.scalar import Scalar
from ....tape.sweep import add_up, times
from ...codegen.lowering import is_quick

Operand = int | str  # a term's number, or a constant as text: as floats, 1.0 would equal term 1
Step = tuple[int, Primitive, tuple[Operand, ...]]
# The chain rule's product where, as in a block, a zero need cancel an inf only with `strong_zeros`.
TIMES = replace(ops.chain, name="times")


@dataclass(frozen=True)
class MemberFormula:
    """Terms are numbered through the inputs, and on through the steps."""

    n_inputs: int
    steps: tuple[Step, ...]
    results: tuple[int, ...]

    def __repr__(self) -> str:
        return f"[{', '.join(rule.name for _, rule, _ in self.steps)}]"


@dataclass(frozen=True)
class BothPasses:
    forward: MemberFormula  # from the operands, to the outputs and then what is kept
    backward: MemberFormula  # to a term of the adjoint of each of `receivers`
    needs: tuple[int, ...]  # backward's inputs, counting forward's inputs, results and adjoints
    receivers: tuple[int, ...]
    copies: tuple[tuple[int, int], ...]  # (operand, output), where the slope is 1
    active_outputs: tuple[bool, ...]


class _Term(Scalar):
    """A number that records its arithmetic in `book`, each distinct step once."""

    _runs_user_partials = False

    def __init__(self, book: dict[object, _Term], step: Step | None = None) -> None:
        self.book, self.number, self.step = book, len(book), step

    def _apply(self, rule: Primitive, operands: Sequence[Any]) -> _Term:
        numbers = tuple(map(_number, operands))
        if rule is ops.power and numbers[1] in ("1.0", "2.0"):  # in the slopes of x² and tanh
            return self if numbers[1] == "1.0" else self._apply(ops.multiply, [self, self])
        if (key := (rule, numbers)) not in self.book:
            self.book[key] = _Term(self.book, (len(self.book), rule, numbers))
        return self.book[key]


def _number(x: Any) -> Operand:
    return x.number if isinstance(x, _Term) else repr(float(x))


def is_cheap(rule: Primitive) -> bool:
    return rule in (ops.chain, TIMES) or (is_quick(rule) and rule not in (ops.divide, ops.sqrt))


@lru_cache(maxsize=256)
def differentiate(
    steps: tuple[tuple[int, Primitive, tuple[int, ...]], ...],
    outputs: tuple[int, ...],
    is_active: tuple[bool, ...],
) -> BothPasses:
    """`is_active` is for each operand of the run. Those and then the steps are numbered in turn."""
    book: dict[object, _Term] = {}
    operands = [book.setdefault(i, _Term(book)) for i in range(len(is_active))]
    values = [*operands, *evaluate(steps, operands.__getitem__).values()]
    seeds = [book.setdefault(-1 - i, _Term(book)) for i in range(len(outputs))]
    activity = activity_of(steps, len(operands), *[i for i, x in enumerate(is_active) if x])

    arrived: dict[int, list[Any]] = {x: [seed] for x, seed in zip(outputs, seeds, strict=True)}
    dear: set[int] = set()
    for number, rule, sources in reversed(steps):
        for position in activity.positions(number) if number in arrived else ():
            slope = rule.slope(position, *[values[x] for x in sources], values[number])
            if isinstance(slope, _Term) and not is_cheap(rule):
                dear.add(slope.number)
            through = TIMES if isinstance(slope, _Term) and is_cheap(rule) else times
            if isinstance(term := through(add_up(arrived[number]), slope), _Term):
                arrived.setdefault(sources[position], []).append(term)
    totals = {i: add_up(arrived[i]).number for i in range(len(operands)) if i in arrived}
    upstream = [seed.number for seed in seeds]
    copies = tuple((i, upstream.index(x)) for i, x in totals.items() if x in upstream)
    totals = {i: x for i, x in totals.items() if x not in upstream}

    recorded = {term.number: term.step for term in book.values() if term.step}
    stored = [*range(len(operands)), *[values[x].number for x in outputs]]
    dear |= {number for number, rule, _ in recorded.values() if not is_cheap(rule)}
    at_hand = {*stored, *upstream, *dear}
    needed = sorted(at_hand.intersection(_walk(recorded, list(totals.values()), at_hand)))
    stored += [x for x in needed if x not in stored and x not in upstream]
    return BothPasses(
        _formula(recorded, stored[: len(operands)], stored[len(operands) :]),
        _formula(recorded, needed, list(totals.values())),
        tuple(map((stored + upstream).index, needed)),
        tuple(totals),
        copies,
        tuple(output in activity for output in outputs),
    )


def _walk(recorded: dict[int, Step], results: Sequence[int], known: set[int]) -> Iterator[int]:
    """The terms that lead to `results`, as far back as those that are `known`."""
    seen, pending = set(results), list(dict.fromkeys(results))
    while pending:
        yield (number := pending.pop())
        for x in () if number in known else recorded[number][2]:
            if isinstance(x, int) and x not in seen:
                seen.add(x)
                pending.append(x)


def _formula(
    recorded: dict[int, Step], inputs: Sequence[int], results: Sequence[int]
) -> MemberFormula:
    made = sorted(set(_walk(recorded, results, set(inputs))).difference(inputs))
    renumbered = {old: new for new, old in enumerate([*inputs, *made])}
    steps = tuple(
        (renumbered[old], rule, tuple(renumbered[x] if isinstance(x, int) else x for x in sources))
        for old, rule, sources in map(recorded.__getitem__, made)
    )
    return MemberFormula(len(inputs), steps, tuple(renumbered[x] for x in results))
