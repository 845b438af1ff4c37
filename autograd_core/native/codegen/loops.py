"""A routine with a loop, as a machine function that is emitted once however often it is called."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ... import ops
from ...tape.scalar import Routine
from .ir import Mode, Subroutine
from .registers import lanes_below


def call_routine(routine: Routine, operands: Sequence[Any]) -> list[Any]:
    """The routine's results, where the operands are `Real`s."""
    first = operands[0]
    caller, lanes = first.function, first.lanes
    if caller.mode.live_lanes is not None:  # a lane of leftovers might keep the loop going
        is_live = lanes_below(caller, caller.mode.live_lanes, lanes)
        operands = [is_live.choose(x, x.lane(0).broadcast(lanes)) for x in operands]
    key, known = (routine, lanes, caller.mode.exact), caller.module.subroutines
    if key not in known:
        known[key] = _define(routine, first, len(operands))
    callee, count = known[key]
    results = caller.pure(f"call {callee.signature(operands)}")
    return [
        first.renamed(caller.pure(f"extractvalue {callee.returns} {results}, {i}"))
        for i in range(count)
    ]


def _define(routine: Routine, model: Any, count: int) -> tuple[Subroutine, int]:
    """The routine for `count` registers like `model`, and how many results it has."""
    module, mode = model.function.module, Mode(exact=model.function.mode.exact)
    function = Subroutine(module, f"routine{len(module.definitions)}", mode)
    module.definitions.append(function)
    function.parameters = [type(model)(function, f"%p{i}", model.lanes) for i in range(count)]
    first = function.parameters[0]
    results = list(map(first.like, routine(function.parameters)))
    returns, packed = f"[{len(results)} x {first.ir_type}]", "poison"
    for i, result in enumerate(results):
        packed = function.emit(f"insertvalue {returns} {packed}, {result}, {i}")
    function.finish(returns, packed)
    return function, len(results)


def loop_in_lanes(condition: Any, step: Any, state: list[Any], most: int) -> list[Any]:
    """Go on until every lane has finished. One that finishes early keeps its state."""

    def turn(_: object, old: list[Any]) -> list[Any]:
        return [ops.select(condition(old), a, b) for a, b in zip(step(old), old, strict=True)]

    def is_unfinished(state: list[Any]) -> Any:
        return condition(state).across(ops.maximum).differs(0.0)

    final: list[Any] = state[0].function.fold(most, state, turn, only_while=is_unfinished)
    return final
