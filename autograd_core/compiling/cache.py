"""Keeps a function's compiled paths, one list for each signature of its arguments."""

from __future__ import annotations

import copy
import threading
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..calculus.derivatives import Derivative
from ..native.runtime.availability import can_compile
from ..native.runtime.path import Path
from ..native.vectors.path import VectorLayout, VectorPath
from ..support.observer import OBSERVERS, is_nested
from ..tracing.leftovers import Leftovers
from ..tracing.recorder import Recorder, Untraceable
from ..tracing.state.logs import Log
from ..tracing.state.watch import Watch
from ..tracing.steps.step import NOT_FINITE
from ..tracing.trace import LOGS_A_MESSAGE, Trace
from ..tracing.vectors.replay import cut_short
from ..tracing.vectors.rolling import NEVER, Unroll
from .account import Account, changing_argument
from .attempt import MOST_STRIKES, Kept, Setback
from .call import Call, with_float_variables
from .diagnosis import busiest_branch
from .fallback import Answer, run_eagerly, warn_of_fallback, warn_of_retracing
from .integers import holds_integers
from .kinds import shares_objects
from .layout import new_path
from .signature import GivenValues, split
from .steps import StepPath, detached
from .vectors import trace_call, warn_if_slow

MAX_PATHS = 64
MAX_SIGNATURES = 64
_RECENT_PATHS = 16
_EARLY_COMPILES = 3  # so many paths get their own code as soon as they are called again
# Straight-line code is several times quicker than interpreting, but slow to compile.
STRAIGHT_LINE_INSTRUCTIONS = 10_000
_KEEPS_CHANGING = (
    "{} keeps changing, and each change to Python state needs a new trace. Pass what changes as an "
    "argument of floats, or keep it in a Value"
)
_STRIKES = {LOGS_A_MESSAGE: 1, NOT_FINITE: 0}  # for the obstacles that may pass
_ALIASED = "tests which object is which, and is given one that it also has by another name"

# Taking a write back moves a log's later entries, which another trace would then overlook.
_tracing_writes = threading.RLock()


@dataclass
class Paths:
    """All that is known for one signature of the arguments."""

    signature: Hashable = None  # it holds the arguments that are constants
    compiled: tuple[Path, ...] = ()  # the one last used comes first
    is_closed: bool = False  # inputs that fit none of them run eagerly
    holds: Callable[[], bool] = lambda: True  # whether the Python state is still as it was traced
    shortest: int = NEVER  # an array of this many rows stays rolled
    unroll: Unroll | None = None  # why some do not; the paths are then under a larger `shortest`
    watch: Watch | None = None  # behind `holds`
    trouble: str | None = None  # why the last trace, or the paths before these, did not last
    is_cleared: Callable[[], bool] = bool  # to be traced beside other threads, by a plain call
    owing: dict[Any, float] = field(default_factory=dict)  # for their traces
    python_loops: set[Hashable] = field(default_factory=set)  # those that cannot stay rolled

    def put_first(self, path: Path) -> None:
        if path in (compiled := self.compiled):  # unless another thread has dropped it
            self.compiled = (path, *[x for x in compiled if x is not path])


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


def _without_shortest(signature: Any) -> Hashable:
    """What a call and `.map` have in common."""
    return tuple(_by_argument(signature).items())


