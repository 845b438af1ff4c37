"""Finding the user's own line among the calls in progress, for messages and warnings."""

from __future__ import annotations

import opcode
import sys
import warnings
from types import FrameType

LIBRARIES = ("autograd_core", "numpy", "contextlib")


def is_library(frame: FrameType, libraries: tuple[str, ...] = LIBRARIES) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] in libraries


def is_called_by(*libraries: str) -> bool:
    """Nothing else tells: pandas, for one, hands over its columns as bare arrays."""
    frame = sys._getframe(2)
    while frame.f_back and is_library(frame):
        frame = frame.f_back
    return is_library(frame, libraries)


def instruction_at(frame: FrameType) -> str:
    """The name of the bytecode that `frame` is running, such as STORE_SUBSCR for `a[i] = x`."""
    return opcode.opname[frame.f_code.co_code[frame.f_lasti]]


def _user_frame(libraries: tuple[str, ...]) -> tuple[FrameType, int]:
    frame, level = sys._getframe(1), 1
    while frame.f_back and is_library(frame, libraries):
        frame, level = frame.f_back, level + 1
    return frame, level


def user_line() -> str:
    """The innermost line being run that is the user's."""
    frame, _ = _user_frame(LIBRARIES)
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def warn(message: str, category: type[Warning], also_skip: tuple[str, ...] = ()) -> None:
    """Issue a warning that points at the user's call."""
    warnings.warn(message, category, stacklevel=_user_frame(LIBRARIES + also_skip)[1])
