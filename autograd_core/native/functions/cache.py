"""A function's compiled paths, by the signature of its arguments."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...support.nonfinite import one_warning
from ...support.observer import is_nested
from ...tracing.rows.rolling import NEVER, Unroll
from ...tracing.state.watch import Watch
from ...tracing.tape import Untraceable
from ...tracing.trace import Trace
from ..codegen.availability import can_compile
from .account import Account, changing_argument
from .arguments import GivenValues, split
from .attempts import trace_call, warn_if_slow
from .call import Call, with_float_variables
from .diagnosis import Diagnoser, busiest_branch
from .fallback import run_eagerly, warn_of_fallback, warn_of_retracing
from .layout import new_path
from .path import Path
from .rolled_path import RolledLayout, RolledPath

MAX_PATHS = 64
MAX_SIGNATURES = 64
_RECENT_PATHS = 16
_FAVOURS = 3  # so many paths get their own code as soon as they are called again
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
    watch: Watch | None = None  # behind `holds`
    changed: str | None = None  # the piece of state that put an end to the paths before these
    owing: dict[Path | RolledPath, float] = field(default_factory=dict)  # for their traces


def _signature(
    arguments: tuple[Any, ...], keywords: dict[str, Any], inputs: list[Any], shortest: int
) -> Hashable:
    key: tuple[Hashable, ...] = (shortest,)
    for argument in arguments:  # quicker than a comprehension
        key += (split(argument, inputs, shortest),)
    return (key, split(keywords, inputs, shortest)) if keywords else key


def _by_argument(signature: Any) -> dict[int | str, Hashable]:
    key, (_, *named) = signature if type(signature[0]) is tuple else (signature, (dict,))
    return dict(enumerate(key[1:])) | dict(named)


class PathCache:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.signatures: dict[Hashable, Paths] = {}
        self.shortcut: tuple[Callable[[], bool], Callable[[Any], Any]] | None = None  # test, call
        # New state often gives a tape that we have seen, which need not be compiled again.
        self._recent: deque[tuple[Trace, list[int | None], Path]] = deque(maxlen=_RECENT_PATHS)
        self._has_warned = False
        self._account, self._favours = Account(), iter([True] * _FAVOURS)
        self._last_missed: Hashable = None  # the signature of the last call that found no path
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
            changed = paths.watch.what_changed() if paths and paths.watch else None
            paths = self.signatures[key] = Paths(key, shortest=shortest, changed=changed)
        return paths

    def add_path(self, paths: Paths, call: Call) -> Path | RolledPath | None:
        """None if the call must run eagerly; or be made again, if `paths.unroll` is then set."""
        if paths.is_closed or not can_compile() or not self._may_trace(paths, call):
            return None
        try:
            traced = trace_call(call, self._roots(paths))
        except Unroll as unroll:
            warn_if_slow(unroll)
            paths.unroll, paths.compiled = unroll.with_traceback(None), ()
            paths.holds = Watch(self._roots(paths)).test_of_code()
            return None
        except Untraceable as reason:
            self._account.charge(0)
            self._give_up(paths, call, reason)
            return None
        if traced.changed_state:
            paths.compiled = ()
        path = self._compile(replace(traced, watch=None), paths, call)
        paths.compiled = (path, *paths.compiled[: MAX_PATHS - 1])
        is_rolled = isinstance(traced.aux, RolledLayout)
        rows = max(map(len, traced.aux.arrays), default=1) if is_rolled else 0
        self._account.charge(len(traced.tape.structure.operands), rows)
        paths.owing = {x: owed for x, owed in paths.owing.copy().items() if x in paths.compiled}
        paths.owing[path] = self._account.price
        if traced.watch:
            paths.watch = traced.watch
            paths.holds = traced.watch.test(max(x.operands for x in paths.compiled))
        return path

    def note_reuse(self, paths: Paths, path: Path | RolledPath, calls: int = 1) -> bool:
        """Whether a path that was `owing` has now settled: it has repaid, and has its best code."""
        owed = paths.owing.get(path, 0.0)
        self._account.repay(paid := min(owed, calls * self._account.worth))
        if owed > paid or (isinstance(path, Path) and path.awaits_promotion):
            paths.owing[path] = owed - paid
            return False
        paths.owing.pop(path, None)
        return True

    def _may_trace(self, paths: Paths, call: Call) -> bool:
        earlier, self._last_missed = self._last_missed, paths.signature
        if not self._account.is_overdrawn and len(paths.compiled) < MAX_PATHS:
            return True
        if not self._has_warned and (cause := self._cause(paths, call, earlier)):
            self._has_warned = True
            warn_of_retracing(self.function, cause)
        return self._account.has_waited()

    def _cause(self, paths: Paths, call: Call, earlier: Hashable) -> str | None:
        if paths.compiled:
            count = f"more than {MAX_PATHS}" if len(paths.compiled) >= MAX_PATHS else "many"
            return (
                f"it has taken {count} paths through the branch at "
                f"{busiest_branch(paths.compiled)}. autograd_core.where makes a choice without a "
                "new path, and autograd_core.take(table, index) a look-up; a loop can take a fixed "
                "number of steps"
            )
        if paths.changed:
            return (
                f"{paths.changed} keeps changing, and each change to Python state needs a new "
                "trace. Pass what changes as a float argument, or keep it in a Value"
            )
        if earlier and paths.signature and earlier != paths.signature:
            return changing_argument(call, _by_argument(paths.signature), _by_argument(earlier))
        return None

    def _roots(self, paths: Paths) -> list[Any]:
        return [self.function, paths.signature]

    def _compile(self, traced: Trace, paths: Paths, call: Call) -> Path | RolledPath:
        if isinstance(traced.aux, RolledLayout):
            return RolledPath(traced, call.inputs)
        sizes = [len(x) if isinstance(x, np.ndarray) else None for x in call.inputs]
        for earlier, its_sizes, path in tuple(self._recent):
            if its_sizes == sizes and earlier.same_as(traced):
                return path
        path = new_path(traced, sizes, STRAIGHT_LINE_INSTRUCTIONS)
        path.draw_on(self._favours)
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
