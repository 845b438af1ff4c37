"""Sums, slices and look-ups on one vector, from which the other files here are built.

A *vector* here is a node of some length, or a float that is the same in every row.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ... import ops
from ...functions import total
from ...rule import as_real
from ...support.observer import current_observer
from ...tracing.nodes import Traced
from ...tracing.vectors.moves import Kind, move
from ...tracing.vectors.rolling import Rolling, Unroll
from ...value import Value

Row = NDArray[Any]  # of vectors, in the array's shape but with 1 for its long axis
FLOAT, INTEGER, BOOL = np.dtype(float), np.dtype(np.int64), np.dtype(bool)
EXACT = 2.0**53  # past this, floats round integers
SMALL_MATRIX = 36  # entries. Each single number of a loop's body is compiled, so a larger rolls.
FEW = 128  # a part with no more rows than this is taken out number by number


class CannotRoll(Exception):
    """A handler gives up."""


def need(condition: object) -> None:
    if not condition:
        raise CannotRoll


@dataclass
class TraceNotes:
    made: dict[Any, Any] = field(default_factory=dict)  # so that nothing is recorded twice
    origins: dict[int, int] = field(default_factory=dict)  # by length, that of the array it is of
    reads: Counter[int] = field(default_factory=Counter)  # of small parts, by the array's length
    # Each must still hold when the trace ends, or arrays of that length unroll, for that cause.
    promises: list[tuple[Callable[[], bool], int, str]] = field(default_factory=list)
    unrolled: Unroll | None = None
    is_busy: bool = False  # with a row, whose own arrays must not be rolled in their turn


def trace() -> Rolling:
    rolling: Any = current_observer.get()
    return rolling  # type: ignore[no-any-return]


def memory(rolling: Rolling | None = None) -> TraceNotes:
    memo = (rolling or trace()).memo
    found: TraceNotes = memo.get(TraceNotes) or memo.setdefault(TraceNotes, TraceNotes())
    return found


def once(key: Any, make: Callable[[], Any]) -> Any:
    made = memory().made
    if key not in made:
        made[key] = make()
    return made[key]


def unroll(rolling: Rolling, length: int, call: str) -> NoReturn:
    """The request is also kept, because NumPy's C code clears some errors."""
    kept = memory(rolling)
    try:
        rolling.unroll(max(kept.origins.get(length, length), rolling.shortest), call)
    except Unroll as request:
        kept.unrolled = kept.unrolled or Unroll(request.length, request.cause)
        raise


def note_origin(length: int, whole: int) -> None:
    """To unroll a part, the array that it was cut from must be unrolled."""
    origins = memory().origins
    origins[length] = max(length, origins.get(length, 0), origins.get(whole, whole))


def is_long(shape: Sequence[int], shortest: int) -> bool:
    return max(shape, default=0) >= max(shortest, 2) and 0 not in shape


def is_few(length: int) -> bool:
    return length <= max(1, min(FEW, trace().shortest // 2))


def objects(items: Sequence[Any], shape: Sequence[int]) -> Row:
    return np.fromiter(items, object, len(items)).reshape(shape)


def each(function: Callable[..., Any], *rows: Any) -> Row:
    """Map `function` over broadcast rows."""
    arrays = np.broadcast_arrays(*[np.asarray(row, dtype=object) for row in rows])
    return objects(list(map(function, *[x.flat for x in arrays])), arrays[0].shape)


def as_vector(number: Any) -> Any:
    """A stand-in's dtype says what its vectors mean, so none is left a `Condition`."""
    if not isinstance(number, Value):
        return as_real(number, "an array")
    if type(number) is not Traced:
        number.__class__ = Traced
    return number


def moved(kind: Kind, x: Any, given: int | None, length: int | None, *where: Any) -> Value:
    rule = move(kind, given, length, *where)
    key = rule, x._serial if isinstance(x, Value) else repr(x)
    node: Value = once(key, lambda: trace().moved(rule, x))
    return node


def spread(number: Any, length: int) -> Any:
    if not isinstance(number, Value):
        return as_real(number, "an array")
    return moved("spread", number, None, length)


def pick(x: Any, given: int, rows: range) -> Any:
    if type(x) is float or rows == range(given):
        return x
    return moved("pick", x, given, len(rows), rows.start, rows.step)


def place(x: Any, rows: range, length: int) -> Any:
    if rows == range(length) or (type(x) is float and x == 0.0):
        return x
    return moved("place", x, len(rows), length, rows.start, rows.step)


def entry(x: Any, given: int, position: int) -> Any:
    return x if type(x) is float else moved("entry", x, given, None, position)


def unit(number: Any, position: int, length: int) -> Any:
    if not isinstance(number, Value) and (number := as_real(number, "an array")) == 0.0:
        return 0.0
    return moved("unit", number, None, length, position)


def gather(x: Any, given: int, index: Any, length: int) -> Value:
    return trace().moved(move("gather", given, length), x, index)


def summed(x: Any, given: int) -> Any:
    return x * given if type(x) is float else moved("sum", x, given, None)


def peak(x: Any, given: int) -> Any:
    return x if type(x) is float else moved("peak", x, given, None)


def overlaid(parts: Sequence[Any]) -> Any:
    """One vector from several, each of which is zero outside its own rows."""
    parts = [x for x in parts if type(x) is not float or x != 0.0]
    return parts[0] if len(parts) == 1 else total(parts)


def check(holds: Any) -> None:
    """Keep the trace for the inputs at which a comparison's number is 1 in every row."""
    if isinstance(holds, Value):
        trace().add_check(holds)
    else:
        need(holds)


def is_whole(kind: Any) -> bool:
    return kind.kind in "iu"


def exact(x: Any, kind: Any = INTEGER) -> Any:
    """`x`, an integer that a float must hold exactly, and that must not wrap round in `kind`."""

    def fits() -> Any:
        if kind == INTEGER:
            return ops.less(abs(x), EXACT)
        low, high = float(np.iinfo(kind).min), min(float(np.iinfo(kind).max), EXACT - 1.0)
        return ops.minimum(ops.less_equal(low, x), ops.less_equal(x, high))

    once(("exact", kind, x._serial if isinstance(x, Value) else repr(x)), lambda: check(fits()))
    return x
