"""What kind of number a node would be, if the function were simply called on its arguments.

It matters more than one would think. NumPy's floats compare to NumPy's bools, on which `~` means
"not" and `+` means "or"; they round in another way; and a float32 compares as a float32.
"""

from __future__ import annotations

from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .callers import is_called_by, user_line
from .per_thread import PerThread

# A node has the flags of all its operands. A Python float has none.
NUMPY, SINGLE, DOUBLE, VALUE = 1, 2, 4, 8  # the last is for a `Value` even in the plain call


class Origins:
    """Nothing is worked out until it is asked for, since most code never asks."""

    def __init__(self, next_serial: Callable[[], int]) -> None:
        self.next_serial, self._since = next_serial, next_serial()
        self.flags = 0  # that any node has
        self.is_all_numpy = False  # spares the search, where every variable came in an array
        self.variables: list[Any] = []  # of every differentiation so far
        self.first_slope: int | None = None  # no node with a lower serial number is a derivative
        self.depth, self.is_second_order = 0, False  # of those in progress; whether any was inner
        self.refused: list[tuple[Any, str]] = []  # nodes that the user's line wanted as floats
        self._unread: list[tuple[Iterable[Any], int]] = []
        self._own: dict[int, int] = {}  # by serial number, as marked
        self._found: dict[int, int] = {}
        self._spans: list[int] = []  # of the serial numbers that NumPy's calls made: start, stop

    def note_refusal(self, node: Any) -> None:
        """A library often tries for a float, and rightly goes on without one."""
        if not is_called_by("pandas", "scipy", "matplotlib", "sklearn"):
            self.refused.append((node, user_line()))

    def mark(self, nodes: Iterable[Any], flags: int) -> None:
        self.flags |= flags
        self._unread.append((nodes, flags))

    def mark_plain(self, nodes: Iterable[Any]) -> None:
        """These are Python's floats, whatever they were computed from."""
        self._found.update({node._serial: 0 for node in nodes})

    def mark_variables(self, variables: list[Any], in_numpy: list[Any]) -> None:
        self.variables += variables
        self.mark(variables, VALUE)
        if in_numpy:
            self.mark(in_numpy, NUMPY)

    def begin_slopes(self) -> None:
        self.first_slope = self.first_slope or self.next_serial()

    def mark_since(self, start: int, stop: int) -> None:
        """The nodes with these serial numbers are the results of a call of NumPy's."""
        self.flags |= NUMPY
        while self._spans and self._spans[-2] > start:  # an inner call's
            del self._spans[-2:]
        self._spans += start, stop

    def of(self, operands: Sequence[Any]) -> int:
        while self._unread:
            nodes, flags = self._unread.pop()
            for node in nodes:
                self._own[node._serial] = self._own.get(node._serial, 0) | flags
        found = self._found
        nodes = [x for x in operands if hasattr(x, "_serial")]
        stack = [x for x in nodes if x._serial not in found]
        while stack:
            node = stack[-1]
            inputs = node.inputs if node._serial > self._since else ()
            if unknown := [x for x in inputs if x._serial not in found]:
                stack += unknown
            else:
                found[stack.pop()._serial] = self._own_flags(node, inputs) | self._joined(inputs)
        return self._joined(nodes)

    def are_numpy(self, operands: Sequence[Any]) -> bool:
        return self.is_all_numpy or bool(self.flags & NUMPY and self.of(operands) & NUMPY)

    def _joined(self, nodes: Iterable[Any]) -> int:
        flags = 0
        for node in nodes:
            flags |= self._found[node._serial]
        return flags

    def _own_flags(self, node: Any, inputs: Sequence[Any]) -> int:
        is_array = node._rule and node._serial > self._since  # a long one, which has no operands
        unmarked = 0 if inputs else NUMPY | DOUBLE if is_array else VALUE
        return self._own.get(node._serial, unmarked) | NUMPY * (
            bisect(self._spans, node._serial) % 2
        )


current_origins: PerThread[Origins | None] = PerThread("origins", default=None)


@contextmanager
def following(origins: Origins | None) -> Iterator[None]:
    token = current_origins.set(origins)
    try:
        yield
    finally:
        current_origins.reset(token)


def from_numpy(protocol: Callable[..., Any]) -> Callable[..., Any]:
    """For one of NumPy's protocols: on floats, its results would be NumPy's."""

    def marking(*arguments: Any, **options: Any) -> Any:
        if not (origins := current_origins.get()) or origins.is_all_numpy:
            return protocol(*arguments, **options)
        start = origins.next_serial()
        result = protocol(*arguments, **options)
        origins.mark_since(start, origins.next_serial())
        return result

    return marking


def note_numpy_operand() -> None:
    """The next node is made from one of NumPy's scalars, as in `x * data[0]`."""
    if (origins := current_origins.get()) and not origins.is_all_numpy:
        start = origins.next_serial()
        origins.mark_since(start, start + 2)
