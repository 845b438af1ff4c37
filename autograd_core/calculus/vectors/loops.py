"""The derivative of a loop is another loop.

Each of its turns takes the states that the first loop had then, works the body out again, and
sweeps it. Tangents go through the turns in the same order, and cotangents in reverse. The result is
a `Loop` like any other, so it can be differentiated in its turn.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import nan
from typing import Any, Protocol, cast

from ... import ops
from ...functions import Number
from ...tracing.vectors.loop import Loop, members, sources_of, union
from ...tracing.vectors.moves import move
from ...tracing.vectors.rolling import EVERY_LOOP, Rolling
from ...tracing.vectors.turn import Turn, one_turn, parts_of_loop
from ...value import Value, make_node

Numbered = Sequence[tuple[int, Number]]  # slopes, each with the position that it belongs to


class Sweeps(Protocol):
    def tangents(self, seeds: dict[Value, Number]) -> list[Number]: ...
    def pulled_back(self, seeds: Sequence[Number]) -> list[Number]: ...


Linearise = Callable[[Rolling, Sequence[Value], Sequence[Value]], Sweeps]  # (outputs, variables)


def moving_parts(loop: Loop, moving: int) -> int:
    """The parts that have a slope for some of these operands."""
    return union(1 << k for k, bits in enumerate(sources_of(loop, True)) if bits & moving)


def tangents_of_parts(
    rolling: Rolling, linearise: Linearise, node: Value, moving: int, given: dict[int, Number]
) -> dict[int, Number]:
    """From the tangents of some operands. Each other one of those that are `moving` gets a 0.

    That way one loop serves for every direction of a Jacobian.
    """
    loop = cast(Loop, node._rule)
    moving &= ~union(1 << i for i in loop.rows if i not in given)
    parts = list(members(moving_parts(loop, moving)))
    states = [i for i in parts if i < loop.n_states]
    rows, shared = _rows_and_shared(loop, moving)

    def record(turn: Turn) -> tuple[list[Number], int]:
        tangents = _inputs_like(turn, loop, [*states, *rows])
        inputs = _inputs_like(turn, loop, range(loop.body.n_inputs))
        tangents += _inputs_like(turn, loop, shared)
        outputs, variables = (
            _again(rolling, loop, inputs),
            [inputs[i] for i in states + rows + shared],
        )
        graph = linearise(rolling, [outputs[k] for k in parts], variables)
        found = graph.tangents(dict(zip(variables, tangents, strict=True)))
        lengths = [loop.output_lengths[k] for k in parts]
        return list(map(partial(_as_vector, rolling), found, lengths)), len(rows)

    derived = _derived(rolling, loop, ("tangents", moving), record, len(states), goes_back=False)
    before, after = ([given.get(i, 0.0) for i in group] for group in (states + rows, shared))
    made = _run(rolling, derived, node, before, after, len(parts))
    return dict(zip(parts, made, strict=True))


def cotangents_of_operands(
    rolling: Rolling, linearise: Linearise, node: Value, moving: int, given: Numbered
) -> dict[int, Number]:
    """Those of the `moving` operands, from the cotangents of some parts. A stack may have many."""
    loop = cast(Loop, node._rule)
    reached = union(sources_of(loop, True)[k] for k, _ in given)
    states = [i for i in members(reached & moving_parts(loop, moving)) if i < loop.n_states]
    rows, shared = _rows_and_shared(loop, moving & reached)
    stacked = [(k, x) for k, x in given if k in loop.stacks]
    stacks = [k for k, _ in stacked]

    def record(turn: Turn) -> tuple[list[Number], int]:
        seeds, sums = _inputs_like(turn, loop, states), _inputs_like(turn, loop, shared)
        seeds += [turn.new_input(loop.output_lengths[k], nan) for k in stacks]
        inputs = _inputs_like(turn, loop, range(loop.body.n_inputs))
        outputs, variables = (
            _again(rolling, loop, inputs),
            [inputs[i] for i in states + shared + rows],
        )
        graph = linearise(rolling, [outputs[k] for k in states + stacks], variables)
        lengths = list(map(rolling.length_of, variables))
        found = list(map(partial(_as_vector, rolling), graph.pulled_back(seeds), lengths))
        for i, so_far in enumerate(sums, len(states)):  # a shared number gets a term in each turn
            found[i] = ops.add(so_far, found[i])
        return found, len(stacks)

    key, carried = ("cotangents", moving, reached, *stacks), states + shared
    derived = _derived(rolling, loop, key, record, len(carried), goes_back=True)
    last = {k: x for k, x in given if k < loop.n_states}
    before = [last.get(i, 0.0) for i in carried] + [x for _, x in stacked]
    made = _run(rolling, derived, node, before, [], len(carried + rows))
    return dict(zip(carried + rows, made, strict=True))


def _rows_and_shared(loop: Loop, operands: int) -> tuple[list[int], list[int]]:
    listed = list(members(operands))
    return [i for i in listed if i in loop.rows], [i for i in listed if i >= loop.rows.stop]


def _inputs_like(turn: Turn, loop: Loop, positions: Sequence[int]) -> list[Value]:
    """Their numbers are nan, which a user's partial is the least likely to refuse."""
    return [turn.new_input(loop.input_lengths[i], nan) for i in positions]


def _as_vector(rolling: Rolling, x: Number, length: int | None) -> Number:
    is_float = length and not isinstance(x, Value)
    return rolling.moved(move("spread", None, length), x) if is_float else x


def _again(rolling: Rolling, loop: Loop, inputs: list[Value]) -> list[Value]:
    """The body's outputs, as new graph."""
    held: list[Any] = [*inputs, *loop.constants.tolist()]
    for _, rule, slots in loop.body.steps():
        operands = tuple([held[x] for x in slots])
        nodes = tuple([x for x in operands if type(x) is not float])
        held.append(make_node(Value, rule, nan, operands, nodes, (0.0,) * len(nodes)))
    return [x if isinstance(x := held[slot], Value) else Value(x) for slot in loop.body.outputs]


def _derived(
    rolling: Rolling,
    loop: Loop,
    key: tuple[Any, ...],
    record: Callable[[Turn], tuple[list[Number], int]],
    n_states: int,
    goes_back: bool,
) -> tuple[Loop, list[Value]]:
    """Its rows are some of its own, then `loop`'s history, and then `loop`'s rows."""
    if (key := (loop, *key)) not in rolling.memo:
        is_reversed = loop.course.is_reversed != goes_back
        course = loop.course._replace(is_reversed=is_reversed, is_derived=True)
        with one_turn(rolling, EVERY_LOOP) as turn:
            outputs, own_rows = record(turn)
            rolling.memo[key] = turn.as_loop(outputs, n_states, own_rows + loop.rows.stop, course)
    return rolling.memo[key]  # type: ignore[no-any-return]


def _run(
    rolling: Rolling,
    derived: tuple[Loop, list[Value]],
    node: Value,
    before: list[Number],
    after: list[Number],
    n_parts: int,
) -> list[Value]:
    """Its own operands come `before` and `after` those that it takes from the first loop."""
    loop, (rule, outside) = cast(Loop, node._rule), derived
    if (key := ("history", node._serial)) not in rolling.memo:
        rolling.memo[key] = parts_of_loop(rolling, node, [*loop.history, loop.turns_made])
    *history, count = rolling.memo[key]
    operands = [*before, *history, *node._operands[loop.n_states : -1], *after, *outside, count]
    return parts_of_loop(rolling, rolling.moved(rule, *operands), range(n_parts))
