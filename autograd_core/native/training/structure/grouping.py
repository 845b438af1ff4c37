"""From a tape to its groups of like nodes: the steps of the front end, put together."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from .... import ops
from ....rule import Primitive
from ....tape.structure import Slots, Structure
from ....tracing.trace import collector_paused
from .batching import find_batches
from .blocks import MISSING, find_blocks, find_lookups
from .graph import Block, Elementwise, Group, GroupedTape, Lookup, Products, Reduction
from .lanes import Arranger
from .nodes import Nodes, SumOf, find_nodes, is_leaf
from .ragged import Ragged

_LEAF = -1  # in place of a kind. The arrays of inputs count down from it
_Doer = Primitive | SumOf | Block | Lookup  # what a task's code stands for


@dataclass(frozen=True, eq=False)
class _Tasks:
    """Steps, and uses of matrices and tables, each after those that it reads."""

    codes: Slots  # the number of a step's rule. Blocks and look-ups count on from the rules
    uses: Slots  # the number of a use in its block or look-up
    reads: Ragged
    makes: Ragged


@lru_cache(maxsize=8)
@collector_paused()
def find_graph(structure: Structure, input_widths: tuple[int, ...]) -> GroupedTape:
    """`input_widths` divides the inputs into arrays, whose columns are never taken to be alike."""
    nodes = find_nodes(structure)
    steps = nodes.steps
    is_take = np.array([rule is ops.TAKE for rule in steps.rules])[steps.codes]
    shared: list[Block | Lookup] = [
        *find_blocks(nodes.weighted),
        *find_lookups(structure, steps, np.flatnonzero(is_take)),
    ]
    tasks = _list_tasks(structure, nodes, np.flatnonzero(~is_take), shared)

    # What makes each slot: a task, or for a leaf or an input its kind.
    makers = np.full(len(nodes.times) + 1, _LEAF)  # the last is for MISSING
    makers[: structure.n_inputs] -= 1 + np.arange(len(input_widths)).repeat(input_widths)
    makers[tasks.makes.items] = tasks.makes.owners
    sources = Ragged(tasks.reads.starts, makers[tasks.reads.items])
    doers: list[_Doer] = [*steps.rules, *shared]
    kinds = _find_kinds(structure, doers, tasks.codes, sources, len(input_widths))

    arranger = Arranger(structure, len(nodes.times))
    for batch in map(np.array, find_batches(kinds, _readers(sources))):
        codes = tasks.codes[batch]
        for code in dict.fromkeys(codes.tolist()):  # several only for look-ups in computed tables
            doer, members = doers[code], batch[codes == code]
            if isinstance(doer, Block | Lookup):
                arranger.add(_group_of_uses(doer, tasks.uses[members], arranger))
            else:
                arranger.add(_group_of_steps(doer, tasks, members))
    return GroupedTape(arranger.groups, structure.outputs, arranger.size)


def _list_tasks(
    structure: Structure, nodes: Nodes, plain: Slots, shared: Sequence[Block | Lookup]
) -> _Tasks:
    steps = nodes.steps
    codes, uses = [steps.codes[plain]], [np.zeros_like(plain)]
    reads, makes = [steps.operands.take(plain)], [steps.slots[plain, None]]
    for code, whole in enumerate(shared, len(steps.rules)):
        count = len(whole.slots)
        codes.append(np.full(count, code))
        uses.append(np.arange(count))
        makes.append(whole.slots)
        if isinstance(whole, Lookup):
            computed = whole.table[~is_leaf(structure, whole.table)]
            entries = np.broadcast_to(computed, (count, len(computed)))
            reads.append(Ragged.of_table(np.column_stack([whole.positions, entries])))
        else:
            reads.append(Ragged.of_table(whole.inputs))
    times = np.append(nodes.times, nodes.times.max(initial=0))  # so MISSING is never the earliest
    order = np.argsort(np.concatenate([times[slots].min(axis=1) for slots in makes]), kind="stable")
    return _Tasks(
        np.concatenate(codes)[order],
        np.concatenate(uses)[order],
        Ragged.stack(reads).take(order),
        Ragged.stack(list(map(Ragged.of_table, makes))).take(order),
    )


def _find_kinds(
    structure: Structure, doers: Sequence[_Doer], codes: Slots, sources: Ragged, n_arrays: int
) -> list[int]:
    """A number for each task's kind, counting up by first appearance."""
    # Negative sources index the end of this list, where each is its own kind.
    kinds = [0] * len(codes) + list(range(_LEAF - n_arrays, 0))
    kind_of = kinds.__getitem__
    likenesses = [_likeness(structure, doer) for doer in doers]
    numbers: dict[Hashable, int] = {}
    folds: dict[Hashable, int] = {}
    for task, (code, read) in enumerate(zip(codes.tolist(), _each_row(sources), strict=True)):
        name, summarise = likenesses[code]
        key = (name, summarise(map(kind_of, read)))
        kind = kinds[task] = folds[key] if key in folds else numbers.setdefault(key, len(numbers))
        if (name is ops.maximum or name is ops.minimum) and key[1][0] == key[1][1] != _LEAF:
            # The largest of many, taken two at a time, is of one kind however many they are.
            folds[name, (kind, key[1][1])] = kind
    return kinds[: len(codes)]


def _likeness(structure: Structure, doer: _Doer) -> tuple[Hashable, Callable[[Iterable[int]], Any]]:
    """What tasks of one kind have in common: a name, and a summary of their operands' kinds."""
    if isinstance(doer, Lookup) and not is_leaf(structure, doer.table).all():
        return doer.table.shape, frozenset  # as when each position picks one of its own logits
    if isinstance(doer, Block | Lookup):
        return doer, lambda kinds: None
    return doer, frozenset if isinstance(doer, SumOf) or doer.variadic else tuple


def _each_row(rows: Ragged) -> Iterator[Sequence[int]]:
    """Views, since the many operands of a block are never looked at."""
    starts = rows.starts.tolist()
    return map(rows.items.data.__getitem__, map(slice, starts, starts[1:]))


def _readers(sources: Ragged) -> list[list[int]]:
    """For each task, those that read it."""
    readers, tasks = sources.owners, sources.items
    is_edge = tasks >= 0
    is_edge[1:] &= (tasks[1:] != tasks[:-1]) | (readers[1:] != readers[:-1])  # most repeats
    return Ragged.by_owner(tasks[is_edge], readers[is_edge], len(sources)).lists()


def _group_of_uses(whole: Block | Lookup, uses: Slots, arranger: Arranger) -> Group:
    slots = whole.slots[uses]
    slots[slots == MISSING] = arranger.new_slots(int((slots == MISSING).sum()))
    if isinstance(whole, Lookup):
        return replace(whole, positions=whole.positions[uses], slots=slots)
    block = replace(whole, inputs=whole.inputs[uses], slots=slots)
    return arranger.line_up(block) if len(uses) == len(whole.slots) else block


def _group_of_steps(rule: Primitive | SumOf, tasks: _Tasks, batch: Slots) -> Group:
    slots = tasks.makes.items[tasks.makes.starts[batch]]
    if isinstance(rule, SumOf):
        factors = tasks.reads.take(batch)
        left, right = factors.items.reshape(-1, 2).T.copy()
        return Products(rule.product, factors.starts // 2, left, right, slots)
    if rule.variadic:
        terms = tasks.reads.take(batch)
        return Reduction(rule, terms.starts, terms.items, slots)
    return Elementwise(rule, tasks.reads.table(batch).T.copy(), slots)
