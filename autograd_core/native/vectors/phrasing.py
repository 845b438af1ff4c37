"""Orders the work that a pass does on each row, and cuts it into small loops called *phrases*.

A pass takes its rows a *tile* at a time, through each phrase in turn. Like phrases share their
code, so a hundred time steps take no longer to compile than two.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import inf
from typing import NamedTuple

from ... import ops
from ...rule import Primitive, flat
from ..codegen.lowering import is_quick
from .care import PLAIN_CHAIN
from .costs import (
    LONGEST_PHRASE,
    MOST_COMPILED,
    MOST_PREFETCHES,
    SHORTEST_PHRASE,
    WORK_A_PREFETCH,
    size_of,
)
from .exact_exp import libm_is_known
from .graph import VectorNode, by_order
from .staging import Pass, row_operands

_NEAR = 12  # steps within which a result is likely to stay in its register


class Line(NamedTuple):
    """Operands count through the phrase's vectors, its numbers and then its lines."""

    action: Primitive | str  # or "sum", of one operand or of the product of two, or "peak"
    operands: tuple[int | float, ...]  # a float is a constant
    exact: bool
    is_kept: bool  # for a later phrase, or for writing


class RowLoop(NamedTuple):
    n_vectors: int
    n_numbers: int
    lines: tuple[Line, ...]
    n_prefetches: int  # cache lines of the next tile that it can ask for in each turn
    in_place: tuple[int, ...] = ()  # which of the kept lines go straight to their stored vectors


class LoopUse(NamedTuple):
    """A phrase, and the nodes that it stands for at one place in a pass."""

    phrase: RowLoop
    vectors: list[VectorNode]
    numbers: list[VectorNode]
    made: list[VectorNode]  # those that are kept, and the reductions


