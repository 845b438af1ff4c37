"""Logs: what a function writes to by name, as in `history.append(loss)` or `calls += 1`.

Marks are set before the function runs. Afterwards they tell its writes, one by one, in a form
that can be repeated or taken back.
"""

from __future__ import annotations

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from .mentions import Use
from .places import MISSING, Entry, Item, Place

_DICTS = (dict, defaultdict, OrderedDict, Counter)
_APPENDS = {"append", "tally", "add"}  # a list's `+=` appends


@dataclass(frozen=True, eq=False)
class Write:
    """`value` was stored in `place`, added to its count, or appended to its list.

    The action "edit" is for any change that is not plainly one of those.
    """

    action: str
    place: Place
    value: Any

    def repeat(self, value: Any) -> None:
        place = self.place
        if self.action == "append":
            place.was.append(value)
        elif self.action != "add":
            place.put(value)
        # A count moves in one statement, as in `f`, so that no other thread comes in between.
        elif isinstance(place, Item):
            place.holder[place.key] += value
        elif isinstance(place, Entry) and not isinstance(place.holder, type):
            place.namespace[place.key] += value
        elif place.key == "cell_contents":
            place.holder.cell_contents += value
        else:
            place.put(place.read() + value)

    def take_back(self) -> None:
        if self.action == "append":
            self._replace_entry(MISSING)
        elif self.action == "add":
            self.repeat(-self.value)
        elif self.place.read() is self.value:
            self.place.restore()

    def amend(self, value: Any) -> None:
        """Make it as if `value` had been written."""
        if self.action == "append":
            self._replace_entry(value)
        elif self.action != "add" and self.place.read() is self.value:
            self.place.put(value)

    def _replace_entry(self, value: Any) -> None:
        entries = self.place.was
        for i in reversed(range(len(entries))):
            if entries[i] is self.value:
                return Item(entries, i, "").put(value)


@dataclass(frozen=True)
class Mark:
    """A place as it was, with what the code may do to it and through it."""

    place: Place
    uses: frozenset[Use]
    outer: tuple[Place, ...]  # the places that lead to it
    length: int = 0  # of the list or dict that it held

    @property
    def is_stored_to(self) -> bool:
        return Use("store") in self.uses

    @property
    def holds_a_container(self) -> bool:
        return isinstance(self.place.was, list | deque | dict)

    def writes(self) -> Iterator[Write]:
        place, was, now = self.place, self.place.was, self.place.read()
        if now is not was:
            if self.uses == {Use("add")} and type(was) is type(now) is int:
                yield Write("add", place, now - was)
            else:
                is_plain = self.uses == {Use("store")} and now is not MISSING
                yield Write("store" if is_plain else "edit", place, now)
        if isinstance(was, list | deque):
            for entry in [was[i] for i in range(self.length, len(was))]:
                yield Write("append", place, entry)
        elif isinstance(was, dict) and any(x.keys[:1] == (...,) for x in self.uses):
            for key in _last_keys(was, len(was) - self.length):
                item = _item(place, key)
                item.was = MISSING
                yield from Mark(item, _through(self.uses, key), ()).writes()


@dataclass
class Log:
    place: Place
    uses: set[Use] = field(default_factory=set)
    is_read: bool = False  # by any code in reach

    def marks(self, most_keys: int | None = None) -> Iterator[Mark]:
        """Of a dict whose keys are worked out at run time, `most_keys` are looked at."""
        place = copy(self.place)
        place.was = place.read()
        return _marks(place, frozenset(self.uses), (), most_keys)

    @property
    def is_plain(self) -> bool:
        """Whether its marks would tell every write that the code can make through it."""
        return all(map(_is_plain, self.marks()))


def _marks(
    place: Place, uses: frozenset[Use], outer: tuple[Place, ...], most_keys: int | None
) -> Iterator[Mark]:
    thing = place.was
    if not isinstance(thing, list | deque | dict):
        yield Mark(place, uses, outer)
        return
    yield Mark(place, uses, outer, len(thing))
    keys = dict.fromkeys([use.keys[0] for use in uses if use.keys])
    if keys.pop(..., MISSING) is None and isinstance(thing, dict):
        keys |= dict.fromkeys(_last_keys(thing, most_keys or len(thing)))
    for key in keys:
        yield from _marks(_item(place, key), _through(uses, key), (*outer, place), most_keys)


def _last_keys(mapping: dict[Any, Any], count: int) -> list[Any]:
    return list(islice(reversed(mapping), max(count, 0)))[::-1]


def _item(place: Place, key: Any) -> Item:
    shown = repr(key) if type(key) in (str, int) else "..."
    return Item(place.was, key, f"{place.route}[{shown}]")


def _through(uses: frozenset[Use], key: Any) -> frozenset[Use]:
    """The uses of the item at `key`."""
    constant = key if type(key) in (str, int) else ...
    return frozenset(
        Use(action, keys[1:]) for action, keys in uses if keys[:1] in [(...,), (constant,)]
    )


def _is_plain(mark: Mark) -> bool:
    thing, kind = mark.place.was, type(mark.place.was)
    is_list = kind is list or (kind is deque and thing.maxlen is None)

    def is_told(use: Use) -> bool:
        if thing is MISSING or use == Use("store"):
            return True
        if use.keys:
            is_indexed = is_list and use.keys[0] is not ... and _APPENDS.isdisjoint(own_actions)
            return kind in _DICTS or is_indexed
        return (is_list and use.action in _APPENDS) or (kind is int and use.action == "add")

    own_actions = {use.action for use in mark.uses if not use.keys}
    return all(map(is_told, mark.uses))
