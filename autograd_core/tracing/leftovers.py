"""What a call leaves in Python's state: taking it back, or making plain numbers of its nodes."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ..backward import topological_order
from ..support.labels import is_labelled
from ..support.origins import VALUE
from ..support.value_array import ValueArray
from ..support.vectors import Disguised
from ..value import Value, next_serial
from .nodes import Traced
from .recorder import Recorder
from .state.insides import slots_of
from .state.libraries import OUR_PACKAGES, is_trusted, package_of
from .state.logs import Log, Write
from .state.places import ATOMS, Attribute, ContextVariable, Entry, Item, Items, NewNames, Place
from .state.watch import Changes, Watch

_MOST_KEYS = 1000


def replace_nodes(thing: Any, new: Callable[[Any], Any], skip: Container[int] = ()) -> Any:
    """`thing` with `new(x)` for each node or stand-in in it. What is mutable changes in place."""
    done: dict[int, tuple[Any, Any]] = {}

    def replaced(x: Any, is_skipped: bool = True) -> Any:
        if type(x) in ATOMS or (is_skipped and id(x) in skip):
            return x
        if id(x) not in done:
            done[id(x)] = x, x
            is_node = issubclass(type(x), Value | Disguised)
            done[id(x)] = x, new(x) if is_node else _with_parts(x, replaced)
        return done[id(x)][1]

    return replaced(thing, is_skipped=False)


def _with_parts(thing: Any, replaced: Callable[[Any], Any]) -> Any:
    if isinstance(thing, tuple | frozenset):
        parts = list(map(replaced, thing))
        is_same = all(a is b for a, b in zip(parts, thing, strict=True))
        return thing if is_same else getattr(thing, "_make", type(thing))(parts)
    if is_labelled(thing):
        return thing.map(replaced) if holds(list(np.ravel(thing)), Value) else thing
    if isinstance(thing, np.ndarray):
        if thing.dtype != object or not (type(thing) is ValueArray or holds([*thing.flat], Value)):
            return thing
        parts = list(map(replaced, np.asarray(thing).flat))
        if ATOMS.issuperset(map(type, parts)):
            numbers = np.array(parts).reshape(thing.shape)
            return np.ma.array(numbers, mask=thing.mask) if hasattr(thing, "mask") else numbers
        np.asarray(thing).flat[:] = np.fromiter(parts, object, len(parts))
    if isinstance(thing, set | dict):
        for key in [x for x in list(thing) if replaced(x) is not x]:
            if isinstance(thing, set):
                thing ^= {key, replaced(key)}
            else:
                thing[replaced(key)] = thing.pop(key)
    for place in _places_in(thing):
        if (part := replaced(place.was)) is not place.was:
            place.put(part)
    return thing


def _places_in(thing: Any) -> Iterator[Place]:
    kind: Any = type(thing)
    if isinstance(thing, list | deque | dict):
        keys = list(thing) if isinstance(thing, dict) else range(len(thing))
        yield from [Item(thing, key, "") for key in keys]
    elif kind is FunctionType:
        cells: Sequence[CellType] = thing.__closure__ or ()
        yield from [Attribute(cell, "cell_contents", "") for cell in cells]
    elif not issubclass(kind, type | ModuleType | MethodType):
        package = package_of(kind)
        if package in ("types", *OUR_PACKAGES) or not is_trusted(package):
            names = list(vars(thing)) if kind.__dictoffset__ else []
            yield from [Entry(thing, name, "") for name in names]
            yield from [Attribute(thing, name, "") for name in slots_of(kind)]


def holds(things: Sequence[Any], kind: Any) -> bool:
    return any(issubclass(x, kind) for x in set(map(type, things)))


def _nodes_in(thing: Any, skip: Container[int]) -> list[Any]:
    found: list[Any] = []
    replace_nodes(thing, lambda x: found.append(x) or x, skip)  # type: ignore[func-returns-value]
    return found


class Leftovers:
    """Those of the trace that `recorder` made under `watch`."""

    def __init__(self, watch: Watch, recorder: Recorder) -> None:
        self.watch, self.recorder, self._old = watch, recorder, watch.reach.seen

    def is_marked(self, thing: Any) -> bool:
        """Whether it holds one of this trace's own nodes, so that no other thread put it there."""
        return any(map(self.recorder.owns, _nodes_in(thing, self._old)))

    def take_back(self, changes: Changes, presumes: bool = False) -> None:
        """Undo the function's own writes and no others.

        Where that cannot be told, it raises; or, if it `presumes`, undoes what the function may
        have written. But it never rewinds a generator from which another thread may have drawn.
        """
        writes, places, is_shared = changes
        doubts = [x for x in places if is_shared or not x.can_restore]
        places = [x for x in places if x not in doubts]
        doubts = [x for x in doubts if self.watch.can_write(x) or self.is_marked(x.contents())]
        if is_shared:
            writes = list(filter(self.may_be_ours, writes))
            doubts += [x.place for x in writes if not self.is_marked([x.value])]
        if presumes:
            places += [x for x in doubts if x.can_restore and x in changes.places]
            places = [
                x for x in places if not (is_shared and x.identity in self.watch.reach.common)
            ]
        elif doubts:
            self.settle(changes)
            raise RuntimeError(
                "jit must start this call again, but cannot take back a change to "
                f"{doubts[0].route or 'its state'}, which another thread or program may have made. "
                "The function has run in part. Make its first call while no other is writing."
            )
        for node, number, grad in self.recorder.journal.values():
            node._number, node.grad = number, grad
        if self.recorder.step:
            self.recorder.step.take_back()
        for write in reversed(writes):
            write.take_back()
        for place in places:
            place.restore()

    def may_be_ours(self, write: Write) -> bool:
        """A float of ours would have been a node. Other stores are harmless, being made again."""
        if self.is_marked([write.value]):
            return True
        if write.action != "append":
            return write.action == "add"
        parts = write.value if isinstance(write.value, tuple | list) else [write.value]
        return not holds(parts, float | Value | np.ndarray | dict)

    def settle(self, changes: Changes) -> None:
        """The trace was the call. Leave numbers where it has stored stand-ins."""
        if self.recorder.step:
            self.recorder.step.settle()
        unread, read = (partial(self._plain, is_read=x) for x in (False, True))
        for write in changes.writes:
            write.amend(replace_nodes([write.value], unread, self._old)[0])
            if isinstance(write.place, Item) and self.is_marked([write.place.key]):
                replace_nodes(write.place.holder, unread, self._old)
        for place in changes.places:
            _settle_place(place, read, self._old)

    def _plain(self, node: Any, is_read: bool) -> Any:
        if not self.recorder.owns(node):
            return node
        stays = is_read and isinstance(node, Value) and _follows_weights(node, self.recorder.since)
        if stays and self.recorder.origins.of([node]) & VALUE:  # a weight's `.data` is a float
            node.__class__ = Value
            return node
        return self.recorder.plain(node)


