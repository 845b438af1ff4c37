"""Finds where an inf or a nan began on a tape of long arrays, and in which row and turn.

This answers what tape/inspection.py does, by running the tape again with NumPy.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import compress
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ... import ops
from ...rule import Primitive
from ...support.nonfinite import describe_operation
from ...tape.flow import after
from ...tape.inspection import (
    conditions_of,
    is_constant,
    may_have_infinite_slope,
    name_of,
    slopes_of,
    sure_to_spoil,
)
from ...tape.structure import Structure
from .loop import members, sources_of
from .moves import Move
from .replay import LoopRun, apply, piece_of

_ROWS = 2**40  # more than any array has, so that one number can name a slot and a row
_EARLIER = "a state that an earlier turn has spoiled"


class RowsSurvey:
    """What is worked out once for a tape. `outputs` are those to explain."""

    def __init__(self, structure: Structure, outputs: Sequence[int]) -> None:
        self.outputs, self.is_constant = outputs, is_constant(structure)
        self.conditions = set(conditions_of(structure).tolist())
        self.by_inf, self.by_nan = (sure_to_spoil(structure, outputs, x) for x in (False, True))
        is_move = structure.by_rule(lambda rule: isinstance(rule, Move))
        needs_rows = after(structure, structure.first_step + np.flatnonzero(is_move))
        # A parameter out of range is then found before any row is read.
        self.steps = sorted(structure.steps(), key=lambda step: needs_rows[step[0]])
        self.last_use = {x: slot for slot, _, operands in self.steps for x in operands}


_survey_of = lru_cache(maxsize=64)(RowsSurvey)


class RowsInspection:
    def __init__(
        self,
        survey: RowsSurvey,
        leaves: Sequence[Any],
        arrays: Sequence[NDArray[Any]] = (),
        where: str = "",
        unit: str = "row",
    ) -> None:
        """For the body of a loop, `where` names the turn; or else each `unit` is a turn."""
        self.survey, self.leaves, self.arrays = survey, leaves, arrays
        self.where, self.unit = where, unit

    def _replay(self) -> Iterator[tuple[int, Primitive, list[int], list[Any], Any]]:
        held: dict[int, Any] = dict(enumerate(self.leaves))
        for slot, rule, operands in self.survey.steps:
            given = [held[x] for x in operands]
            held[slot] = apply(rule, given, self.arrays)
            yield slot, rule, operands, given, held[slot]
            for x in {x for x in operands if self.survey.last_use[x] == slot}:
                del held[x]

    def _in_turn(self, run: LoopRun, turn: Any, outputs: Sequence[int] = ()) -> RowsInspection:
        loop = run.loop
        states = [piece_of(run[k], turn, loop.output_lengths[k]) for k in loop.history]
        survey = _survey_of(loop.body, tuple([loop.body.outputs[k] for k in outputs]))
        where, unit = ("", "turn") if type(turn) is slice else (f", in turn {turn:,}", "row")
        return RowsInspection(survey, run.leaves_at(turn, states), (), where + self.where, unit)

    def _turns_of(self, run: LoopRun) -> Iterator[RowsInspection]:
        """A body of single numbers takes all its turns at once."""
        count, body = int(run[run.loop.turns_made]), run.loop.body
        if any(run.loop.input_lengths) or any(isinstance(x, Move) for x in body.distinct_rules):
            return map(partial(self._in_turn, run), range(count))
        return iter([self._in_turn(run, slice(count))])

    def choices(self) -> Any:
        found: list[Any] = [[]]
        for slot, _, _, _, held in self._replay():
            if isinstance(held, LoopRun):
                found += [turns.choices() for turns in self._turns_of(held)]
            elif slot in self.survey.conditions:
                found.append(held)
        return np.concatenate(found, axis=None) != 0.0

    def spoiled_value(self, causes: Sequence[str | None] = ()) -> str | None:
        """Each spoiled step passes on the blame for its first spoiled row.

        `causes` are for the inputs of a body that were spoiled before the loop began.
        """
        blame = {
            i: (causes[i] if i < len(causes) else None)
            or f"an input is {_at(_first_spoiled(x), x)}"
            for i, x in enumerate(self.leaves)
            if not np.isfinite(x).all()
        }
        before_loops: dict[int, list[str | None]] = {}
        for slot, rule, operands, given, held in self._replay():
            if isinstance(held, LoopRun):
                before_loops[slot] = list(map(blame.get, operands))
                continue
            is_part = isinstance(rule, Move) and rule.kind == "part"
            if is_part and np.ndim(held):  # an open stack has more room than turns
                held = given[0].filled(cast(Move, rule).start)
            if np.isfinite(held).all():
                continue
            row, suspects = _first_spoiled(held), list(zip(operands, given, strict=True))
            if not isinstance(rule, Move):
                suspects = [(x, _at(row, numbers)) for x, numbers in suspects]
            if rule is ops.select:
                suspects = [suspects[1 if suspects[0][1] else 2]]
            spoiled = [x for x, own in suspects if x in blame and not np.isfinite(own).all()]
            if is_part:
                blame[slot] = self._in_loop(
                    given[0], cast(Move, rule).start, before_loops[operands[0]]
                )
            else:
                blame[slot] = (
                    blame[spoiled[0]] if spoiled else self._describe(rule, given, held, row)
                )
            if (self.survey.by_nan if np.isnan(_at(row, held)) else self.survey.by_inf)[slot]:
                return blame[slot]
        return next((blame[x] for x in self.survey.outputs if x in blame), None)

    def _in_loop(self, run: LoopRun, part: int, causes: list[str | None]) -> str:
        """Go back through the turns for as long as the spoiled number was spoiled already."""
        loop, turns = run.loop, run.order(int(run[run.loop.turns_made]))
        states = [i for i in members(sources_of(loop, False)[part]) if i < loop.n_states]

        def spoiled_turns(stack: int) -> Any:
            table = run.filled(stack).reshape(len(turns), loop.output_lengths[stack] or 1)
            return ~np.isfinite(table).all(axis=1)[:: turns.step]

        outputs, known = [part], [*[_EARLIER] * loop.n_states, *causes[loop.n_states :]]
        were_spoiled = {i: spoiled_turns(loop.history[i]) for i in states}
        if part in loop.stacks:
            at = int(spoiled_turns(part).argmax())
        else:
            at = int(np.flatnonzero(~were_spoiled[part]).max(initial=-1))
        while at >= 0:
            cause = self._in_turn(run, turns[at], outputs).spoiled_value(known)
            if cause != _EARLIER:
                return cause or "a loop's result is not finite"
            # The last turn that began with one of these states still finite has spoiled it.
            ends = {
                i: np.flatnonzero(~x[:at]).max(initial=-1) for i, x in were_spoiled.items() if x[at]
            }
            at = int(min([x for x in ends.values() if x >= 0], default=-1))
            outputs = [i for i, end in ends.items() if end == at]
        return next(
            filter(None, map(causes.__getitem__, outputs)), "a loop's first state is not finite"
        )

    def poles(self, of_one_variable: bool = False) -> Any:
        found = [np.empty(0, np.int64)]
        for slot, rule, operands, given, held in self._replay():
            if isinstance(held, LoopRun):
                found += [_renamed(slot, i, x.poles()) for i, x in enumerate(self._turns_of(held))]
            elif not (isinstance(rule, Move) or rule.variadic) and may_have_infinite_slope(rule):
                moving = compress(slopes_of(rule, given, held), ~self.survey.is_constant[operands])
                slopes = np.broadcast_arrays(np.zeros(np.shape(held)), *moving)
                is_steep = ~np.isfinite(slopes).all(axis=0)
                is_steep &= np.isfinite(np.broadcast_arrays(*given)).all(axis=0)
                found.append(slot * _ROWS + np.flatnonzero(is_steep))
        return np.sort(np.concatenate(found))

    def describe_pole(self, pole: int) -> str:
        wanted, row = divmod(pole, _ROWS)
        _, rule, _, given, held = next(x for x in self._replay() if x[0] == wanted)
        for i, turns in enumerate(self._turns_of(held) if isinstance(held, LoopRun) else ()):
            for inner in (poles := turns.poles())[_renamed(wanted, i, poles) == pole]:
                return turns.describe_pole(int(inner))
        operation = describe_operation(name_of(rule), [_at(row, x) for x in given])
        return f"the slope of {operation} is not finite{self._place(row, held)}"

    def _describe(self, rule: Primitive, operands: list[Any], held: Any, row: int) -> str:
        number = _at(row, held)
        if isinstance(rule, Move):
            if rule.kind == "source":
                return f"an array of {len(held):,} numbers holds {number}, at flat position {row:,}"
            return f"a sum over rows is {number}{self.where}"
        operation = describe_operation(name_of(rule), [_at(row, x) for x in operands])
        return f"{operation} is {number}{self._place(row, held)}"

    def _place(self, row: int, numbers: Any) -> str:
        return (f", in {self.unit} {row:,}" if np.ndim(numbers) else "") + self.where


def _renamed(loop: int, turn: int, poles: Any) -> Any:
    """Poles inside a loop, as if they were rows of it. They keep their order, as far as it fits."""
    slots, rows = np.divmod(poles, _ROWS)
    return loop * _ROWS + ((rows + turn * 1_000_003) * 4099 + slots) % _ROWS


def _first_spoiled(numbers: Any) -> int:
    return int(np.argmin(np.isfinite(numbers)))


def _at(row: int, numbers: Any) -> float:
    return float(numbers[row] if np.ndim(numbers) else numbers)
