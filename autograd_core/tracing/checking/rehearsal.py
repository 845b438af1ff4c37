"""Tracing a function apart from any call of it, as `fit`, `predict` and the playgrounds must."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import ops
from ...support.origins import SINGLE
from ...value import Value, numbers_of
from ..leftovers import Leftovers
from ..recorder import Recorder, Untraceable
from ..singles import Single
from ..state.logs import Log
from ..state.places import Generator, Place
from ..state.watch import Watch
from ..trace import Recording, Trace, Traceable, collector_paused, record
from .agreement import DISAGREES, agrees, has_singles, on_floats

_WITHOUT_POLES = {ops.add, ops.subtract, ops.multiply, ops.DOT, ops.TOTAL, ops.TAKE, ops.relu}


@dataclass(frozen=True)
class Rehearsed(Trace):
    stores: Sequence[Log] = ()  # where the function may leave something after each sample
    meets_a_pole: bool = False  # whether a partial was not finite, at these numbers
    watch: Watch | None = None  # if it can tell whether a new trace would be the same


@collector_paused()
def trace(
    function: Traceable,
    numbers: Sequence[float],
    roots: Sequence[Any] = (),
    vet: Callable[[Trace], object] = lambda traced: None,
    is_compared: bool = False,
) -> Rehearsed:
    """Record `function` for use on any numbers, and leave Python's state as it was.

    `roots` are the user's callables, from which that state is reached. The function may store,
    but must not append, count or remember. A cache that it fills stays filled. `vet` may refuse
    the trace, before it is compared with a run on floats.
    """
    watch = Watch(roots := roots or [function])
    if watch.threads and watch.counts:
        raise Untraceable("keeps a count, which another thread may keep too")
    recording = _record(function, numbers, watch)
    leftovers = Leftovers(watch, recording.recorder)
    try:
        changed = _refuse_all_but_stores(leftovers)
        scratch = [place for place in changed if leftovers.is_marked(place.contents())]
        traced = recording.trace()
        if changed:  # a cache or a scratch attribute, if the next sample goes the same way
            again = _record(function, numbers, between := Watch(roots))
            for place in _refuse_all_but_stores(Leftovers(between, again.recorder)):
                if not _differ_only_in_nodes(place.was, place.read(), recording.recorder.since):
                    raise Untraceable(place.misuse)
            if not again.trace().same_as(traced):
                raise Untraceable(changed[0].misuse)
        vet(traced)
        if is_compared and watch.reach.code:
            _compare_with_floats(function, numbers, recording, watch)
    except Untraceable:
        leftovers.take_back(watch.changes(), presumes=True)
        raise
    stores = [x for x in watch.changes().writes if x.action == "store"] if watch.reach.logs else []
    for write in stores:
        write.take_back()
    for place in scratch:
        place.restore()
    may_store = stores or scratch or watch.unseen_stores([])
    logs = list(watch.reach.logs.values()) if may_store else ()
    slopes = [sum(x.partials) for x in recording.recorder.made if x._rule not in _WITHOUT_POLES]
    is_finite, is_watched = math.isfinite(sum(slopes)), not (logs or watch.reach.obstacle)
    return Rehearsed(
        **vars(traced), stores=logs, meets_a_pole=not is_finite, watch=watch if is_watched else None
    )


@collector_paused()
def glimpse(function: Traceable, numbers: Sequence[float], roots: Sequence[Any]) -> Trace:
    """What `function` does this once, whatever it changes. All of that is taken back."""
    if (watch := Watch(roots)).is_contested:
        raise Untraceable("writes while other threads run")
    recording = _record(function, numbers, watch)
    Leftovers(watch, recording.recorder).take_back(watch.changes(), presumes=True)
    if recording.recorder.escape:
        raise Untraceable(recording.recorder.escape)
    return recording.trace()


def _record(function: Traceable, numbers: Sequence[float], watch: Watch) -> Recording:
    recorder = Recorder()

    def marking(inputs: list[Any]) -> Any:
        if Single in set(map(type, numbers)):
            pairs = zip(inputs, numbers, strict=True)
            recorder.origins.mark([node for node, x in pairs if type(x) is Single], SINGLE)
        return function(inputs)

    return record(marking, numbers, watch, recorder, is_rehearsal=True)


def _refuse_all_but_stores(leftovers: Leftovers) -> list[Place]:
    """Returns the places that the function has changed and also reads."""
    if leftovers.recorder.escape:
        raise Untraceable(leftovers.recorder.escape)
    writes, places, is_shared = leftovers.watch.changes()
    for write in writes:
        if write.action != "store" and (not is_shared or leftovers.may_be_ours(write)):
            raise Untraceable(f"adds to {write.place.route} for each sample")
    own = [place for place in places if not is_shared or leftovers.watch.can_write(place)]
    for place in own:
        if isinstance(place, Generator) and not place.matters_between_calls:
            raise Untraceable(place.misuse)
    return own


def _differ_only_in_nodes(a: Any, b: Any, since: int) -> bool:
    """Whether two things are alike, apart from `Value`s made after the serial number `since`."""
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if isinstance(a, Value):
        return bool(min(a._serial, b._serial) >= since)
    if isinstance(a, dict):
        a, b = list(a.items()), list(b.items())
    elif isinstance(a, np.ndarray):
        return _differ_only_in_nodes(a.tolist(), b.tolist(), since)
    if isinstance(a, list | tuple | deque):
        return len(a) == len(b) and all(map(_differ_only_in_nodes, a, b, [since] * len(a)))
    return isinstance(a, int | float | str | np.generic) and bool(a == b)


def _compare_with_floats(
    function: Any, numbers: Sequence[float], recording: Recording, watch: Watch
) -> None:
    try:
        with on_floats():
            outputs, aux = function(list(numbers))
    except Exception:  # it needs `Value`s, or Python raises where IEEE arithmetic does not
        return
    nodes, recorder = recording.outputs, recording.recorder
    is_alike = agrees(recorder, nodes, numbers_of(outputs), lambda: has_singles(watch.reach))
    if aux != recording.aux or not is_alike:
        raise Untraceable(DISAGREES)
