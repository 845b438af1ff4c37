"""From IR text to functions that Python can call."""

from __future__ import annotations

import ctypes
import os
import threading
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .ir import IRModule
from .symbols import addresses

CACHE_LINE = 8  # in float64 cells


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: str
    lanes: int  # numbers in a vector register
    registers: int
    is_single: bool = False  # whether those are float32s

    def in_singles(self) -> Target:
        return replace(self, lanes=2 * self.lanes, is_single=True)

    @property
    def line(self) -> int:
        """The numbers in a cache line."""
        return CACHE_LINE * (1 + self.is_single)

    @property
    def has_avx512(self) -> bool:
        return self.lanes == self.line


# A forked child has one thread, so a lock that another held would stay taken, and what it guards
# half done. So `fork` waits for these: ours, held while LLVM loads, and then llvmlite's own.
_locks: list[Any] = [threading.RLock()]


@cache
def _llvm() -> Any:
    with _locks[0]:
        import llvmlite.binding as llvm

        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        _locks[1:] = [llvm.ffi.lib._lock]
    return llvm


def _take_locks() -> None:
    for lock in _locks:
        lock.__enter__()


def _release_locks() -> None:
    for lock in reversed(_locks):
        lock.__exit__(None, None, None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_take_locks, after_in_parent=_release_locks, after_in_child=_release_locks
    )


@cache
def host() -> Target:
    llvm = _llvm()
    triple, features = llvm.get_process_triple(), llvm.get_host_cpu_features()
    lanes = 8 if features.get("avx512f") else 4 if features.get("avx") else 2
    registers = 32 if lanes == 8 or triple.startswith(("aarch64", "arm64")) else 16
    return Target(triple, llvm.get_host_cpu_name(), features.flatten(), lanes, registers)


chosen_target: ContextVar[Target | None] = ContextVar("chosen_target", default=None)


def current_target() -> Target:
    return chosen_target.get() or host()


def _parse(module: IRModule, target: Target, effort: int) -> tuple[Any, Any, Any]:
    llvm = _llvm()
    # LLVM never frees what a context has seen, so each module gets its own.
    context = llvm.create_context()
    parsed = llvm.parse_assembly(str(module), context)
    parsed.triple = target.triple
    parsed.verify()
    machine = llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=target.features, opt=effort, jit=True
    )
    return context, parsed, machine


def assembly(module: IRModule, target: Target) -> str:
    _, parsed, machine = _parse(module, target, effort=2)
    return str(machine.emit_assembly(parsed))


class Code:
    """Machine code, which lives as long as this object or a function taken from it."""

    def __init__(self, module: IRModule, target: Target, effort: int = 2) -> None:
        # Each time, since the table is the process's, and Numba writes in it too.
        for name, address in addresses(module.externals).items():
            _llvm().add_symbol(name, address)
        context, parsed, machine = _parse(module, target, effort)
        self._engine = _llvm().create_mcjit_compiler(parsed, machine)
        weakref.finalize(self, _free, self._engine, context).atexit = False
        self._engine.finalize_object()
        self._arities = {function.name: len(function.parameters) for function in module.definitions}
        self._callbacks = module.callbacks
        self.calls_python = bool(module.callbacks)

    def function(self, name: str) -> Callable[..., int]:
        """The function called `name`. Its arguments are integers and addresses."""
        # Code that never calls Python runs without the GIL.
        prototype = ctypes.PYFUNCTYPE if self.calls_python else ctypes.CFUNCTYPE
        signature = prototype(ctypes.c_int64, *[ctypes.c_void_p] * self._arities[name])
        function = signature(self._engine.get_function_address(name))
        function.owner = self  # type: ignore[attr-defined]
        return function


def _free(engine: Any, context: Any) -> None:
    engine.close()  # while its context is still held


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def allocate(cells: int, dtype: Any = np.float64) -> NDArray[Any]:
    """Zeroed cells that start on a cache line."""
    padded = np.zeros(cells + 2 * CACHE_LINE, dtype)
    skip = -address_of(padded) % (8 * CACHE_LINE) // padded.itemsize
    return padded[skip : skip + cells]


def address_of(array: NDArray[Any]) -> int:
    return int(array.ctypes.data)


def entry_of(function: Any) -> int:
    """The address of one of `Code`'s functions."""
    return ctypes.cast(function, ctypes.c_void_p).value or 0
