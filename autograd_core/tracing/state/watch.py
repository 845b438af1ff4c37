"""`Watch`: whether the Python state that a function can reach is as it was."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import methodcaller
from types import CodeType
from typing import Any

from .places import ALWAYS_COMPARED, NewNames, Place, differ_only_in_nodes
from .reach import Reach

_MOST_INLINE = 200


class Watch:
    def __init__(self, roots: Sequence[Any]) -> None:
        reach = Reach(roots)
        self.obstacle = reach.obstacle
        self._places, self._logs = list(reach.read.values()), list(reach.written.values())

    def changed(self) -> list[Place]:
        return [place for place in self._places if not place.holds()]

    def what_changed(self) -> str | None:
        """The first place that fails `test`, in words for a message, such as "`model.rate`"."""
        for place in self._places:
            if place.matters_between_calls and not place.holds():
                route = place.route or "an argument"
                return route if " " in route else f"`{route}`"
        return None

    def restore(self) -> None:
        """Undo what the function did to its state and its logs."""
        for place in [*self._places, *self._logs]:
            if isinstance(place, NewNames) or not place.holds():
                place.restore()

    def memory(self, since: int) -> str | None:
        """What the function remembers between calls, apart from nodes newer than `since`."""
        for place in self.changed():
            if not differ_only_in_nodes(place.was, place.read(), since):
                return place.misuse
        return None

    def test(self, size: int) -> Callable[[], bool]:
        """A quick `not changed()`, for a trace with `size` operands.

        An array is sampled if comparing all of it would take longer than running that trace.
        """
        places = [place for place in self._places if place.matters_between_calls]
        for place in places:
            place.limit_to(max(size, ALWAYS_COMPARED))
        return _all_hold(places)

    def test_of_code(self) -> Callable[[], bool]:
        """Like `test`, but only of which functions there are."""
        kept = [x for x in self._places if callable(x.was) or isinstance(x.was, CodeType)]
        return _all_hold(kept)


def _all_hold(places: list[Place]) -> Callable[[], bool]:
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
    tests += ["all(map(holds, rest))"] * bool(names["rest"])
    exec(
        f"def test():\n try: return {' and '.join(tests) or True}\n"
        # A name was deleted, or an array was put in a list of numbers.
        " except (KeyError, AttributeError, ValueError): return False",
        names,
    )
    test: Callable[[], bool] = names["test"]
    return test
