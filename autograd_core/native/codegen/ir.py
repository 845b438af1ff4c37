"""A small writer of LLVM IR, so that a kernel reads like the loop it emits.

It writes text, which is several times quicker than building llvmlite's object tree.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

from .registers import Carried, Int, Mask, Pointer, Register


class Mode(NamedTuple):
    """How arithmetic is written. See `Function.using`."""

    exact: bool = False  # call libm, as eager code does, for exp, log and the rest
    contract: bool = False  # let a multiply and an add fuse
    live_lanes: Int | None = None  # lanes beyond these hold no real data


class IRModule:
    def __init__(self, has_avx512: bool = False) -> None:
        self.has_avx512 = has_avx512
        self.definitions: list[Function] = []
        self.declarations: dict[str, None] = {}
        self.externals: set[str] = set()  # the names of the intrinsics and C functions it calls
        self.callbacks: list[object] = []  # Python functions that the code calls
        self.subroutines: dict[object, Any] = {}  # see loops.py

    def function(self, name: str, *parameters: str, internal: bool = False) -> Function:
        self.definitions.append(Function(self, name, parameters, internal))
        return self.definitions[-1]

    def lower(self, rule: Any, operands: list[Any]) -> Any:
        """Emit a primitive applied to registers."""
        raise TypeError(f"arithmetic on reals needs a MathModule, got {rule!r} in a plain Module")

    def __str__(self) -> str:
        attributes = (
            'attributes #0 = { nounwind "min-legal-vector-width"="512" '
            '"prefer-vector-width"="512" }'
        )
        return "\n".join([*self.declarations, *map(str, self.definitions), attributes])


class Function:
    """A function that returns an integer. Its parameters are `ptr` or `i64`."""

    def __init__(self, module: IRModule, name: str, types: Sequence[str], internal: bool) -> None:
        self.module, self.name, self.internal = module, name, internal
        self.parameters: list[Any] = [
            Pointer(self, f"%p{i}") if kind == "ptr" else Int(self, f"%p{i}")
            for i, kind in enumerate(types)
        ]
        self.lines: list[str] = []
        self.block = "entry"
        self.known: dict[str, str] = {}  # pure instructions whose results are at hand
        self.mode = Mode()

    def __str__(self) -> str:
        linkage = "internal " if self.internal else ""
        head = f"define {linkage}i64 @{self.name}({', '.join(map(str, self.parameters))}) #0 {{"
        return "\n".join([head, "entry:", *self.lines, "ret i64 0", "}"])

    def do(self, instruction: str) -> None:
        self.lines.append(instruction)

    def emit(self, instruction: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def pure(self, instruction: str) -> str:
        """`emit`, unless the same instruction has been computed already."""
        if instruction not in self.known:
            self.known[instruction] = self.emit(instruction)
        return self.known[instruction]

    def external(self, returns: str, name: str, *arguments: object) -> str:
        """The text of a call to an intrinsic or a C function."""
        types = ", ".join(getattr(x, "ir_type", None) or str(x).split()[0] for x in arguments)
        self.module.declarations[f"declare {returns} @{name}({types})"] = None
        self.module.externals.add(name)
        return f"call {returns} @{name}({', '.join(map(str, arguments))})"

    def call(self, callee: Function, *arguments: Register | int) -> Int:
        listed = ", ".join(str(self.integer(x) if isinstance(x, int) else x) for x in arguments)
        return Int(self, self.emit(f"call i64 @{callee.name}({listed}) noinline"))

    def integer(self, number: Int | int) -> Int:
        return number if isinstance(number, Int) else Int(self, str(number))

    def label(self) -> str:
        self.lines.append("")
        return f"b{len(self.lines)}"

    def enter(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.block = label

    @contextmanager
    def using(self, mode: Mode) -> Iterator[None]:
        outside, self.mode = self.mode, mode
        yield
        self.mode = outside

    @contextmanager
    def scope(self) -> Iterator[None]:
        """What is computed inside may not have run once we are outside."""
        outside = dict(self.known)
        yield
        self.known = outside

    @contextmanager
    def when(self, condition: Mask) -> Iterator[None]:
        then, after = self.label(), self.label()
        self.do(f"br {condition}, label %{then}, label %{after}")
        self.enter(then)
        with self.scope():
            yield
        self.do(f"br label %{after}")
        self.enter(after)

    def conditional(
        self, condition: Mask, then: Callable[[], Carried], otherwise: Carried
    ) -> Carried:
        """`then() if condition else otherwise`. Unlike `Mask.choose`, it skips the work."""
        before = self.block
        with self.when(condition):
            result, inside = then(), self.block
        arms = f"[{result.name}, %{inside}], [{otherwise.name}, %{before}]"
        return result.renamed(self.emit(f"phi {result.ir_type} {arms}"))

    def leave(self, result: Int | int) -> None:
        self.do(f"ret {self.integer(result)}")
        self.enter(self.label())  # never reached

    def return_if(self, condition: Mask, result: int) -> None:
        with self.when(condition):
            self.leave(result)

    def switch(self, choice: Int, cases: Sequence[Callable[[], object]]) -> None:
        labels, never, after = [self.label() for _ in cases], self.label(), self.label()
        targets = " ".join(f"i64 {i}, label %{label}" for i, label in enumerate(labels))
        self.do(f"switch {choice}, label %{never} [{targets}]")
        for label, case in zip(labels, cases, strict=True):
            self.enter(label)
            with self.scope():
                case()
            self.do(f"br label %{after}")
        self.enter(never)
        self.do("unreachable")
        self.enter(after)

    @contextmanager
    def _carrying(
        self,
        start: Int | int,
        stop: Int | int,
        step: Int | int,
        state: list[Any],
        only_while: Callable[[list[Any]], Mask] | None = None,
    ) -> Iterator[Int]:
        """A loop whose body replaces the registers in `state`. It ends with their last values."""
        before, body, after = self.block, self.label(), self.label()
        initial = [self.integer(start), *state]
        self.do(f"br {initial[0] < stop}, label %{body}, label %{after}")
        self.enter(body)
        first_phi = len(self.lines)
        index, *state[:] = current = [x.renamed(self.emit("")) for x in initial]
        with self.scope():
            yield index
            final = [index + step, *state]
            again = (final[0] < stop) & only_while(state) if only_while else final[0] < stop
            self.do(f"br {again}, label %{body}, label %{after}")
        phis = [
            f"phi {a.ir_type} [{a.name}, %{before}], [{b.name}, %{self.block}]"
            for a, b in zip(initial, final, strict=True)
        ]
        for line, (register, phi) in enumerate(zip(current, phis, strict=True), first_phi):
            self.lines[line] = f"{register.name} = {phi}"
        self.enter(after)
        state[:] = [x.renamed(self.emit(phi)) for x, phi in zip(state, phis[1:], strict=True)]

    @contextmanager
    def loop(self, stop: Int | int, step: Int | int = 1, start: Int | int = 0) -> Iterator[Any]:
        """`for i in range(start, stop, step)`."""
        if isinstance(stop, int) and isinstance(start, int) and isinstance(step, int):
            if len(range(start, stop, step)) == 1:
                yield start
                return
        with self._carrying(start, stop, step, []) as index:
            yield index

    def forever(self) -> AbstractContextManager[Int]:
        return self._carrying(0, 1, 0, [])

    def fold(
        self,
        stop: Int | int,
        initial: Sequence[Carried],
        body: Callable[[Int, list[Carried]], Sequence[Carried]],
        step: int = 1,
        start: Int | int = 0,
        only_while: Callable[[list[Carried]], Mask] | None = None,
    ) -> list[Carried]:
        """`for i in range(start, stop, step): state = body(i, state)`, in registers.

        After each turn, it stops early unless `only_while(state)`.
        """
        state = list(initial)
        with self._carrying(start, stop, step, state, only_while) as index:
            state[:] = body(index, list(state))
        return state


class Subroutine(Function):
    """An internal function from registers to a result of any type."""

    def __init__(self, module: IRModule, name: str, mode: Mode, attributes: str = "#0") -> None:
        super().__init__(module, name, (), internal=True)
        self.mode, self.attributes, self.returns = mode, attributes, "void"

    def finish(self, ir_type: str, result: str) -> None:
        self.returns = ir_type
        self.do(f"ret {ir_type} {result}")

    def signature(self, registers: Sequence[Register]) -> str:
        return f"{self.returns} @{self.name}({', '.join(map(str, registers))})"

    def __str__(self) -> str:
        head = f"define internal {self.signature(self.parameters)} {self.attributes} {{"
        return "\n".join([head, "entry:", *self.lines, "}"])
