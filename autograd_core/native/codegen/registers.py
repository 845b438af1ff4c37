"""Registers: the values in LLVM IR, with Python's operators. real.py has the one for floats."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from .ir import Function

Carried = TypeVar("Carried", bound="Register")


def vector_of(element: str, lanes: int) -> str:
    return element if lanes == 1 else f"<{lanes} x {element}>"


def literal(element: str, text: str, lanes: int) -> str:
    return text if lanes == 1 else f"splat ({element} {text})"


def double_literal(number: float, lanes: int, element: str = "double") -> str:
    return literal(element, "0x" + struct.pack(">d", number).hex(), lanes)


@dataclass(eq=False)
class Register:
    function: Function
    name: str
    lanes: int = 1
    element = "i64"

    @property
    def ir_type(self) -> str:
        return vector_of(self.element, self.lanes)

    def __str__(self) -> str:
        return f"{self.ir_type} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("a register has no value to branch on")

    def renamed(self: Carried, name: str) -> Carried:
        return type(self)(self.function, name, self.lanes)

    def like(self: Carried, other: Any) -> Carried:
        """`other` as a register of this type."""
        if isinstance(other, Register):
            return other  # type: ignore[return-value]
        return self.renamed(literal(self.element, str(other), self.lanes))

    def binary(self: Carried, opcode: str, other: Any) -> Carried:
        return self.renamed(self.function.pure(f"{opcode} {self}, {self.like(other).name}"))

    def compare(self, opcode: str, other: Any) -> Mask:
        name = self.function.pure(f"{opcode} {self}, {self.like(other).name}")
        return Mask(self.function, name, self.lanes)

    def cast(self, opcode: str, kind: type[Carried]) -> Carried:
        name = self.function.pure(f"{opcode} {self} to {vector_of(kind.element, self.lanes)}")
        return kind(self.function, name, self.lanes)

    def shuffle(self: Carried, other: Carried, picks: Sequence[int]) -> Carried:
        """The lanes at `picks`, counting through this register and on through `other`."""
        indices = f"<{len(picks)} x i32> <{', '.join(f'i32 {pick}' for pick in picks)}>"
        name = self.function.pure(f"shufflevector {self}, {other}, {indices}")
        return type(self)(self.function, name, len(picks))

    def lane(self: Carried, index: Int | int) -> Carried:
        if self.lanes == 1:
            return self
        name = self.function.pure(f"extractelement {self}, {self.function.integer(index)}")
        return type(self)(self.function, name)

    def with_lane(self: Carried, index: Int | int, scalar: Carried) -> Carried:
        if self.lanes == 1:
            return scalar
        where = self.function.integer(index)
        return self.renamed(self.function.pure(f"insertelement {self}, {scalar}, {where}"))

    def broadcast(self: Carried, lanes: int) -> Carried:
        if lanes == 1:
            return self
        first = type(self)(self.function, "poison", lanes).with_lane(0, self)
        return first.shuffle(first, [0] * lanes)


class Mask(Register):
    element = "i1"

    def __and__(self, other: Mask) -> Mask:
        return self.binary("and", other)

    def __or__(self, other: Mask) -> Mask:
        return self.binary("or", other)

    def choose(self, a: Any, b: Any) -> Any:
        """`a` in the lanes where the mask holds, else `b`. At least one is a register."""
        model = a if isinstance(a, Register) else b
        return model.renamed(self.function.pure(f"select {self}, {model.like(a)}, {model.like(b)}"))


class Int(Register):
    def __add__(self, other: Int | int) -> Int:
        return self.binary("add", other)

    def __sub__(self, other: Int | int) -> Int:
        return self.binary("sub", other)

    def __mul__(self, other: Int | int) -> Int:
        return self.binary("mul", other)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: int) -> Int:
        return self.like(other) - self

    def __lt__(self, other: Int | int) -> Mask:
        return self.compare("icmp slt", other)

    def __gt__(self, other: Int | int) -> Mask:
        return self.compare("icmp sgt", other)

    def equals(self, other: Int | int) -> Mask:
        return self.compare("icmp eq", other)

    def at_most(self, limit: Int | int) -> Int:
        smaller: Int = (self < limit).choose(self, limit)
        return smaller


class Int32(Int):
    element = "i32"


class Int8(Int):
    element = "i8"


class Pointer(Register):
    """An address. Offsets count cells, which have eight bytes unless a subclass says otherwise."""

    element, cell = "ptr", "double"

    def __add__(self, cells: Int | int) -> Pointer:
        if isinstance(cells, int) and cells == 0:
            return self
        offset = self.function.integer(cells)
        return self.renamed(self.function.pure(f"getelementptr {self.cell}, {self}, {offset}"))

    def load(self, kind: type[Carried], lanes: int = 1) -> Carried:
        loaded = self.function.emit(f"load {vector_of(kind.element, lanes)}, {self}, align 1")
        return kind(self.function, loaded, lanes)

    def __getitem__(self, index: Int | int) -> Int:
        return (self + index).load(Int)

    def store(self, value: Register) -> None:
        self.function.do(f"store {value}, {self}, align 1")

    def prefetch(self) -> None:
        """Ask for the cache line in advance. This is safe at any address."""
        arguments = (self, "i32 0", "i32 2", "i32 1")
        self.function.do(self.function.external("void", "llvm.prefetch.p0", *arguments))


def lanes_below(function: Function, count: Int | int, lanes: int) -> Mask:
    """True in the first `count` lanes."""
    numbers = ", ".join(f"i64 {lane}" for lane in range(lanes))
    indices = Int(function, f"<{numbers}>" if lanes > 1 else "0", lanes)
    return indices < (count.broadcast(lanes) if isinstance(count, Int) else count)
