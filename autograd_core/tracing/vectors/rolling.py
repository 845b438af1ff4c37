"""`Rolling` is the recorder for a trace that may keep its long arrays rolled."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

from numpy.typing import NDArray

from ...rule import Primitive
from ...support.callers import named_on_user_line, user_line
from ...support.observer import current_observer, observed_by
from ...support.vectors import StandIn
from ...value import Value, record
from ..recorder import MAX_OPERATIONS, Recorder, Retrace
from .moves import Move, length_after, move
from .replay import contents

SHORTEST = 1000  # an array is long if one of its axes has this many entries
SLOW_ROWS = 10_000  # unrolling this many takes a second or so
_FIRST_LOOK = 50_000  # operands
NEVER = sys.maxsize  # in place of SHORTEST, so that no array is


class Unroll(Retrace):
    """Arrays of up to `length` rows must be traced number by number, because of `cause`."""

    def __init__(self, length: int, cause: str) -> None:
        super().__init__(length, cause)
        self.length, self.cause = length, cause


class NeedsNumbers(Retrace):
    """Python has branched on a sum over rows, which was not worked out."""


class Rolling(Recorder):
    """A vector's node holds a number of no meaning.

    So does a sum over rows, and all that follows from it, unless the trace `is_exact`. That is why
    tracing takes no longer for more rows.
    """

    __slots__ = ("_guessed", "arrays", "is_exact", "lengths", "memo", "overlooked", "shortest")

    def __init__(self, shortest: int, is_exact: bool = False) -> None:
        super().__init__()
        self.shortest, self.is_exact = shortest, is_exact
        self.arrays: list[NDArray[Any]] = []  # flat and contiguous: float64, int64 or bool
        self.lengths: dict[int, int] = {}  # by serial number, for each node that is a vector
        self.memo: dict[Any, Any] = {}  # for the stand-ins' own use
        self._guessed: set[int] = set()
        self.overlooked: Unroll | None = None  # a long array that no hook of ours was shown
        self.checkpoint = _FIRST_LOOK

    def take_stock(self) -> None:
        """NumPy does not consult us in `X.dot(p)`, nor about a plain array of objects."""
        super().take_stock()
        if self.checkpoint >= MAX_OPERATIONS:
            return
        self.checkpoint = min(2 * self.checkpoint, MAX_OPERATIONS)
        if self.overlooked or any(map(self.length_of, self.made[-3:])):
            return
        for name, thing in named_on_user_line().items():
            if hasattr(type(thing), "__array__") and not isinstance(thing, StandIn):
                rows = max(getattr(thing, "shape", ()), default=0)
                if rows >= max(self.shortest, SLOW_ROWS):
                    use = f"the use of `{name}` at {user_line(('pandas', 'scipy'))}"
                    self.overlooked = Unroll(rows, use)
                    return

    def length_of(self, number: Value | float) -> int | None:
        return self.lengths.get(getattr(number, "_serial", -1))

    def source(self, array: NDArray[Any]) -> Value:
        """A node for `array`, which compiled code will read where it lies."""
        self.arrays.append(array)
        return self.moved(move("source", None, len(array), len(self.arrays) - 1))

    def moved(self, rule: Move, *operands: Value | float) -> Value:
        """Apply a move. A float, in place of a vector, is the same in every row."""
        if type(self) is not _Tracking:  # until now there was nothing to track
            self.__class__ = _Tracking
        node = record(rule, operands)
        if rule.length is None:
            if self.is_exact:
                walk = contents([node], self.arrays, lambda x: x._serial not in self.lengths)
                node._number = deque(walk, maxlen=1)[0][2]
            else:
                self._guessed.add(node._serial)
        return node

    @contextmanager
    def summing_together(self) -> Iterator[None]:
        """For work that does not branch on its own sums: one walk gives all their numbers."""
        is_exact, self.is_exact, first = self.is_exact, False, len(self.made)
        try:
            yield
        finally:
            self.is_exact = is_exact
        if is_exact:
            guessed = [x for x in self.made[first:] if x._serial in self._guessed]
            unknown = self._guessed | self.lengths.keys()
            for node, _, held in contents(guessed, self.arrays, lambda x: x._serial not in unknown):
                if node._serial in self._guessed:
                    node._number = held
            self._guessed.clear()

    def is_float(self, node: Value) -> bool:
        if node._serial in self._guessed:
            raise NeedsNumbers
        return super().is_float(node)

    def plain(self, thing: Any) -> Any:
        if not isinstance(thing, StandIn):
            return super().plain(thing)
        array: Any = thing
        with observed_by(self):
            node = array.flat_node()
        return self.numbers([node]).reshape(array.shape).astype(array._kind)

    def numbers(self, nodes: Sequence[Value | float]) -> Any:
        """A vector gives all its rows."""
        if not self.has_rolled:
            return super().numbers(nodes)
        unknown = self._guessed | self.lengths.keys()
        outputs = [x for x in nodes if isinstance(x, Value)]
        walk = contents(outputs, self.arrays, lambda x: x._serial not in unknown)
        return self.gathered(nodes, walk)

    @property
    def has_rolled(self) -> bool:
        return type(self) is _Tracking

    @property
    def has_guessed(self) -> bool:
        return bool(self._guessed)

    def unroll(self, length: int, call: str) -> NoReturn:
        """`call` is what the user wrote, such as "np.sort"."""
        raise Unroll(length, f"{call} at {user_line(('pandas', 'scipy'))}")


class _Tracking(Rolling):
    """What `Rolling` becomes at its first move. A trace with none pays nothing for these."""

    __slots__ = ()

    def add(self, node: Value, operands: Sequence[Value | float]) -> None:
        super().add(node, operands)
        serials = [x._serial for x in operands if isinstance(x, Value)]
        rule: Primitive = node._rule  # type: ignore[assignment]
        if length := length_after(rule, list(map(self.lengths.get, serials))):
            self.lengths[node._serial] = length
        elif not self._guessed.isdisjoint(serials):
            self._guessed.add(node._serial)

    def add_guard(self, condition: Value, outcome: bool) -> None:
        if length := self.length_of(condition):
            self.unroll(length, "a branch on each entry")
        if condition._serial in self._guessed:
            raise NeedsNumbers
        super().add_guard(condition, outcome)

    def add_check(self, condition: Value) -> None:
        if length := self.length_of(condition):
            condition = self.moved(move("sum", length, None), 1.0 - condition) == 0.0  # type: ignore[assignment]
            if self.is_exact and not condition._number:
                self.unroll(length, "an entry that is refused")
        super().add_check(condition)


def current_rolling() -> Rolling | None:
    observer = current_observer.get()
    return observer if isinstance(observer, Rolling) else None
