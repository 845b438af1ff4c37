"""Runs a graph of long arrays with NumPy, a whole vector at a time.

This says what each move and each loop means. It gives a trace its numbers where Python branches on
a sum.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...rule import Primitive, flat
from ...support.per_thread import PerThread
from ...tape.on_arrays import on_arrays
from ...value import Value
from .loop import Loop, refuse_unless_it_fits
from .moves import Move

# While a trace is compared with a run on floats, each side makes only the first turns of these
# loops. The stacks are filled up with ones, on which most of what follows is finite.
cut_short: PerThread[Container[Hashable] | None] = PerThread("cut_short", default=None)
FIRST_TURNS = 3
# The back end puts here its way to run a whole loop: `(loop, operands, wanted) -> those parts`.
COMPILED_LOOPS: list[Callable[[Loop, Sequence[Any], tuple[int, ...]], list[Any]]] = []
Noise = Callable[[Any], Any]  # rounds a step's result in another way


def _unless_compared(x: float) -> float:
    return x if cut_short.get() is None else 0.0


# For what steers a loop, and has no twin in a run on floats that is cut short, such as a tangent.
unless_compared = Primitive("unless compared", _unless_compared, (flat,), form=lambda x: x)


def apply(
    rule: Primitive,
    operands: Sequence[Any],
    arrays: Sequence[NDArray[Any]],
    noise: Noise | None = None,
) -> Any:
    """One operation on floats and vectors of them. `noise` is for the steps inside a loop."""
    if isinstance(rule, Loop):
        return LoopRun(rule, operands, noise)
    if not isinstance(rule, Move) and not any(getattr(x, "ndim", 0) for x in operands):
        return rule.value(*map(float, operands))
    with np.errstate(all="ignore"):
        if isinstance(rule, Move):
            return _moved(rule, arrays, *operands)
        return on_arrays(rule, *operands)


def _moved(move: Move, arrays: Sequence[NDArray[Any]], x: Any = None, index: Any = None) -> Any:
    if move.kind == "source":
        return np.asarray(arrays[move.start], np.float64)
    if move.kind == "part":
        return x[move.start]
    given, length = move.given or 1, move.length or 1
    x, zeros = np.broadcast_to(x, given), np.zeros(length)
    match move.kind:
        case "peak":
            return float(x.max())
        case "sum":
            return float(x.sum())
        case "entry":
            return float(x[move.start])
        case "spread":
            return np.broadcast_to(x, length)
        case "pick":
            return x[move.start :: move.step][:length]
        case "gather":
            return x[np.broadcast_to(index, length).astype(np.int64)]
        case "view":
            return _on_grid(move, x).ravel()
        case "place" | "unit":
            zeros[move.start :: move.step][:given] = x
        case "scatter":
            np.add.at(zeros, np.broadcast_to(index, given).astype(np.int64), x)
        case "fold":
            summed = tuple([i for i, (_, stride) in enumerate(move.grid) if not stride])
            _on_grid(move, zeros)[...] = x.reshape([n for n, _ in move.grid]).sum(
                summed, keepdims=True
            )
    return zeros


def _on_grid(move: Move, vector: NDArray[Any]) -> NDArray[Any]:
    shape, strides = zip(*move.grid, strict=True)
    in_bytes = np.multiply(strides, vector.strides[0])
    return np.lib.stride_tricks.as_strided(vector[move.start :], shape, in_bytes)


class LoopRun:
    """A loop with its operands. It runs when a part is first asked for."""

    def __init__(self, loop: Loop, operands: Sequence[Any], noise: Noise | None = None) -> None:
        self.loop, self.operands, self._noise = loop, operands, noise
        self._parts: dict[int, Any] = {}

    def __getitem__(self, index: int) -> Any:
        if index not in self._parts and cut_short.get() is not None:
            self._parts[index] = self._after_first_turns(index)
        elif index not in self._parts:
            loop, is_history = self.loop, index in self.loop.history  # which may be large
            wanted = [i for i in range(loop.turns_made + 1) if (i in loop.history) == is_history]
            found = COMPILED_LOOPS[0](loop, self.operands, tuple(wanted))
            self._parts |= dict(zip(wanted, found, strict=True))
        return self._parts[index]

    def filled(self, stack: int) -> Any:
        """As much of it as the turns have written."""
        return self[stack][
            : int(self[self.loop.turns_made]) * (self.loop.output_lengths[stack] or 1)
        ]

    def order(self, count: int) -> range:
        return range(count)[:: -1 if self.loop.course.is_reversed else 1]

    def leaves_at(self, turn: Any, states: Sequence[Any]) -> list[Any]:
        """The body's inputs and constants."""
        loop, given = self.loop, self.operands
        rows = [piece_of(given[i], turn, loop.input_lengths[i]) for i in loop.rows]
        return [*states, *rows, *given[loop.rows.stop : -1], *loop.constants.tolist()]

    @cached_property
    def _first_turns(self) -> dict[int, list[Any]]:
        """The outputs of each."""
        loop, course = self.loop, self.loop.course
        states, made = list(self.operands[: loop.n_states]), dict[int, list[Any]]()
        for turn in self.order(min(int(self.operands[-1]), FIRST_TURNS)):
            if course.is_while and not states[0]:
                break
            held = self.leaves_at(turn, states)
            for _, rule, operands in loop.body.steps():
                result = apply(rule, [held[x] for x in operands], (), self._noise)
                held.append(self._noise(result) if self._noise else result)
            made[turn] = [held[slot] for slot in loop.body.outputs]
            states = made[turn][: loop.n_states]
        return made

    def _after_first_turns(self, index: int) -> Any:
        loop, course, made = self.loop, self.loop.course, self._first_turns
        if index not in loop.stacks:
            last = [self.operands, *made.values()][-1]
            return float(len(made)) if index == loop.turns_made else last[index]
        shape = FIRST_TURNS if course.is_open else course.most, loop.output_lengths[index] or 1
        refuse_unless_it_fits(shape[0] * shape[1])
        stack = np.zeros(shape) if course.is_derived or index in loop.history else np.ones(shape)
        for turn, outputs in made.items():
            stack[turn] = outputs[index]
        return stack.ravel()


def piece_of(stack: Any, turn: Any, length: int | None) -> Any:
    """What one turn reads or writes. For single numbers, `turn` may be a slice of many."""
    if not np.ndim(stack):
        return stack
    return stack[turn * length :][:length] if length else stack[turn]


def contents(
    outputs: Sequence[Value],
    arrays: Sequence[NDArray[Any]],
    is_known: Callable[[Value], bool] = lambda node: False,
    adjust: Callable[[Value, Any], Any] = lambda node, held: held,
    noise: Noise | None = None,
) -> Iterator[tuple[Value, list[Any], Any]]:
    """Each node behind `outputs` in order, with what its operands hold and what it does.

    The walk stops at nodes whose own number `is_known` to be right.
    """
    uses: Counter[Value] = Counter()
    order = list(dict.fromkeys(outputs))
    seen = set(order)
    for node in order:  # grows as it goes
        for operand in node.inputs:
            uses[operand] += 1
            if operand not in seen and not is_known(operand):
                seen.add(operand)
                order.append(operand)
    held: dict[Value, Any] = {}
    for node in sorted(order, key=lambda x: x._serial):
        operands = [held.get(x, x._number) if isinstance(x, Value) else x for x in node._operands]
        result = apply(node._rule, operands, arrays, noise) if node._rule else node._number
        held[node] = adjust(node, result)
        yield node, operands, held[node]
        for operand in node.inputs:
            uses[operand] -= 1
            if not uses[operand]:
                held.pop(operand, None)
