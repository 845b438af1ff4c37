"""`Writer` turns arithmetic on its `Variable`s into lines of C or JavaScript.

Each line serves one name. Only the lines whose names the results depend on are written out.
"""

from __future__ import annotations

import math
import re
import textwrap
from collections import ChainMap, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from itertools import count
from typing import Any, NamedTuple

from ... import ops
from ...rule import Primitive
from ..rules import FIXED_POWERS
from ..scalar import Routine, Scalar
from .languages import Language

MOST_LINES = MOST_STORED = 100_000  # the arrays are on C's stack
_INFIX = (ops.add, ops.subtract, ops.multiply, ops.divide)
_NAME = re.compile(r"\b[aistv]\d+\b")  # an array, a counter, a state, a table or a value
_ALWAYS = "always"


@dataclass(frozen=True, eq=False)
class Variable(Scalar):
    """A number in the source."""

    writer: Writer
    name: str

    def _apply(self, rule: Primitive, operands: Sequence[Any]) -> Any:
        return self.writer.apply(rule, operands)

    def _run(self, routine: Routine, operands: Sequence[Any]) -> list[Any]:
        key = routine, *map(self.writer.text, operands)
        return list(self.writer.once(key, lambda: routine(list(map(self.writer.named, operands)))))

    def _while(self, condition: Any, step: Any, state: list[Any], most: int) -> list[Any]:
        writer = self.writer
        states = list(map(writer.state, state))
        with writer.loop(most):
            now = list(map(writer.named, states))
            writer.stop_unless(condition(now))
            writer.assign(states, step(now))
        return states


Number = Variable | float


class _Line(NamedTuple):
    serves: str
    text: str
    loops: tuple[str, ...]  # the counters of those that it is in