class PathCache:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.signatures: dict[Hashable, Paths] = {}
        self.shortcut: tuple[Callable[[], bool], Callable[[Any], Any]] | None = None  # test, call
        # New state often gives a tape that we have seen, which need not be compiled again.
        self._recent: deque[tuple[Trace, list[int | None], Path]] = deque(maxlen=_RECENT_PATHS)
        self._has_warned = False
        self._account, self._early_compiles = Account(), iter([True] * _EARLY_COMPILES)
        self._last_missed: Hashable = None  # the signature of the last call that found no path
        self.is_quiet = True  # as far as is known, the order of its calls does not matter
        self.trains = False  # if so, the integers among its arguments are inputs
        self._has_weights = False
        self._strikes: dict[Hashable, int] = {}  # against the traces since the last that was kept
        self._logs: list[Log] | None = None
        self._known: dict[int, Any] = {}  # the objects in reach, if the code tests `a is b`
        self._aliased = Paths(is_closed=True)

    @property
    def minds_identity(self) -> bool:
        return bool(self._known)

    def paths_for(
        self,
        arguments: tuple[Any, ...],
        keywords: dict[str, Any],
        inputs: list[Any],
        shortest: int = NEVER,
    ) -> Paths | None:
        """Also fills `inputs`. None means that the call is part of a graph, and not ours to run."""
        if is_nested.get() or (OBSERVERS and cut_short.get() is not None):
            return None
        try:
            key = _signature(arguments, keywords, inputs, shortest)
            if self._known and self._is_aliased(arguments, keywords):
                return self._aliased
            if (paths := self.signatures.get(key)) is not None and paths.holds():
                return paths
            if self._logs is None and holds_integers(arguments):
                self._learn_from(Watch([self.function, key]))
            plain = with_float_variables(self.function, arguments, shortest, self.trains)
            if plain is not None:
                inputs.clear()
                key = _signature(plain, keywords, inputs, shortest)
        except GivenValues:
            return None
        if key not in self.signatures and len(self.signatures) >= MAX_SIGNATURES:
            self.signatures = dict(list(self.signatures.items())[1:])
        if (paths := self.signatures.get(key)) is None or not paths.holds():
            old, paths = paths, Paths(key, shortest=shortest)
            if old and old.watch and (changed := old.watch.what_changed()):
                paths.trouble = _KEEPS_CHANGING.format(changed)
            self.signatures[key] = paths
        return paths

    def add_path(self, paths: Paths, call: Call) -> Any:
        """A new path for the call, or else its `Answer`; or None, if `paths.unroll` is now set."""
        if paths is self._aliased and not self._has_warned:
            self._warn(_ALIASED)
        if paths.is_closed or not can_compile() or not self._may_trace(paths, call):
            return self.run_eagerly(call)
        watch = Watch([self.function, paths.signature])
        self._learn_from(watch)
        if self._is_aliased(call.arguments, call.keywords):
            return self.add_path(self._aliased, call)
        if not watch.reach.logs:
            return self._trace(paths, call, watch)
        if not _tracing_writes.acquire(blocking=False):  # to wait could be to deadlock
            return self.run_eagerly(call)
        try:
            watch.mark_logs()  # the last holder of the lock may have moved them
            return self._trace(paths, call, watch)
        finally:
            _tracing_writes.release()

    def _trace(self, paths: Paths, call: Call, watch: Watch) -> Any:
        try:
            if call.holds_nan():
                raise Untraceable("is given an argument that is or holds nan")
            if watch.is_contested and not (watch.reach.obstacle or paths.is_cleared()):
                return self._try_plainly(paths, call, watch)
            outcome = trace_call(call, watch, paths.python_loops)
        except Unroll as unroll:
            warn_if_slow(unroll)
            paths.holds = watch.test_of_code()
            paths.unroll, paths.compiled = unroll.with_traceback(None), ()
            return None
        except Untraceable as reason:
            outcome = Setback(str(reason), _STRIKES.get(str(reason), MOST_STRIKES))
        if isinstance(outcome, Kept):
            return self._keep(paths, call, watch, outcome)
        # If the fault is the function's own, this raises it, and nothing is held against it.
        answer = outcome.answer or self.run_eagerly(call)
        self._set_back(paths, watch, outcome)
        return answer

    def run_eagerly(self, call: Call) -> Answer:
        self.learn_about(call)
        return run_eagerly(call, self._logs or ())

    def result_of(self, answer: Answer) -> Any:
        is_detached = self._has_weights and not (
            self.trains or isinstance(self.function, Derivative)
        )
        return (answer._replace(form=detached(answer.form)) if is_detached else answer).result()

    def learn_about(self, call: Call) -> None:
        if self._logs is None:
            self._learn_from(
                Watch([self.function, _signature(call.arguments, call.keywords, [], call.shortest)])
            )

    def _learn_from(self, watch: Watch) -> None:
        reach = watch.reach
        self._logs = list(reach.logs.values())
        self.is_quiet &= not (reach.logs or reach.obstacle or reach.draws or reach.trains)
        self.trains, self._has_weights = self.trains or reach.trains, bool(reach.nodes)
        if any(found.asks_for_identity for found in reach.code):
            self._known, self.shortcut = reach.seen, None

    def _is_aliased(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
        given = (*arguments, *keywords.values())
        return bool(self._known) and shares_objects(given, self._known, set())

    def _try_plainly(self, paths: Paths, call: Call, watch: Watch) -> Answer:
        """Beside other threads, a trace's writes could not be told from theirs. Are there any?"""
        answer = self.run_eagerly(call)
        writes, places, _ = watch.changes()
        unsigned = list(filter(Leftovers(watch, Recorder()).may_be_ours, writes))
        paths.is_cleared = watch.test()  # until the state changes
        if places:
            self._set_back(paths, watch, Setback(places[0].misuse, strikes=1))
        elif unsigned:
            reason = f"counts in {unsigned[0].place.route}, as another thread may too"
            self._set_back(paths, watch, Setback(reason, strikes=1))
        return answer

    def _keep(self, paths: Paths, call: Call, watch: Watch, kept: Kept) -> Any:
        traced = kept.trace
        path = self._compile(traced, call, kept.step.sizes if kept.step else [])
        path = StepPath(path, kept.step) if kept.step else path
        if kept.effects:  # many traces may share one path's code, as when a log is begun afresh
            path = copy.copy(path)
            path.effects = kept.effects
        # Another thread may have changed the state since the others were traced.
        others = paths.compiled[: MAX_PATHS - 1] if paths.holds() else ()
        paths.compiled = ()
        self._strikes.pop(_without_shortest(paths.signature), None)
        paths.watch, paths.holds = watch, watch.test()
        paths.compiled = (path, *others)
        is_rolled = isinstance(traced.aux, VectorLayout)
        rows = max(map(len, traced.aux.arrays), default=1) if is_rolled else 0
        self._account.charge(len(traced.tape.structure.operands), rows)
        paths.owing = {x: owed for x, owed in paths.owing.copy().items() if x in paths.compiled}
        paths.owing[path] = self._account.price
        return path

    def _set_back(self, paths: Paths, watch: Watch, setback: Setback) -> None:
        self._account.charge(0)
        key = _without_shortest(paths.signature)
        strikes = self._strikes.get(key, 0) + setback.strikes
        self._strikes = dict([*self._strikes.items(), (key, strikes)][-MAX_SIGNATURES:])
        paths.is_cleared, paths.trouble = bool, f"it {setback.reason}"
        self.is_quiet = False
        if strikes >= MOST_STRIKES:
            paths.is_closed = True
            if not paths.compiled:  # try again only if the user edits a function
                paths.holds = watch.test_of_code()
            self._warn(setback.reason)

    def _warn(self, reason: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            warn_of_fallback(self.function, reason)

    def note_reuse(self, paths: Paths, path: Path, calls: int = 1) -> bool:
        """Whether a path that was `owing` has now settled: it has repaid, and has its best code."""
        owed = paths.owing.get(path, 0.0)
        self._account.repay(paid := min(owed, calls * self._account.worth))
        if owed > paid or path.awaits_promotion:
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
        if paths.trouble:
            return paths.trouble
        if earlier and paths.signature and earlier != paths.signature:
            return changing_argument(call, _by_argument(paths.signature), _by_argument(earlier))
        return None

    def _compile(self, traced: Trace, call: Call, more_sizes: list[int]) -> Any:
        if isinstance(traced.aux, VectorLayout):
            return VectorPath(traced, call.inputs)
        sizes = [len(x) if isinstance(x, np.ndarray) else None for x in call.inputs]
        sizes += more_sizes
        for earlier, its_sizes, path in tuple(self._recent):
            if its_sizes == sizes and earlier.same_as(traced):
                return path
        path = new_path(traced, sizes, STRAIGHT_LINE_INSTRUCTIONS)
        path.share_allowance(self._early_compiles)
        self._recent.append((traced, sizes, path))
        return path
