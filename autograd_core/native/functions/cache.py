"""A function's compiled paths, by the signature of its arguments."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...support.nonfinite import one_warning
from ...support.observer import is_nested
from ...tracing.rows.rolling import NEVER, Unroll
from ...tracing.state.watch import Watch
from ...tracing.tape import Untraceable
from ...tracing.trace import Trace
from .arguments import GivenValues, split
from .attempts import trace_call, warn_if_slow
from .call import Call, with_float_variables
from .diagnosis import Diagnoser, busiest_branch
from .fallback import run_eagerly, warn_of_fallback
from .layout import new_path
from .path import Path
from .rolled_path import RolledLayout, RolledPath

MAX_PATHS = 64
MAX_SIGNATURES = 64
_RECENT_PATHS = 16
# Straight-line code is several times quicker than interpreting, but slow to compile.
STRAIGHT_LINE_INSTRUCTIONS = 10_000


@dataclass
class Paths:
    """All that is known for one signature of the arguments."""

    signature: Hashable = None  # it holds the arguments that are constants
    compiled: tuple[Path | RolledPath, ...] = ()  # the one last used comes first
    is_closed: bool = False  # inputs that fit none of them run eagerly
    holds: Callable[[], bool] = lambda: True  # whether the Python state is still as it was traced
    shortest: int = NEVER  # an array of this many rows stays rolled
    unroll: Unroll | None = None  # why some do not; the paths are then under a larger `shortest`


def _signature(
    arguments: tuple[Any, ...], keywords: dict[str, Any], inputs: list[Any], shortest: int
) -> Hashable:
    key = shortest, *[split(argument, inputs, shortest) for argument in arguments]
    return (key, split(keywords, inputs, shortest)) if keywords else key


class PathCache:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.signatures: dict[Hashable, Paths] = {}
        self.shortcut: tuple[Callable[[], bool], Callable[[Any], Any]] | None = None  # test, call
        # New state often gives a tape that we have seen, which need not be compiled again.
        self._recent: deque[tuple[Trace, list[int | None], Path]] = deque(maxlen=_RECENT_PATHS)
        self._has_warned = False
        self.diagnose = Diagnoser()

    def paths_for(
        self,
        arguments: tuple[Any, ...],
        keywords: dict[str, Any],
        inputs: list[Any],
        shortest: int = NEVER,
    ) -> Paths | None:
        """Also fills `inputs`. None means that the call is part of a graph, and not ours to run."""
        if is_nested.get():
            return None
        try:
            key = _signature(arguments, keywords, inputs, shortest)
            if (paths := self.signatures.get(key)) is not None and paths.holds():
                return paths
            if (plain := with_float_variables(self.function, arguments, shortest)) is not None:
                inputs.clear()
                key = _signature(plain, keywords, inputs, shortest)
        except GivenValues:
            return None
        if key not in self.signatures and len(self.signatures) >= MAX_SIGNATURES:
            self.signatures = dict(list(self.signatures.items())[1:])
        if (paths := self.signatures.get(key)) is None or not paths.holds():
            paths = self.signatures[key] = Paths(key, shortest=shortest)
        return paths

    def add_path(self, paths: Paths, call: Call) -> Path | RolledPath | None:
        """None if the call must run eagerly; or be made again, if `paths.unroll` is then set."""
        if paths.is_closed:
            return None
        try:
            if len(paths.compiled) >= MAX_PATHS:
                raise Untraceable(
                    f"has taken more than {MAX_PATHS} paths through the branch at "
                    f"{busiest_branch(paths.compiled)}. autograd_core.where makes a choice "
                    "without a new path"
                )
            traced = trace_call(call, self._roots(paths))
        except Unroll as unroll:
            warn_if_slow(unroll)
            paths.unroll, paths.compiled = unroll.with_traceback(None), ()
            paths.holds = Watch(self._roots(paths)).test_of_code()
            return None
        except Untraceable as reason:
            self._give_up(paths, call, reason)
            return None
        if traced.changed_state:
            paths.compiled = ()
        path = self._compile(replace(traced, watch=None), paths, call)
        paths.compiled = (path, *paths.compiled)
        if traced.watch:
            paths.holds = traced.watch.test(max(x.operands for x in paths.compiled))
        return path

    def _roots(self, paths: Paths) -> list[Any]:
        return [self.function, paths.signature]

    def _compile(self, traced: Trace, paths: Paths, call: Call) -> Path | RolledPath:
        if isinstance(traced.aux, RolledLayout):
            return RolledPath(traced, call.inputs)
        sizes = [len(x) if isinstance(x, np.ndarray) else None for x in call.inputs]
        for earlier, its_sizes, path in tuple(self._recent):
            if its_sizes == sizes and earlier.same_as(traced):
                return path
        spent = sum(
            len(x.bytecode.instructions)
            for x in paths.compiled
            if isinstance(x, Path) and x.is_straight
        )
        path = new_path(traced, sizes, STRAIGHT_LINE_INSTRUCTIONS - spent)
        self._recent.append((traced, sizes, path))
        return path

    def _give_up(self, paths: Paths, call: Call, reason: Untraceable) -> None:
        watch = Watch([*self._roots(paths), call.arguments, call.keywords])
        if reason.__cause__:  # perhaps the function's own error, which then passes to the caller
            with one_warning(silent=True):
                run_eagerly(call, lambda _: None)
            watch.restore()
        paths.is_closed = True
        if not paths.compiled:  # try again only if the user edits a function
            paths.holds = Watch(self._roots(paths)).test_of_code()
        if not self._has_warned:
            self._has_warned = True
            warn_of_fallback(self.function, reason)
