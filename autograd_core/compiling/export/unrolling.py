"""Writes a whole tape for `export`. Vectors are unrolled, and loops and layers stay loops.

tracing/vectors/replay.py says what each move and each loop means.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import ops
from ...rule import Primitive
from ...tape.source.writer import MOST_LINES, Number, Variable, Writer
from ...tape.structure import Structure
from ...tracing.vectors.loop import Loop
from ...tracing.vectors.moves import Move, lengths_of
from ...tracing.vectors.replay import apply
from .doubts import Doubts

# A vector is a mapping from positions to numbers, which leaves out those known to be 0. A number
# in its place is the same in every row.
Vector = Mapping[int, Number]
_SMALLEST_LAYER = 64  # weights
_BACKWARD_WHILE = (
    "export cannot write the reverse derivative of a while_loop, which must keep an unknown number "
    "of turns. Use jvp, or a scan of a fixed length. solve_ivp, quad and expm hold such a loop."
)


class _Stack(Mapping[int, Number]):
    """A vector that is in an array, which a loop can read with no copy."""

    def __init__(self, writer: Writer, name: str, size: int) -> None:
        self.writer, self.name, self.size = writer, name, size

    def __getitem__(self, position: int) -> Number:
        return Variable(self.writer, f"{self.name}[{position}]")

    def __iter__(self) -> Iterator[int]:
        return iter(_positions(self.size))

    def __len__(self) -> int:
        return self.size


def _positions(length: int) -> range:
    if length > MOST_LINES:
        raise ValueError(f"export takes arrays of up to {MOST_LINES:,} numbers, got {length:,}")
    return range(length)


def entry(x: Any, position: int) -> Any:
    return x.get(position, 0.0) if isinstance(x, Mapping) else x


def entries(x: Any, length: int | None) -> list[Any]:
    return [entry(x, i) for i in _positions(length or 1)]


def _cut(numbers: Sequence[Any], lengths: Sequence[int | None]) -> list[Any]:
    rest = iter(numbers)
    return [dict(zip(range(n), rest, strict=False)) if n else next(rest) for n in lengths]


class Unroller:
    def __init__(self, writer: Writer, arrays: Sequence[NDArray[Any]], doubts: Doubts) -> None:
        self.writer, self.arrays, self.doubts = writer, arrays, doubts

    def outputs(
        self, tape: Structure, leaves: Sequence[Any], of_inputs: Sequence[int | None] = ()
    ) -> list[list[Number]]:
        """The numbers of each."""
        held, lengths = dict(enumerate(leaves)), lengths_of(tape, of_inputs)
        layers = _layers(tape, held, lengths)
        for slot, rule, operands in tape.steps():
            given = [held[x] for x in operands]
            if slot in layers:
                inputs, rows = layers[slot]
                sums = self._layer([held[x] for x in inputs], list(rows.values()))
                held |= dict(zip(rows, sums, strict=True))
            elif isinstance(rule, Loop):
                held[slot] = self._loop(rule, given)
            elif isinstance(rule, Move):
                held[slot] = self._moved(rule, *given)
            elif slot not in held:
                held[slot] = self._each_row(rule, given, lengths[slot])
        return [entries(held[slot], lengths[slot]) for slot in tape.outputs]

    def _each_row(self, rule: Primitive, given: list[Any], length: int | None) -> Any:
        if length and rule in (ops.add, ops.TOTAL) and all(type(x) is dict for x in given):
            return self._added([pair for x in given for pair in x.items()])
        if length:
            rows = ([entry(x, i) for x in given] for i in _positions(length))
            return dict(enumerate(self._each_row(rule, row, None) for row in rows))
        return self.doubts.apply(rule, given)

    def _added(self, pairs: Sequence[tuple[int, Number]]) -> Vector:
        terms = defaultdict(list)
        for position, x in pairs:
            terms[position].append(x)
        return {i: self.writer.apply(ops.TOTAL, x) if x[1:] else x[0] for i, x in terms.items()}

    def _moved(self, move: Move, x: Any = None, index: Any = None) -> Any:
        given, length = move.given or 1, move.length or 1
        match move.kind:
            case "source":
                return dict(enumerate(self.arrays[move.start].astype(float).tolist()))
            case "part":
                return x[move.start]
            case "spread":
                return x
            case "entry":
                return entry(x, move.start)
            case "peak":
                return reduce(ops.maximum, entries(x, given))
            case "sum":
                return self.writer.apply(ops.TOTAL, entries(x, given))
            case "gather":
                return dict(enumerate(self._taken(x, given, at) for at in entries(index, length)))
            case "scatter":
                pairs = zip(entries(index, given), entries(x, given), strict=True)
                return self._added([put for at, y in pairs for put in self._put(y, length, at)])
            case "pick" | "view":
                return {i: entry(x, at) for i, at in enumerate(_sources(move))}
        return self._added(list(zip(_sources(move.transpose), entries(x, given), strict=True)))

    def _in_range(self, at: Number, size: int) -> Any:
        self.writer.refuse_if(1.0 - ops.less_equal(-float(size), at) * ops.less(at, float(size)))
        return at + ops.select(ops.less(at, 0.0), float(size), 0.0)

    def _taken(self, x: Any, size: int, at: Number) -> Any:
        if isinstance(at := self._in_range(at, size), Variable):
            return self.writer.apply(ops.TAKE, [at, *entries(x, size)])
        return entry(x, int(at))

    def _put(self, y: Number, size: int, at: Number) -> list[tuple[int, Number]]:
        if isinstance(at := self._in_range(at, size), Variable):
            return [(i, ops.select(ops.equal(at, float(i)), y, 0.0)) for i in _positions(size)]
        return [(int(at), y)]

    def _layer(self, inputs: list[Number], rows: list[list[float]]) -> list[Variable]:
        """Each row holds a weight for each input, and then a bias."""
        writer, width = self.writer, len(inputs)
        table = writer.array([weight for row in rows for weight in row])
        x, sums = writer.array(inputs), writer.zeros(len(rows))
        with writer.loop(len(rows)) as i:
            row = f"{table}[{i} * {width + 1}"
            with writer.loop(width) as j:
                writer.write(sums, f"{sums}[{i}] += {row} + {j}] * {x}[{j}];")
            writer.write(sums, f"{sums}[{i}] += {row} + {width}];")
        return [Variable(writer, f"{sums}[{k}]") for k in range(len(rows))]

    def _loop(self, loop: Loop, given: list[Any]) -> list[Any]:
        """Its parts."""
        writer, course, lengths, turns = self.writer, loop.course, loop.input_lengths, given[-1]
        of_states, sizes = lengths[: loop.n_states], [n or 1 for n in loop.output_lengths]
        first = [x for i, n in enumerate(of_states) for x in entries(given[i], n)]
        states, made = list(map(writer.state, first)), writer.state(0.0)
        rows = {i: self._stack(given[i], course.most * (lengths[i] or 1)) for i in loop.rows}
        stacks = {i: writer.zeros(course.most * sizes[i]) for i in loop.stacks}
        with writer.loop(turns) as counter:
            if course.is_open and course.is_reversed:
                writer.obstacles[counter] = _BACKWARD_WHILE
            last = f"({writer.language.whole}{writer.text(turns)} - 1 - {counter})"
            turn = last if course.is_reversed else counter
            leaves = _cut(list(map(writer.named, states)), of_states)
            if course.is_while:
                writer.stop_unless(leaves[0])
            for i, stack in rows.items():
                size = lengths[i] or 1
                piece = (writer.value(f"{stack}[{turn} * {size} + {k}]") for k in range(size))
                leaves += _cut(list(piece), [lengths[i]]) if stack else [given[i]]
            leaves += [*given[loop.rows.stop : -1], *loop.constants.tolist()]
            outputs = self.outputs(loop.body, leaves, lengths)
            for i, stack in stacks.items():
                for k, x in enumerate(outputs[i]):
                    writer.write(stack, f"{stack}[{turn} * {sizes[i]} + {k}] = {writer.text(x)};")
            news = [x for output in outputs[: loop.n_states] for x in output]
            writer.assign([*states, made], [*news, made + 1.0])
        filled = [_Stack(writer, name, course.most * sizes[i]) for i, name in stacks.items()]
        return [*_cut(states, of_states), *filled, made]

    def _stack(self, x: Any, size: int) -> str | None:
        if isinstance(x, _Stack):
            return x.name
        return self.writer.array(entries(x, size)) if isinstance(x, Mapping) else None


def _sources(move: Move) -> list[int]:
    """For each row of a pick, an entry or a view, the row that it comes from."""
    _positions(move.length or 1)
    return [*np.ravel(apply(move, [np.arange(move.given or 1)], ())).astype(int).tolist()]


def _layers(
    tape: Structure, leaves: dict[int, Any], lengths: Sequence[int | None]
) -> dict[int, tuple[tuple[int, ...], dict[int, list[float]]]]:
    """Dot products of constants with the same inputs. By the first: those inputs, and each row."""
    found: dict[tuple[int, ...], dict[int, list[float]]] = defaultdict(dict)
    for slot, rule, operands in tape.steps():
        if rule is ops.DOT and not lengths[slot]:
            half = len(operands) // 2
            left, right = operands[:half], operands[half:-1]
            for weights, inputs in ((left, right), (right, left)):
                row = [leaves.get(x) for x in [*weights, operands[-1]]]
                if all(type(x) is float for x in row):
                    found[tuple(inputs)][slot] = row  # type: ignore[assignment]
                    break
    large = {x: rows for x, rows in found.items() if len(x) * len(rows) >= _SMALLEST_LAYER}
    return {min(rows): (inputs, rows) for inputs, rows in large.items()}