def _settle_place(place: Place, new: Callable[[Any], Any], old: Container[int]) -> None:
    if isinstance(place, NewNames):
        for name in place.new_names:
            _settle_place(Entry(place.holder, name, ""), new, old)
    elif isinstance(place, Items):
        if (plain := replace_nodes(place.holder, new, old)) is not place.holder:
            place.holder[...] = plain  # an array of objects
    elif isinstance(place, Entry | Attribute | ContextVariable):
        now = place.read()
        if (plain := replace_nodes([now], new, old)[0]) is not now:
            place.put(plain)


def _follows_weights(node: Value, since: int) -> bool:
    """Then it stays a `Value` where the code will read it, as a recurrent net's state."""
    return topological_order([node], since)[0]._serial < since


@contextlib.contextmanager
def storing_numbers(logs: Sequence[Log], old: Container[int] = ()) -> Iterator[list[Value]]:
    """For a plain call: afterwards, its logs hold numbers in place of the nodes that it made.

    Put a derivative's variables in the list that this gives. Any other new leaf may be a weight.
    """
    marks = [(log.is_read, x) for log in logs for x in log.marks(_MOST_KEYS)]
    since, variables = next_serial(), list[Value]()

    def plain(node: Any, is_read: bool) -> Any:
        if not isinstance(node, Value) or isinstance(node, Traced) or node._serial < since:
            return node
        is_weight = not node._rule and not any(node is x for x in variables)
        return node if is_weight or (is_read and _follows_weights(node, since)) else node._number

    try:
        yield variables
    finally:
        for is_read, mark in marks if next_serial() > since + 1 else ():
            for write in mark.writes():
                write.amend(replace_nodes([write.value], partial(plain, is_read=is_read), old)[0])
