"""A run of elementwise groups as one loop, and its backward pass as another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .... import ops
from ....tape.passes import evaluate
from ....tape.structure import Slots
from ...codegen.ir import Mode
from ...codegen.lowering import needs_python
from ...codegen.real import Real
from ...codegen.registers import lanes_below
from ...codegen.shuffles import joined
from ..common.context import Context
from ..structure.graph import Elementwise
from .formulas import TIMES, BothPasses, MemberFormula, differentiate, is_cheap
from .ragged import pass_back
from .schedule import Schedule
from .tables import DUMP, ZERO, padded, side_by_side, sizes_and_table

_VECTORS_AT_ONCE = 4  # each step of exp waits for the one before
_LONGEST_WIDE = 6  # steps


@dataclass(frozen=True)
class Apply:
    """A formula for each member, `together` at a time. Size: the members.

    A member's table has its inputs and then its results: pairs of cells, if it `adds`.
    """

    formula: MemberFormula
    together: int
    adds: bool

    def emit(self, context: Context) -> None:
        function, formula, tile = context.function, self.formula, context.layout.tile
        (count,), table = sizes_and_table(context, 1)
        entries = formula.n_inputs + len(formula.results) * (2 if self.adds else 1)
        # A long, cheap formula has work enough to overlap, and in one vector it needs no spills.
        is_long = len(formula.steps) > _LONGEST_WIDE and _is_cheap(formula)
        width = context.lanes if is_long else tile
        with function.loop(count, self.together) as first:
            members = [
                [(table + first * entries)[i * entries + j] for j in range(entries)]
                for i in range(self.together)
            ]
            with function.loop(tile, width) as lane:
                cells = [[cell + lane for cell in member] for member in members]
                inputs = [
                    joined([member[i].load(Real, width) for member in cells])
                    for i in range(formula.n_inputs)
                ]
                results = self._results(context, inputs)
                for i, member in enumerate(cells):
                    places = iter(member[formula.n_inputs :])
                    for result in results:
                        part = result.shuffle(result, range(i * width, (i + 1) * width))
                        total = next(places).load(Real, width) + part if self.adds else part
                        next(places).store(total)

    def _results(self, context: Context, inputs: list[Real]) -> list[Real]:
        function, calls_python = context.function, _calls_python(self.formula)
        times = ops.chain if context.strong_zeros else ops.multiply
        steps: Any = [(i, times if x is TIMES else x, at) for i, x, at in self.formula.steps]
        rows = function.integer(context.rows)
        with function.using(Mode(live_lanes=rows if calls_python else None)):
            made = evaluate(steps, lambda x: inputs[x] if isinstance(x, int) else float(x))
        values = [*inputs, *made.values()]
        results = [inputs[0].like(values[i]) for i in self.formula.results]
        if not calls_python:
            return results
        is_live = lanes_below(function, rows, context.layout.tile)  # the others copy the first
        return [is_live.choose(x, x.lane(0).broadcast(x.lanes)) for x in results]


def _is_cheap(formula: MemberFormula) -> bool:
    return all(is_cheap(rule) for _, rule, _ in formula.steps)


def _calls_python(formula: MemberFormula) -> bool:
    return any(rule is not TIMES and needs_python(rule) for _, rule, _ in formula.steps)


def add_run(schedule: Schedule, run: Sequence[Elementwise], reads: Slots) -> None:
    """Only the results that something else `reads` are stored."""
    made = {group.slots.tobytes(): group.slots for group in run}
    read = [(row.tobytes(), row) for group in run for row in group.operands]
    outside = {key: row for key, row in read if key not in made}
    number = {key: i for i, key in enumerate([*outside, *made])}
    steps = tuple(
        (i, group.rule, tuple(number[row.tobytes()] for row in group.operands))
        for i, group in enumerate(run, len(outside))
    )
    inside = [key for key, _ in read]
    stored = {key: row for key, row in made.items() if (reads[row] > inside.count(key)).any()}
    if not stored:
        return
    operands, outputs = np.stack(list(outside.values())), np.stack(list(stored.values()))
    is_active = tuple(schedule.is_active[operands].any(axis=1).tolist())
    derivative = differentiate(steps, tuple(map(number.__getitem__, stored)), is_active)

    inputs, count = schedule.read(operands), operands.shape[1]
    order = np.argsort(inputs[np.ptp(inputs, axis=1).argmax()], kind="stable")  # as in memory
    inputs, operands, outputs = inputs[:, order], operands[:, order], outputs[:, order]
    results = schedule.define(outputs, np.array(derivative.active_outputs)[:, None])
    kept = schedule.new((len(derivative.forward.results) - len(outputs)) * count)
    results = np.concatenate([results, kept.reshape(-1, count)])
    together = 1
    if not (_calls_python(derivative.forward) or _is_cheap(derivative.forward)):
        together = max(1, _VECTORS_AT_ONCE // schedule.vectors) if count > 1 else 1
    table = side_by_side(padded(inputs.T, together, ZERO), padded(results.T, together, DUMP))
    kernel = Apply(derivative.forward, together, adds=False)
    schedule.call(kernel, [len(table)], table, _overwrites(results, inputs))
    cells = np.concatenate([inputs, results])
    schedule.undo.append(lambda: _undo(schedule, derivative, operands, outputs, cells))


def _undo(
    schedule: Schedule, derivative: BothPasses, operands: Slots, outputs: Slots, cells: Slots
) -> None:
    upstream = schedule.adjoint[outputs]
    for operand, output in derivative.copies:
        pass_back(schedule, operands[operand], upstream[output])
    members = np.flatnonzero(upstream.any(axis=0))
    if not (derivative.receivers and len(members)):
        return
    receivers = operands[list(derivative.receivers)]
    members = members[_spread_out(receivers[:, members])]
    inputs = np.concatenate([cells, upstream])[list(derivative.needs)][:, members]
    pairs = schedule.receive(receivers[:, members].T)
    kernel = Apply(derivative.backward, 1, adds=True)
    overwrites = _overwrites(pairs[..., 1].T, inputs)
    schedule.call(kernel, [len(members)], side_by_side(inputs.T, pairs), overwrites)


def _overwrites(results: Slots, inputs: Slots) -> list[tuple[Slots, Slots]]:
    """A member reads all before it writes, so a result that only it writes may replace an input."""
    single = [row for row in results if len(np.unique(row)) == len(row)]
    if len(np.unique(results)) < sum(len(np.unique(row)) for row in results):
        return []
    return [(new, old) for new in single for old in inputs]


def _spread_out(receivers: Slots) -> Slots:
    """An order in which neighbours seldom add to one cell, where each would wait for the last."""
    repeats = (receivers[:, 1:] == receivers[:, :-1]).any(axis=0)
    index = np.arange(receivers.shape[1])
    streak = index - np.maximum.accumulate(np.where(np.append(False, repeats), 0, index))
    return np.argsort(streak, kind="stable")