class Writer:
    def __init__(self, language: Language) -> None:
        self.language = language
        self.obstacles: dict[str, str] = {}  # the names that must not be needed, and why
        self._lines: list[_Line] = []
        self._tables: dict[str, str] = {}
        self._sizes: dict[str, int] = {}  # of the arrays
        self._known: ChainMap[Hashable, Any] = ChainMap()  # with a layer for each open loop
        self._loops: tuple[str, ...] = ()
        self._serials = count()

    def text(self, number: Number) -> str:
        if isinstance(number, Variable):
            return number.name
        text = repr(float(number)).replace("inf", self.language.infinity)
        return self.language.nan if math.isnan(number) else f"({text})" if text[0] == "-" else text

    def once(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if key not in self._known:
            self._known[key] = make()
        return self._known[key]

    def write(self, serves: str, text: str) -> None:
        if len(self._lines) > 5 * MOST_LINES:  # without waiting to see how many are needed
            raise ValueError(_too_long())
        self._lines.append(_Line(serves, text, self._loops))

    def _declared(self, letter: str, keyword: str, expression: str) -> Variable:
        name = f"{letter}{next(self._serials)}"
        self.write(name, f"{keyword} {name} = {expression};")
        return Variable(self, name)

    def value(self, expression: str) -> Any:
        """Each expression is worked out once."""
        keyword = self.language.constant
        return self.once(expression, lambda: self._declared("v", keyword, expression))

    def named(self, number: Number) -> Any:
        """A copy, which keeps its number when a state goes on to the next."""
        return self._declared("v", self.language.constant, self.text(number))

    def state(self, first: Number) -> Variable:
        return self._declared("s", self.language.variable, self.text(first))

    def assign(self, states: Sequence[Variable], numbers: Sequence[Number]) -> None:
        for state, number in zip(states, numbers, strict=True):
            self.write(state.name, f"{state.name} = {self.text(number)};")

    def zeros(self, size: int) -> str:
        self._sizes[name := f"a{next(self._serials)}"] = size
        self.write(name, self.language.array.format(name=name, size=size))
        return name

    def array(self, numbers: Sequence[Number]) -> Any:
        """Its name. One that holds only constants is a table, outside the function."""
        texts = tuple(map(self.text, numbers))

        def make() -> str:
            if not any(isinstance(x, Variable) for x in numbers):
                name, listed = f"t{next(self._serials)}", textwrap.fill(", ".join(texts), 100)
                table = self.language.table.format(name=name, size=len(texts), numbers=listed)
                self._tables[name] = table
                return name
            name = self.zeros(len(texts))
            for i, text in enumerate(texts):
                self.write(name, f"{name}[{i}] = {text};")
            return name

        is_input = all(text == f"x[{i}]" for i, text in enumerate(texts))
        return "x" if is_input else self.once(texts, make)

    @contextmanager
    def loop(self, turns: Number) -> Iterator[str]:
        """What is written meanwhile is the body. This gives the counter's name."""
        i, outer = f"i{next(self._serials)}", self._loops
        end = turns.name if isinstance(turns, Variable) else int(turns)
        self.write(i, f"for ({self.language.counter} {i} = 0; {i} < {end}; {i}++) {{")
        self._loops, self._known = (*outer, i), self._known.new_child()
        yield i
        self._loops, self._known = outer, self._known.parents
        self.write(i, "}")

    def stop_unless(self, condition: Number) -> None:
        self.write(self._loops[-1], f"if ({self.text(condition)} == 0) break;")

    def refuse_if(self, condition: Number) -> None:
        """`condition` is 1 or 0."""
        if isinstance(condition, Variable) or condition:
            self.write(_ALWAYS, f"if ({self.text(condition)}) {self.language.refuse}")

    def apply(self, rule: Primitive, operands: Sequence[Number]) -> Any:
        if rule in FIXED_POWERS.values():
            rule = ops.power
        if not any(isinstance(x, Variable) for x in operands):
            return rule.value(*operands)  # type: ignore[arg-type]
        if rule.form:
            return rule.form(*operands)
        if not rule._is_built_in:
            return _run_users_forward(rule, operands)
        if rule in (ops.identity, ops.stop_gradient) or (
            rule is ops.power and self.text(operands[1]) == "1.0"
        ):
            return operands[0]
        if rule is ops.PEAK:
            return reduce(ops.maximum, operands)
        return self.value(self._expression(rule, operands))

    def _expression(self, rule: Primitive, operands: Sequence[Number]) -> str:
        texts = list(map(self.text, operands))
        if rule is ops.DOT:
            half = len(texts) // 2
            return " + ".join([*map("{} * {}".format, texts[:half], texts[half:-1]), texts[-1]])
        if rule is ops.TAKE:
            array, size = self.array(operands[1:]), len(operands) - 1
            return self.language.take.format(position=texts[0], array=array, size=size)
        if rule is ops.TOTAL or rule in _INFIX:
            return f" {rule.symbol or '+'} ".join(texts)
        if rule is ops.negative:
            return f"-{texts[0]}"
        if rule is ops.power and texts[1] == "2.0":
            return f"{texts[0]} * {texts[0]}"
        return self.language.call.format(rule.name, ", ".join(texts))

    def source(self, results: Sequence[Number]) -> tuple[list[str], str]:
        """The tables, and the lines that write `results` to `out`, which may be the inputs."""
        texts = [self.value(x).name if "[" in x else x for x in map(self.text, results)]
        lines = self._lines + [_Line(_ALWAYS, f"out[{i}] = {x};", ()) for i, x in enumerate(texts)]
        needed = _needed_names(lines)
        for name in needed & self.obstacles.keys():
            raise ValueError(self.obstacles[name])
        if (stored := sum(self._sizes.get(name, 0) for name in needed)) > MOST_STORED:
            raise ValueError(
                f"the source would keep {stored:,} numbers in arrays, and the limit is "
                f"{MOST_STORED:,}. A derivative of a loop keeps the state of every turn: give it "
                "fewer turns, or a smaller max_steps."
            )
        if len(lines := [x for x in lines if x.serves in needed]) > MOST_LINES:
            raise ValueError(_too_long())
        tables = [table for name, table in self._tables.items() if name in needed]
        return tables, "\n".join("  " * (1 + len(x.loops)) + x.text for x in lines)


def _needed_names(lines: Sequence[_Line]) -> set[str]:
    reads: dict[str, list[str]] = defaultdict(list)
    for line in lines:
        reads[line.serves] += [*_NAME.findall(line.text), *line.loops]
    needed, waiting = {_ALWAYS}, [_ALWAYS]
    while waiting:
        waiting += (found := set(reads[waiting.pop()]) - needed)
        needed |= found
    return needed


def _too_long() -> str:
    return (
        f"the source would be longer than its limit of {MOST_LINES:,} lines. Arrays and Python's "
        "loops are written out number by number: use smaller arrays, or autograd_core.scan."
    )


def _run_users_forward(rule: Primitive, operands: Sequence[Number]) -> Number:
    """A primitive that is written with arithmetic and our functions writes itself out."""
    try:
        result = rule.forward.function(*operands)  # type: ignore[attr-defined]
        return result if isinstance(result, Variable) else float(result)
    except Exception:
        raise ValueError(
            f"the primitive {rule.name.rstrip('′')} cannot run in a page or be exported, where "
            "there is no Python. Write it and its partials with arithmetic and autograd_core's "
            "functions, and no `if`."
        ) from None
