"""`Watch`: what has changed in the Python state that a function can reach, and who changed it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import filterfalse
from operator import methodcaller
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from ...value import Value
from .logs import Write
from .mentions import Use
from .places import MISSING, Generator, LoggingLevels, ManyItems, Place
from .reach import DATA, Reach
from .threads import OtherThreads

_MOST_INLINE = 200


class Changes(NamedTuple):
    writes: list[Write]  # to logs that nothing reads
    places: list[Place]  # that the code reads
    is_shared: bool  # other threads have run, so not all of these need be the function's


class Watch:
    def __init__(self, roots: Sequence[Any]) -> None:
        self.threads = OtherThreads()
        self.reach = Reach(roots)
        self._places = list(self.reach.read.values())
        self.mark_logs()

    def mark_logs(self) -> None:
        unread = [log for log in self.reach.logs.values() if not log.is_read]
        self._marks = [mark for log in unread for mark in log.marks()]

    def changes(self) -> Changes:
        writes = [write for mark in self._marks for write in mark.writes()]
        places = [place for place in self._places if not place.holds()]
        if (is_shared := self.threads.have_run()) and not self.reach.draws:
            places = [place for place in places if not isinstance(place, Generator)]
        return Changes(writes, places, is_shared)

    def leave_gradients_to_the_step(self) -> None:
        def is_a_leafs(place: Place) -> bool:
            return type(place.holder) is Value and place.key == "grad" and not place.holder._rule

        self._places = [place for place in self._places if not is_a_leafs(place)]

    def can_write(self, place: Place) -> bool:
        """Whether the function's own code plainly writes there."""
        logs = self.reach.logs
        held = {id(mark.place.was) for log in logs.values() for mark in log.marks()}
        return place.identity in logs or id(place.holder) in held or isinstance(place, Generator)

    @property
    def is_contested(self) -> bool:
        """Whether its writes could be confused with those of another thread that is running.

        A traced number shows whose it is. A count, a constant or a random draw does not.
        """
        return bool(self.threads) and (self.reach.draws or self.counts or self._remembers)

    @property
    def counts(self) -> bool:
        logs = [log for log in self.reach.logs.values() if log.place.was is not MISSING]
        return any(use.action in ("add", "tally") for log in logs for use in log.uses)

    @property
    def _remembers(self) -> bool:
        return any(log.is_read for log in self.reach.logs.values())

    @property
    def may_log_messages(self) -> bool:
        return any(isinstance(place, LoggingLevels) for place in self._places)

    def what_changed(self) -> str | None:
        """The first place that fails `test`, in words for a message, such as "`model.rate`"."""
        for place in self._between_calls():
            if not place.holds():
                route = place.route or "an argument"
                return route if " " in route else f"`{route}`"
        return None

    def _between_calls(self) -> list[Place]:
        """With the names of the logs' own lists and dicts, to which writes are repeated."""
        bound = [x.place for x in self._marks if x.uses - {Use("store")} and x.holds_a_container]
        return [place for place in self._places if place.matters_between_calls] + bound

    def test(self) -> Callable[[], bool]:
        """A quick test that a trace made under this watch still holds."""
        return all_hold(self._between_calls())

    def test_of_code(self) -> Callable[[], bool]:
        """Like `test`, but only of which functions and objects there are."""
        kept = [x for x in self._places if isinstance(x.was, CodeType) or _is_object(x.was)]
        return all_hold(kept)

    def unseen_stores(self, writes: list[Write]) -> list[Place]:
        """Where a store may have gone unseen, as `self.done = True` does if it was True already."""
        written = {id(write.place) for write in writes}
        quiet = [x.place for x in self._marks if x.is_stored_to and id(x.place) not in written]
        if not (quiet := [place for place in quiet if place.was is not MISSING]):
            return []
        constants = [x for found in self.reach.code for x in found.constants]
        known = {*self.reach.seen, *map(id, self.reach.atoms()), *map(id, constants)}
        return [x for x in quiet if id(x.was) in known or not _is_made_afresh(x.was)]


def _is_object(thing: Any) -> bool:
    return not isinstance(thing, (*DATA, bytearray))


def _is_made_afresh(thing: Any) -> bool:
    """Whether another store of the same would be another object, unlike `True` or `math.inf`."""
    if isinstance(thing, float):
        return math.isfinite(thing)
    return isinstance(thing, list | dict | np.ndarray)


def all_hold(places: list[Place]) -> Callable[[], bool]:
    """One expression, such as `namespace0["k"] is was0 and ...`: a loop takes twice as long."""
    names: dict[str, Any] = {"holds": methodcaller("holds"), "rest": []}
    tests: list[str] = []
    for number, place in enumerate(places):
        if place.test and len(tests) < _MOST_INLINE:
            fields = [field for field in vars(place) if f"{{{field}}}" in place.test]
            names |= {f"{field}{number}": getattr(place, field) for field in fields}
            tests.append(place.test.format_map({field: f"{field}{number}" for field in fields}))
        else:
            names["rest"].append(place)
    if len(many := list(filter(ManyItems.takes, names["rest"]))) > 2:
        names["rest"] = [*filterfalse(ManyItems.takes, names["rest"]), ManyItems(many)]
    tests += ["all(map(holds, rest))"] * bool(names["rest"])
    exec(
        f"def test():\n try: return {' and '.join(tests) or True}\n"
        # A name was deleted, or an array was put in a list of numbers.
        " except (KeyError, AttributeError, ValueError): return False",
        names,
    )
    test: Callable[[], bool] = names["test"]
    return test
