"""Makes `alive &= price < barrier` work, where `alive` is a plain array and `price` is traced.

Python binds the name to whatever the operator returns, so a stand-in can take the array's place.
That means the same as a write if nothing else refers to the array. The proof is that the array is
freed by that very assignment.
"""

from __future__ import annotations

import opcode
import sys
import weakref
from types import FrameType
from typing import Any

import numpy as np

from ...support.callers import instruction_at, is_library, user_line
from .lifting import kind_of, lifted
from .single import BOOL, FLOAT, INTEGER, memory, need
from .standin import Rolled


def replacing(array: Any) -> Rolled:
    """A stand-in for the left side of the augmented assignment that the user's code is running."""
    frame = sys._getframe(1)
    while is_library(frame) and frame.f_back:
        frame = frame.f_back
    need(instruction_at(frame) == "BINARY_OP" and kind_of(array) in (FLOAT, INTEGER, BOOL))
    need(array.flags.writeable and array.size > 1)
    stand_in, store = lifted(array.copy()), (id(frame), _next_store(frame))
    freed: list[bool] = []

    def note(_: object) -> None:
        running = sys._getframe(1)
        freed.append((id(running), running.f_lasti) == store)

    watched = []
    while array is not None:
        need(isinstance(array, np.ndarray))
        watched.append(weakref.ref(array, note))
        array = array.base
    cause = f"an update in place of a plain array that has another name, at {user_line()},"
    memory().promises.append((lambda: sum(freed) == len(watched), stand_in._length, cause))
    return stand_in


def _next_store(frame: FrameType) -> int:
    code = frame.f_code.co_code
    later = range(frame.f_lasti, len(code), 2)
    return next(i for i in later if opcode.opname[code[i]].startswith("STORE_"))
