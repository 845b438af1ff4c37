"""Writes the routines for a program's own arithmetic, and compiles all its routines."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ...rule import Primitive
from ..codegen.ir import IRModule, Mode
from ..codegen.lowering import MathModule, needs_python
from ..codegen.machine import CACHE_LINE, Code, Target
from ..codegen.real import Real
from ..codegen.registers import Int, Pointer
from .phrasing import RowLoop
from .routines import Routine

Key = tuple[Any, ...]  # a function that writes a routine, the lanes, and its other arguments
_shared: dict[tuple[Key, Target], Callable[..., int]] = {}  # there are a few dozen at most


def scalar_step(r: Routine, rule: Primitive) -> None:
    """the result's cell, the operands' cells"""
    result = r.cell()
    with r.function.using(Mode(exact=True)):
        result.store(rule(*[r.cell().load(Real) for _ in rule.partials]))


def phrase_loop(r: Routine, phrase: RowLoop) -> None:
    """prefetches, tiles, cells, and for each thing made a slot, or where in scratch it is reduced.

    A prefetch is a place, its step, and how many cells ahead to start for each row of the tile.
    """
    function, lanes = r.function, r.lanes
    ahead = [
        r.place() + (r.row * r.argument() + r.count * r.argument())
        for _ in range(phrase.n_prefetches)
    ]
    tiles = [r.tile() for _ in range(phrase.n_vectors)]
    numbers = [r.cell().load(Real).broadcast(lanes) for _ in range(phrase.n_numbers)]
    slots: list[Pointer] = []
    totals = []
    for line in phrase.lines:
        if isinstance(line.action, str):
            totals.append(r.scratch + r.argument())
        elif line.is_kept:
            slots.append(r.tile() if len(slots) in phrase.in_place else r.slot())

    def turn(i: Int, before: list[Real]) -> list[Real]:
        values: list[Any] = [*[None] * len(tiles), *numbers]
        free_slots, after, late = enumerate(slots), list[Real](), []
        for start in ahead:
            (start + i * (CACHE_LINE // lanes)).prefetch()

        def read(x: int | float) -> Any:
            if isinstance(x, float):
                return Real.constant(function, x, lanes)
            if values[x] is None:
                values[x] = (tiles[x] + i).load(Real, lanes)
            return values[x]

        for action, positions, exact, is_kept in phrase.lines:
            operands = list(map(read, positions))
            if isinstance(action, str):
                after.append(reduced(action, before[len(after)], *operands))
                values.append(None)
                continue
            live_lanes = r.count.at_most(lanes) if needs_python(action) else None
            with function.using(Mode(exact=exact, live_lanes=live_lanes)):
                values.append(action(*operands))
            if is_kept:
                number, slot = next(free_slots)
                if number in phrase.in_place:  # a later line may read what is there now
                    late.append((slot, values[-1]))
                else:
                    (slot + i).store(values[-1])
        for slot, value in late:
            (slot + i).store(value)
        return after

    final = function.fold(r.count, [at.load(Real, lanes) for at in totals], turn, lanes)
    for at, total in zip(totals, final, strict=True):
        at.store(total)


def reduced(kind: str, so_far: Real, x: Real, factor: Real | None = None) -> Any:
    if kind == "peak":  # `maximum`, with less to wait for: all ones is a nan
        larger = (x > so_far).choose(x, so_far)
        return larger.bits().binary("or", x.is_nan().cast("sext", Int)).cast("bitcast", Real)
    return so_far + x if factor is None else x.fma(factor, so_far)


def write_module(keys: Iterable[Key], target: Target) -> tuple[IRModule, list[str]]:
    """With the name of each key's routine. Those that come out alike are compiled once."""
    module, names, by_text = MathModule(target.lanes), list[str](), dict[str, str]()
    for number, (write, lanes, *arguments) in enumerate(keys):
        function = module.function(f"r{number}", "ptr", "ptr", "i64", "i64")
        write(Routine(function, lanes), *arguments)
        names.append(by_text.setdefault("\n".join(function.lines), function.name))
        if names[-1] != function.name:
            module.definitions.remove(function)
    return module, names


def compile_routines(keys: Iterable[Key], target: Target) -> dict[Key, Callable[..., int]]:
    """What any program might use is compiled once, and kept."""
    keys = list(keys)
    own = [key for key in keys if _is_own(key)]
    found = _compile(own, target)
    missing = [key for key in keys if key not in found and (key, target) not in _shared]
    for key, function in _compile(missing, target).items():
        _shared.setdefault((key, target), function)
    return {key: found.get(key) or _shared[key, target] for key in keys}


def _is_own(key: Key) -> bool:
    """Whether it is written for this program's arithmetic, or for a user's rule."""
    if key[0] is scalar_step:
        return needs_python(key[2]) or not key[2]._is_built_in
    return not all(isinstance(x, int | str) for x in key[1:])


def _compile(keys: list[Key], target: Target) -> dict[Key, Callable[..., int]]:
    if not keys:
        return {}
    module, names = write_module(keys, target)
    return dict(zip(keys, map(Code(module, target).function, names), strict=True))
