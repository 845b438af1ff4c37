"""Running code with denormal numbers taken as 0. They can be a hundred times slower than others.

In float32 they begin at 1e-38, which an optimiser's decaying averages soon reach.
"""

from __future__ import annotations

from .ir import Function
from .machine import Target
from .registers import Int, Int32, Pointer

_X86_FLAGS, _ARM_FLAG = 0x8040, 1 << 24  # flush results to zero, and read operands as zero


def without_denormals(callee: Function, name: str, target: Target) -> Function:
    """The same function. It leaves the thread's floating-point mode as it found it."""
    function = callee.module.function(name, *[x.element for x in callee.parameters])

    def call(returns: str, intrinsic: str, *arguments: object) -> str:
        return function.external(returns, f"llvm.{intrinsic}", *arguments)

    if target.triple.startswith("x86_64"):
        cell = Pointer(function, function.emit("alloca i32"))
        function.do(call("void", "x86.sse.stmxcsr", cell))
        mode = cell.load(Int32)
        cell.store(mode.binary("or", _X86_FLAGS))
        function.do(call("void", "x86.sse.ldmxcsr", cell))
        function.call(callee, *function.parameters)
        cell.store(mode)
        function.do(call("void", "x86.sse.ldmxcsr", cell))
    elif target.triple.startswith(("aarch64", "arm64")):
        before = Int(function, function.emit(call("i64", "aarch64.get.fpcr")))
        function.do(call("void", "aarch64.set.fpcr", before.binary("or", _ARM_FLAG)))
        function.call(callee, *function.parameters)
        function.do(call("void", "aarch64.set.fpcr", before))
    else:
        function.call(callee, *function.parameters)
    return function
