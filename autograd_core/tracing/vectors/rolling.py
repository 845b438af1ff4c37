"""`Rolling` is the recorder for a trace that may keep its long arrays rolled."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Container, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn, cast

from numpy.typing import NDArray

from ...rule import Primitive
from ...support.callers import named_on_user_line, user_line
from ...support.observer import current_observer, observed_by
from ...support.vectors import StandIn
from ...value import Value, record
from ..recorder import MAX_OPERATIONS, Recorder, Retrace
from .loop import Loop
from .moves import Move, length_after, move
from .replay import contents, cut_short

SHORTEST = 1000  # an array is long if one of its axes has this many entries
# Only while `shortest` is SHORTEST do wide arrays stay rolled too. One less is the first fallback.
SLOW_ROWS = 10_000  # unrolling this many takes a second or so
_FIRST_LOOK = 50_000  # operands
NEVER = sys.maxsize  # in place of SHORTEST, so that no array is


class Unroll(Retrace):
    """Arrays of up to `length` rows must be traced number by number, because of `cause`."""

    def __init__(self, length: int, cause: str, is_wide: bool = False) -> None:
        super().__init__(length, cause)
        self.length, self.cause, self.is_wide = length, cause, is_wide


class UnrollLoop(Retrace):
    """A `scan` or `while_loop` must be traced as the Python loop. `advice` is for a warning."""

    def __init__(self, loop: Hashable, advice: str | None = None) -> None:
        super().__init__(loop, advice)
        self.loop, self.advice = loop, advice


EVERY_LOOP = "every loop"
_BRANCHES = (
    "a loop's body branches on a traced number at {}, so jit traces every turn, which is slow. "
    "autograd_core.where(condition, a, b) makes the choice inside a rolled loop, and "
    "autograd_core.take(table, index) a look-up."
)


class NeedsNumbers(Retrace):
    """Python has branched on a sum over rows, which was not worked out."""


class NeedsCalls(Retrace):
    """`.map` has met a loop over arrays that only a call for each row would keep rolled."""


class Rolling(Recorder):
    """A vector's node holds a number of no meaning.

    So does a sum over rows, and all that follows from it, unless the trace `is_exact`. That is why
    tracing takes no longer for more rows.
    """

    __slots__ = (
        *("_guessed", "arrays", "is_exact", "lengths", "memo", "overlooked", "shortest"),
        *(
            "_loop_nodes",
            "has_wide_arrays",
            "largest_array",
            "most_unrolled",
            "open_turns",
            "python_loops",
            "rolled_loops",
            "turn_of",
        ),
    )

    def __init__(
        self, shortest: int, is_exact: bool = False, python_loops: Container[Hashable] = ()
    ) -> None:
        super().__init__()
        self.shortest, self.is_exact = shortest, is_exact
        self.arrays: list[NDArray[Any]] = []  # flat and contiguous: float64, int64 or bool
        self.lengths: dict[int, int] = {}  # by serial number, for each node that is a vector
        self.memo: dict[Any, Any] = {}  # for the stand-ins' own use
        self._guessed: set[int] = set()
        self.overlooked: Unroll | None = None  # a long array that no hook of ours was shown
        self.checkpoint, self.has_wide_arrays = _FIRST_LOOK, False
        self.largest_array = 0  # the entries of any stand-in
        self.python_loops, self.rolled_loops = python_loops, set[Hashable]()
        # A turn that is being recorded is known by the serial number at which it began.
        self.open_turns: dict[int, Hashable] = {}
        self.turn_of: dict[int, int] = {}  # for each node that follows from a turn, the innermost
        self._loop_nodes: set[int] = set()
        self.most_unrolled = (
            NEVER  # of an array in a loop. One with much work on it may lower this.
        )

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
        self.begin_tracking()
        if rule.kind == "loop":
            self._loop_nodes.add((node := self.repeat(rule, operands))._serial)
            if self.open_turns and cast(Loop, rule).course.is_while:  # its stacks cannot be shared
                self.turn_of[node._serial] = max(self.open_turns)
            return node
        node = record(rule, operands)
        if rule.length is None and node._serial not in self.turn_of:
            if self.is_exact:
                walk = contents([node], self.arrays, self._is_known)
                node._number = deque(walk, maxlen=1)[0][2]
            else:
                self._guessed.add(node._serial)
        return node

    def begin_tracking(self) -> None:
        self.__class__ = _Tracking

    def _is_known(self, node: Value) -> bool:
        serial = node._serial
        return not (serial in self.lengths or serial in self._guessed or serial in self._loop_nodes)

    @contextmanager
    def summing_together(self) -> Iterator[None]:
        """For work that does not branch on its own sums: one walk gives all their numbers."""
        is_exact, self.is_exact, first = self.is_exact, False, len(self.made)
        try:
            yield
        finally:
            self.is_exact = is_exact
        if is_exact:
            self._guessed -= self._loop_nodes
            guessed = [x for x in self.made[first:] if x._serial in self._guessed]
            for node, _, held in contents(guessed, self.arrays, self._is_known):
                if node._serial in self._guessed:
                    node._number = held
            self._guessed.clear()

    def is_blind_to(self, node: Value) -> bool:
        is_guess = bool(self.rolled_loops) and node._serial in self._guessed
        return is_guess or node._serial in self.turn_of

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
        outputs = [x for x in nodes if isinstance(x, Value)]
        if cut_short.get() is not None:  # what is known is for all the turns
            return self.gathered(nodes, contents(outputs, self.arrays))
        return self.gathered(nodes, contents(outputs, self.arrays, self._is_known))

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
        turn = max([self.turn_of.get(x, 0) for x in serials], default=0) if self.turn_of else 0
        if turn:
            self.turn_of[node._serial] = turn
            if turn not in self.open_turns:  # a number has got out of a body, by a way unseen
                raise UnrollLoop(EVERY_LOOP)
        if length := length_after(rule, list(map(self.lengths.get, serials))):
            self.lengths[node._serial] = length
        elif not (turn or self._guessed.isdisjoint(serials)):
            self._guessed.add(node._serial)

    def add_guard(self, condition: Value, outcome: bool) -> None:
        if turn := self.turn_of.get(condition._serial):
            raise UnrollLoop(self.open_turns.get(turn, EVERY_LOOP), _BRANCHES.format(user_line()))
        if length := self.length_of(condition):
            self.unroll(length, "a branch on each entry")
        if condition._serial in self._guessed:
            raise NeedsNumbers
        super().add_guard(condition, outcome)

    def add_check(self, condition: Value) -> None:
        if length := self.length_of(condition):
            condition = self.moved(move("sum", length, None), 1.0 - condition) == 0.0  # type: ignore[assignment]
            if self.is_exact and not (condition._number or self.is_blind_to(condition)):
                self.unroll(length, "an entry that is refused")
        super().add_check(condition)


def current_rolling() -> Rolling | None:
    observer = current_observer.get()
    return observer if isinstance(observer, Rolling) else None
