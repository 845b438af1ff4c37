"""Whether other threads of the user's have run, and so may have made a change that we see."""

from __future__ import annotations

import sys
import threading
import traceback
from types import FrameType

from .libraries import is_installed


class OtherThreads:
    """Those that are in a call of the user's. A notebook's helpers are not."""

    def __init__(self) -> None:
        self._frames = _innermost_frames()

    def __bool__(self) -> bool:
        return bool(self._frames)

    def have_run(self) -> bool:
        """It errs towards yes. A thread that is still in one call of a library's is waiting."""
        now = _innermost_frames()
        return now != self._frames or any(map(_is_the_users, now.values()))


def _innermost_frames() -> dict[int, FrameType]:
    frames = sys._current_frames()
    del frames[threading.get_ident()]
    return {
        thread: frame
        for thread, frame in frames.items()
        if any(_is_the_users(x) for x, _ in traceback.walk_stack(frame))
    }


def _is_the_users(frame: FrameType) -> bool:
    """A pool may be given a compiled function, and then no code of the user's is on its stack."""
    module = str(frame.f_globals.get("__name__"))
    is_a_job = module == "concurrent.futures.thread" and frame.f_code.co_name == "run"
    is_compiled_call = module.startswith("autograd_core.compiling")
    return is_a_job or is_compiled_call or not is_installed(frame.f_globals)
