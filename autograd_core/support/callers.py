"""Finding the user's own line among the calls in progress, for messages and warnings."""

from __future__ import annotations

import dis
import opcode
import sys
import warnings
from types import FrameType

LIBRARIES = ("autograd_core", "numpy", "contextlib")
_LOADS = ("LOAD_FAST", "LOAD_DEREF", "LOAD_GLOBAL", "LOAD_NAME")


def is_library(frame: FrameType, libraries: tuple[str, ...] = LIBRARIES) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] in libraries


def calling_module() -> str:
    """Whose code called ours, directly or through NumPy."""
    frame = sys._getframe(1)
    while True:
        module: str = frame.f_globals.get("__name__", "")
        if not (frame.f_back and is_library(frame)) or module.startswith("numpy.testing"):
            return module
        frame = frame.f_back


def is_called_by(*libraries: str) -> bool:
    """Nothing else tells: pandas, for one, hands over its columns as bare arrays."""
    return calling_module().partition(".")[0] in libraries


def instruction_at(frame: FrameType) -> str:
    """The name of the bytecode that `frame` is running, such as STORE_SUBSCR for `a[i] = x`."""
    return opcode.opname[frame.f_code.co_code[frame.f_lasti]]


def _user_frame(libraries: tuple[str, ...]) -> tuple[FrameType, int]:
    frame, level = sys._getframe(1), 1
    while frame.f_back and is_library(frame, libraries):
        frame, level = frame.f_back, level + 1
    return frame, level


def user_line(also_skip: tuple[str, ...] = ()) -> str:
    """The innermost line being run that is the user's."""
    frame, _ = _user_frame(LIBRARIES + also_skip)
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def named_on_user_line() -> dict[str, object]:
    """The variables that the user's line mentions, with what they hold."""
    frame, _ = _user_frame((*LIBRARIES, "pandas", "scipy"))
    variables = frame.f_globals | dict(frame.f_locals)
    steps = [x for x in dis.get_instructions(frame.f_code) if x.opname.startswith(_LOADS)]
    on_line = [x.argval for x in steps if x.positions and x.positions.lineno == frame.f_lineno]
    # From Python 3.13, one instruction may load two.
    names = [name for x in on_line for name in (x if type(x) is tuple else [x])]
    return {x: variables[x] for x in names if type(x) is str and x in variables}


def warn(message: str, category: type[Warning], also_skip: tuple[str, ...] = ()) -> None:
    """Issue a warning that points at the user's call."""
    warnings.warn(message, category, stacklevel=_user_frame(LIBRARIES + also_skip)[1])
