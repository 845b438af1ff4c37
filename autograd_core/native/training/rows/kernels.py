"""The kernels for everything that is not a dense block."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from .... import ops
from ....rule import Primitive
from ....tape.activity import activity_of
from ....tape.passes import evaluate
from ....tape.sweep import reverse_sweep
from ...codegen.ir import Mode
from ...codegen.machine import round_up
from ...codegen.real import Real
from ...codegen.registers import Int, Pointer
from ..common.context import Context, add_to, lanes_for

_MOST_INTERLEAVED = 4
# An operand of a vector loop: a run of cells in the row, one cell there for all lanes, or the
# same two among the weights.
Source = Literal["row", "one", "weights", "weight"]
IN_STORE = ("weights", "weight")


@dataclass(frozen=True)
class Map:
    """Elementwise steps over `width` lanes. Like the engine, it records slopes as it goes.

    Numbers count through the operands and on through the steps. Offsets: each operand's, each
    output's, each slope's.
    """

    width: int
    sources: tuple[Source, ...]
    steps: tuple[tuple[int, Primitive, tuple[int, ...]], ...]  # (number, rule, operands)
    outputs: tuple[int, ...]
    slopes: tuple[tuple[int, int], ...]  # (output, operand)

    def __str__(self) -> str:
        return f"Map(width={self.width}): {', '.join(rule.name for _, rule, _ in self.steps)}"

    def emit(self, context: Context) -> None:
        function, lanes = context.function, lanes_for(self.width, context.lanes)
        # Several vectors at once: each step of exp waits for the one before.
        lanes *= math.gcd(-(-self.width // lanes), _MOST_INTERLEAVED)
        offsets = context.offsets(len(self.sources) + len(self.outputs) + len(self.slopes))
        with function.loop(context.rows) as sample, function.loop(self.width, lanes) as lane:
            live_lanes = function.integer(self.width - lane).at_most(lanes)
            row = context.row(sample)
            starts = [
                (context.store if source in IN_STORE else row) + offset
                for source, offset in zip(self.sources, offsets, strict=False)
            ]
            loaded = [
                start.load(Real).broadcast(lanes)
                if source in ("one", "weight")
                else (start + lane).load(Real, lanes)
                for source, start in zip(self.sources, starts, strict=True)
            ]
            with function.using(Mode(live_lanes=live_lanes)):
                values = [*loaded, *evaluate(self.steps, loaded.__getitem__).values()]
                results = [values[output] for output in self.outputs]
                results += [self._slope(values, output, operand) for output, operand in self.slopes]
            for result, offset in zip(results, offsets[len(self.sources) :], strict=True):
                (row + offset + lane).store(values[0].like(result))

    def _slope(self, values: list[Real], output: int, source: int) -> Any:
        activity = activity_of(self.steps, len(self.sources), source)

        def edges(number: int) -> Iterator[tuple[int, Any]]:
            _, rule, operands = self.steps[number - len(self.sources)]
            for position in activity.positions(number):
                partial = rule.slope(position, *[values[i] for i in operands], values[number])
                yield operands[position], partial

        return reverse_sweep(output, activity.sweep_order(output).tolist(), edges).get(source, 0.0)


@dataclass(frozen=True)
class Accumulate:
    """A `Map`'s backward pass for one slope. Offsets: upstream gradient, destination, slope."""

    width: int
    destination: Source
    has_slope: bool = True

    def emit(self, context: Context) -> None:
        function, lanes = context.function, lanes_for(self.width, context.lanes)
        upstream, destination, slope = context.offsets(3)

        def term(row: Pointer, lane: Int | int) -> Real:
            gradient = (row + upstream + lane).load(Real, lanes)
            if self.has_slope:
                gradient = ops.chain(gradient, (row + slope + lane).load(Real, lanes))
            return context.trimmed(gradient, lane, self.width)

        zero = [context.zero(lanes)]
        if self.destination == "weights":
            with function.loop(self.width, lanes) as lane:
                (over_samples,) = function.fold(
                    context.rows,
                    zero,
                    lambda i, sums: [sums[0] + term(context.work + i * context.pitches[0], lane)],
                )
                add_to(context.grads + destination + lane, over_samples)
            return
        with function.loop(context.rows) as sample:
            row = context.row(sample)
            if self.destination == "row":
                with function.loop(self.width, lanes) as lane:
                    add_to(row + destination + lane, term(row, lane))
            else:
                (over_lanes,) = function.fold(
                    self.width, zero, lambda lane, sums: [sums[0] + term(row, lane)], step=lanes
                )
                start = context.grads if self.destination == "weight" else row
                add_to(start + destination, over_lanes.across(ops.add))


@dataclass(frozen=True)
class Take:
    """Copy `count` chosen rows of a table, or add to their gradients.

    Offsets: the positions, the table, the copies. Backward, the last two are their gradients'.
    """

    count: int
    height: int
    width: int
    in_store: bool
    backward: bool

    def emit(self, context: Context) -> None:
        function, (positions, table, copies) = context.function, context.offsets(3)
        weights = context.grads if self.backward else context.store
        pitch = round_up(self.width, context.lanes) if self.in_store else self.width
        whole, last = self.width - self.width % context.lanes, self.height - 1.0
        with function.loop(context.rows) as sample, function.loop(self.count) as use:
            row = context.row(sample)
            # A bad position is reported only after the code has run. Here nan becomes 0.
            position = (row + positions + use).load(Real)
            position = (position > 0.0).choose(position, 0.0)
            index = (position < last).choose(position, last).cast("fptosi", Int)
            chosen = (weights if self.in_store else row) + table + index * pitch
            copy = row + copies + use * self.width
            for start, stop, lanes in [(0, whole, context.lanes), (whole, self.width, 1)]:
                with function.loop(stop, lanes, start) as column:
                    if self.backward:
                        add_to(chosen + column, (copy + column).load(Real, lanes))
                    else:
                        (copy + column).store((chosen + column).load(Real, lanes))


@dataclass(frozen=True)
class Reduce:
    """`count` sums or maxima, each of `terms` adjacent cells. Offsets: terms, results."""

    rule: Primitive
    count: int
    terms: int

    def emit(self, context: Context) -> None:
        function, lanes = context.function, lanes_for(self.terms, context.lanes)
        combine, neutral = (ops.add, 0.0) if self.rule is ops.TOTAL else (ops.maximum, -math.inf)
        source, destination = context.offsets(2)
        with function.loop(context.rows) as sample, function.loop(self.count) as index:
            terms = context.row(sample) + source + index * self.terms

            def load(start: Int | int) -> Real:
                return context.trimmed(
                    (terms + start).load(Real, lanes), start, self.terms, neutral
                )

            last = (self.terms - 1) // lanes * lanes
            (result,) = function.fold(
                last,
                [load(last)],
                lambda start, so_far: [combine(so_far[0], (terms + start).load(Real, lanes))],
                step=lanes,
            )
            (context.row(sample) + destination + index).store(result.across(combine))


@dataclass(frozen=True)
class Distribute:
    """A sum's backward pass: each term gets its gradient. Offsets: sums', terms' gradients."""

    count: int
    terms: int

    def emit(self, context: Context) -> None:
        function, lanes = context.function, lanes_for(self.terms, context.lanes)
        source, destination = context.offsets(2)
        with function.loop(context.rows) as sample, function.loop(self.count) as index:
            row = context.row(sample)
            gradient = (row + source + index).load(Real).broadcast(lanes)
            with function.loop(self.terms, lanes) as term:
                share = context.trimmed(gradient, term, self.terms)
                add_to(row + destination + index * self.terms + term, share)
