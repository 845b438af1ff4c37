"""Whether other threads of the user's have run, and so may have made a change that we see."""

from __future__ import annotations

import sys
import threading
import traceback
from types import FrameType

from .libraries import is_installed


class OtherThreads:
    """Those with the user's own code on their stack. A notebook's helpers have none."""

    def __init__(self) -> None:
        self._frames = _innermost_frames()

    def __bool__(self) -> bool:
        return bool(self._frames)

    def have_run(self) -> bool:
        """It errs towards yes. A thread that is still in one call of a library's is waiting."""
        now = _innermost_frames()
        return now != self._frames or not all(is_installed(x.f_globals) for x in now.values())


def _innermost_frames() -> dict[int, FrameType]:
    frames = sys._current_frames()
    del frames[threading.get_ident()]
    return {
        thread: frame
        for thread, frame in frames.items()
        if not all(is_installed(x.f_globals) for x, _ in traceback.walk_stack(frame))
    }
