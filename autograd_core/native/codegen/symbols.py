"""Where the C functions that generated code calls are found.

Left alone, LLVM on Windows takes `exp` from whichever C library was loaded last. Its last bit may
differ from `math.exp`'s, and then compiled and eager code take different branches. And where LLVM
finds no function at all, the process dies. So we look up each one, and tell LLVM its address.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

# LLVM adds calls to these where the processor has no instruction for the job.
IMPLIED = ["ceil", "floor", "fma", "rint", "trunc", "memcpy", "memmove", "memset"]
if sys.platform == "win32":
    IMPLIED.append("__chkstk")  # it grows the stack for a frame of more than a page


@cache
def _libraries() -> list[ctypes.CDLL]:
    """Python itself, and what it is linked with."""
    if sys.platform == "win32":
        return [ctypes.pythonapi, *map(ctypes.CDLL, ("ucrtbase", "kernel32", "ntdll"))]
    return [ctypes.pythonapi]  # here, that handle covers them all


@cache
def _address(name: str) -> int:
    for library in _libraries():
        with suppress(AttributeError):
            return ctypes.cast(library[name], ctypes.c_void_p).value or 0
    raise OSError(
        f"compiled code calls the C function {name!r}, which is in neither Python nor its C "
        "library. Call the function without jit, or fit with engine='eager'"
    )


def addresses(called: Iterable[str]) -> dict[str, int]:
    """Of all that a module needs, given the names that it calls. Intrinsics are LLVM's own."""
    return {name: _address(name) for name in (*called, *IMPLIED) if not name.startswith("llvm.")}