class Phrasebook:
    """The phrases of one program. Once it is full, new work goes a line at a time."""

    def __init__(self, exact: set[VectorNode]) -> None:
        self.exact, self.known, self.room = exact, set[RowLoop](), MOST_COMPILED

    def phrases_of(self, one: Pass) -> Iterator[LoopUse | VectorNode]:
        """A node among them has a routine of its own: a gather, or an exact `exp`."""
        steps = _Steps(one)
        run: list[VectorNode] = []
        for node in steps.in_order():
            is_exact_exp = node.rule is ops.exp and node in self.exact and libm_is_known()
            if not is_exact_exp and node.kind != "gather":
                run.append(node)
            elif is_exact_exp or node.operands[1] in one.computed:
                yield from self._uses(run, steps)
                run = []
                yield node
        yield from self._uses(run, steps)

    def _uses(self, run: list[VectorNode], steps: _Steps) -> Iterator[LoopUse]:
        for nodes in _cut(run, steps):
            use = self._use(nodes, steps)
            if use.phrase not in self.known and self.room > 0:
                self.known.add(use.phrase)
                self.room -= sum(map(_size, nodes)) + len(use.vectors) + len(use.made)
            yield from [use] if use.phrase in self.known else [self._use([x], steps) for x in nodes]

    def _use(self, nodes: list[VectorNode], steps: _Steps) -> LoopUse:
        inside = set(nodes)
        outside = dict.fromkeys(
            x for node in nodes for x in steps.operands[node] if x not in inside
        )
        vectors, numbers = [x for x in outside if x.length], [x for x in outside if not x.length]
        position = {x: i for i, x in enumerate([*vectors, *numbers, *nodes])}
        lines, made = [], []
        for node in nodes:
            operands: list[int | float] = [position[x] for x in steps.operands[node]]
            for i in _known_operands(node):
                operands[i] = node.operands[i].number
            is_kept = node in steps.written or not inside.issuperset(steps.users[node])
            action = node.rule if node.length else node.kind
            lines.append(Line(action, tuple(operands), node in self.exact, is_kept))
            if is_kept or not node.length:
                made.append(node)
        n_prefetches = min(-(-sum(map(_size, nodes)) // WORK_A_PREFETCH), MOST_PREFETCHES)
        phrase = RowLoop(len(vectors), len(numbers), tuple(lines), n_prefetches)
        return LoopUse(phrase, vectors, numbers, made)


def _known_operands(node: VectorNode) -> list[int]:
    """Constants that make the code shorter, as exponents and orders do. Others are read."""
    if not node.length or is_quick(node.rule):
        return []
    is_order = [slope is flat for slope in node.rule.partials]
    is_order[-1] |= node.rule is ops.power
    return [i for i, x in enumerate(node.operands) if is_order[i] and x.kind == "constant"]


def _size(node: VectorNode) -> int:
    return size_of(node.rule) if node.length else 3


class _Steps:
    """What a pass computes and reduces, with the operands and the users of each."""

    def __init__(self, one: Pass) -> None:
        written = one.ends[len(one.reductions) :]
        self.written, self.ends = set(written), sorted({*written, *one.reductions}, key=by_order)
        self.operands: dict[VectorNode, Sequence[VectorNode]] = {}
        self.users: defaultdict[VectorNode, list[VectorNode]] = defaultdict(list)
        pending = [x for x in self.ends if x in one.computed or not x.length]
        while pending:
            if (node := pending.pop()) in self.operands:
                continue
            operands = row_operands(node) if node.kind == "gather" else node.operands
            first = operands[0]
            if node.kind == "sum" and first in one.computed:
                if first.rule in (ops.multiply, PLAIN_CHAIN):
                    operands = first.operands
            self.operands[node] = operands
            for x in dict.fromkeys(operands):
                if x.length:
                    self.users[x].append(node)
                if x in one.computed:
                    pending.append(x)

    def in_order(self) -> list[VectorNode]:
        """Depth first, but a step that is the last to need a vector goes as soon as it can."""
        operands, users = self.operands, self.users
        waiting = {x: len({y for y in operands[x] if y.length and y in operands}) for x in operands}
        unused = {x: len(users[x]) for x in users}
        # The operand with the most behind it goes first, so that the others need not be kept.
        bulk: dict[VectorNode, int] = {}
        for x in sorted(operands, key=by_order):
            bulk[x] = 1 + sum(bulk.get(y, 0) for y in set(operands[x]) if y.length)
        done: dict[VectorNode, None] = {}
        pending = [x for x in reversed(self.ends) if x in operands]
        while pending:
            node = pending[-1]
            if node in done:
                pending.pop()
            elif waiting[node]:
                needed = [x for x in operands[node] if x.length and x in operands and x not in done]
                pending += sorted(needed, key=lambda x: (bulk[x], -x.order))
            else:
                done[node] = None
                for x in set(operands[node]):
                    if x.length:
                        unused[x] -= 1
                for user in users.get(node, ()):
                    waiting[user] -= 1
                    frees_one = any(unused[x] == 1 for x in operands[user] if x.length)
                    if not waiting[user] and (frees_one or not user.length):
                        pending.append(user)
        return list(done)


def _cut(run: list[VectorNode], steps: _Steps) -> Iterator[list[VectorNode]]:
    """Cut where few results cross. That depends only on nearby steps, so repeats are cut alike."""
    position = {node: i for i, node in enumerate(run)}
    changes, sizes = [0] * (len(run) + 1), [0]
    last_named: dict[VectorNode, int] = {}
    for i, node in enumerate(run):
        near = [j for x in steps.users.get(node, ()) if (j := position.get(x, i)) <= i + _NEAR]
        changes[i + 1] += 1
        changes[max(near, default=i) + 1] -= 1
        # Each vector in memory needs a register for its address, and those are few.
        far = [x for x in steps.operands[node] if x.length and last_named.get(x, -inf) < i - _NEAR]
        in_memory = len(far) + (len(near) < len(steps.users.get(node, ())))
        sizes.append(sizes[-1] + _size(node) + 3 * in_memory)
        last_named |= dict.fromkeys([node, *steps.operands[node]], i)
    crossing = list(accumulate(changes))
    start = 0
    while start < len(run):
        stop = start + 1
        while stop < len(run) and sizes[stop + 1] - sizes[start] <= LONGEST_PHRASE:
            stop += 1
        if stop < len(run):
            cuts = [i for i in range(start + 1, stop) if sizes[i] - sizes[start] >= SHORTEST_PHRASE]
            stop = min(
                [*cuts, stop], key=lambda i: (crossing[i], _name(run[i]), _name(run[i - 1]), -i)
            )
        yield run[start:stop]
        start = stop


def _name(node: VectorNode) -> str:
    return node.rule.name if node.length else node.kind
