"""Places that hold Python state. Each remembers what it held, and can put that back."""

from __future__ import annotations

import contextlib
import hashlib
import logging
import math
import pickle
import random
from itertools import chain
from operator import is_
from types import CodeType, FunctionType
from typing import Any, cast

import numpy as np

MISSING: Any = type("Missing", (), {})()
ATOMS = {float, int, bool, complex, str, bytes, range, np.float64, type(None), type(MISSING)}
ATOMS |= {CodeType}
_MOST_COPIED = 2**30  # bytes; of a larger array, only a digest is kept


class Place:
    test: str | None = None  # a quicker `holds`, as Python source: see `all_hold`
    matters_between_calls = True
    can_restore = True

    def __init__(self, holder: Any, key: Any, route: str) -> None:
        self.holder, self.key, self.route = holder, key, route  # `route` names it in messages
        self.was = self.read()

    @property
    def identity(self) -> tuple[int, Any]:
        return id(self.holder), self.key

    @property
    def held(self) -> list[Any]:
        """The things to go on to."""
        return [self.was]

    @property
    def misuse(self) -> str:
        return f"changes {self.route or 'its argument'}, and reads it too"

    def read(self) -> Any:
        raise NotImplementedError

    def contents(self) -> Any:
        """What it holds now, to be searched for nodes."""
        return [self.read()]

    def put(self, thing: Any) -> None:
        raise NotImplementedError

    def restore(self) -> None:
        self.put(self.was)

    def holds(self) -> bool:
        return self.read() is self.was


class Entry(Place):
    """A name in a dict, or in the namespace of a module, a class or an object."""

    def __init__(self, holder: Any, key: str, route: str) -> None:
        self.namespace = holder if type(holder) is dict else vars(holder)
        super().__init__(holder, key, route)
        found = "{key} not in {namespace}" if self.was is MISSING else "{namespace}[{key}] is {was}"
        self.test = found

    def read(self) -> Any:
        return self.namespace.get(self.key, MISSING)

    def put(self, thing: Any) -> None:
        if isinstance(self.holder, type):
            _set(self.holder, self.key, thing)
        elif thing is MISSING:
            self.namespace.pop(self.key, None)
        else:
            self.namespace[self.key] = thing


class Item(Place):
    """One item of a list or a dict."""

    def read(self) -> Any:
        if isinstance(self.holder, dict):
            return self.holder.get(self.key, MISSING)
        is_there = type(self.key) is int and -len(self.holder) <= self.key < len(self.holder)
        return self.holder[self.key] if is_there else MISSING

    def put(self, thing: Any) -> None:
        if thing is MISSING:
            del self.holder[self.key]
        else:
            self.holder[self.key] = thing


class Attribute(Place):
    """A field that no dict holds: a slot, a closure's cell, or a function's code."""

    def __init__(self, holder: Any, key: str, route: str) -> None:
        super().__init__(holder, key, route)
        if self.was is not MISSING:
            self.test = f"{{holder}}.{key} is {{was}}"

    def read(self) -> Any:
        try:
            return object.__getattribute__(self.holder, self.key)
        except (AttributeError, ValueError):  # an empty slot, or an empty cell
            return MISSING

    def put(self, thing: Any) -> None:
        _set(self.holder, self.key, thing)


def _set(owner: Any, name: str, thing: Any) -> None:
    base: Any = type if isinstance(owner, type) else object  # past any __setattr__ of its own
    if thing is MISSING:
        base.__delattr__(owner, name)
    else:
        base.__setattr__(owner, name, thing)


class ContextVariable(Place):
    """A context variable."""

    def read(self) -> Any:
        return self.holder.get(MISSING)

    def put(self, thing: Any) -> None:
        self.holder.set(thing)

    @property
    def can_restore(self) -> bool:  # type: ignore[override]
        return self.was is not MISSING


class Contents(Place):
    """A place that is compared by what it holds, and leads no further."""

    @property
    def held(self) -> list[Any]:
        return []

    def holds(self) -> bool:
        return bool(self.read() == self.was)


class NewNames(Contents):
    """The attributes in `key`, which an object does not have."""

    test = "{key}.isdisjoint({namespace})"

    def __init__(self, holder: Any, key: frozenset[str], route: str, is_any: bool) -> None:
        """If `is_any`, the code can make an attribute that it does not name."""
        self.namespace, self._is_any = vars(holder), is_any
        super().__init__(holder, key, f"a new attribute of {route}")
        self.matters_between_calls = bool(key) and not isinstance(holder, FunctionType)

    def read(self) -> set[str]:
        return set(self.namespace)

    @property
    def new_names(self) -> set[str]:
        return cast(set[str], self.read() - self.was)

    def contents(self) -> Any:
        return [self.namespace[name] for name in self.new_names]

    def holds(self) -> bool:
        return bool(self.key.isdisjoint(self.namespace)) and not (self._is_any and self.new_names)

    def restore(self) -> None:
        for name in self.new_names:
            _set(self.holder, name, MISSING)


class Items(Place):
    """What a list, deque, set, dict or array of objects holds, by identity."""

    def __init__(self, holder: Any, key: None, route: str) -> None:
        super().__init__(holder, key, route)
        # `==` is twenty times as quick, but would take one weight for another, and 0.0 for -0.0.
        if type(holder) is list and ATOMS.issuperset(map(type, self.was)) and 0.0 not in self.was:
            self.test = "{holder} == {was}"

    @property
    def held(self) -> list[Any]:
        return cast(list[Any], self.was)

    def read(self) -> list[Any]:
        if isinstance(self.holder, dict):
            copy = dict.copy(self.holder)  # in one step, since another thread may be adding to it
            return [*(copy if type(self.holder) is dict else self.holder), *copy.values()]
        return list(np.asarray(self.holder).flat if self._is_array else self.holder)

    @property
    def _is_array(self) -> bool:
        return isinstance(self.holder, np.ndarray)

    def holds(self) -> bool:
        now = self.read()
        return len(now) == len(self.was) and all(map(is_, now, self.was))

    def restore(self) -> None:
        holder, half = self.holder, len(self.was) // 2
        if self._is_array:
            np.asarray(holder).flat[:] = np.fromiter(self.was, object)
            return
        holder.clear()
        if isinstance(holder, dict):
            values = dict(zip(self.was[:half], self.was[half:], strict=True))
            for key, thing in values.items():
                holder[key] = thing
        elif isinstance(holder, set):
            holder.update(self.was)
        else:
            holder.extend(self.was)


class ManyItems:
    """`Items.holds` for many lists and dicts in one pass: a network has two for each neuron."""

    def __init__(self, places: list[Items]) -> None:
        self._views: list[Any] = []
        self._lengths: list[int] = []
        for place in places:
            holder = place.holder
            views = [holder, holder.values()] if type(holder) is dict else [holder]
            self._views += views
            self._lengths += [len(place.was) // len(views)] * len(views)
        self._was = [thing for place in places for thing in place.was]

    @staticmethod
    def takes(place: Place) -> bool:
        holder = place.holder
        return type(place) is Items and (type(holder) is dict or isinstance(holder, list))

    def holds(self) -> bool:
        is_same = map(is_, chain.from_iterable(self._views), self._was)
        return list(map(len, self._views)) == self._lengths and all(is_same)


class Numbers(Contents):
    """A NumPy array of anything but objects. Every byte is compared."""

    def _block(self) -> Any:
        """The array in the order of its memory, with no repeats from broadcasting."""
        array = np.asarray(self.holder)
        if 0 in array.strides:
            array = array[tuple([slice(None if step else 1) for step in array.strides])]
        return array if array.flags.c_contiguous else array.T

    def _bytes(self) -> Any:
        block = np.ascontiguousarray(self._block()).reshape(-1).view(np.uint8)
        return hashlib.sha1(block.data).digest() if block.size > _MOST_COPIED else block.data

    def read(self) -> tuple[Any, ...]:
        return self.holder.shape, self.holder.dtype, bytearray(self._bytes())

    def holds(self) -> bool:
        shape, dtype, copy = self.was
        array = self.holder
        if array.shape != shape or array.dtype != dtype:
            return False
        # A bytearray compares itself with any block of memory, and copies nothing.
        is_block = array.flags.c_contiguous and array.nbytes == len(copy)
        return bool(copy.__eq__(array if is_block and dtype.kind in "biuf" else self._bytes()))

    @property
    def can_restore(self) -> bool:  # type: ignore[override]
        """Not memory that NumPy does not own, to which another process may be writing."""
        owner = self.holder
        while isinstance(owner, np.ndarray) and owner.base is not None:
            owner = owner.base
        is_whole = self.was[0] == self.holder.shape and self._block().nbytes == len(self.was[2])
        return isinstance(owner, np.ndarray) and is_whole and self.holder.flags.writeable

    def restore(self) -> None:
        block = self._block()
        block[...] = np.frombuffer(self.was[2], block.dtype).reshape(block.shape)


class LibraryArray(Contents):
    """A library's own kind of array, such as a data frame, whose insides change as it is read."""

    def read(self) -> Any:
        with contextlib.suppress(Exception):  # say, it holds a long graph
            return pickle.dumps(self.holder)
        return math.nan  # which equals nothing, so this counts as always changing

    @property
    def can_restore(self) -> bool:  # type: ignore[override]
        return isinstance(self.was, bytes) and hasattr(self.holder, "iloc")

    def restore(self) -> None:
        self.holder.__setstate__(pickle.loads(self.was).__getstate__())


class Generator(Contents):
    """A source of random numbers."""

    matters_between_calls = False  # a trace that drew from it is not kept
    misuse = "draws random numbers"
    KINDS = (random.Random, np.random.RandomState, np.random.BitGenerator)

    def read(self) -> bytes:
        source = self.holder
        if isinstance(source, random.Random):
            return pickle.dumps(source.getstate())
        is_legacy = isinstance(source, np.random.RandomState)
        return pickle.dumps(source.get_state(legacy=False) if is_legacy else source.state)

    def restore(self) -> None:
        source, state = self.holder, pickle.loads(self.was)
        if isinstance(source, random.Random):
            source.setstate(state)
        elif isinstance(source, np.random.RandomState):
            source.set_state(state)
        else:
            source.state = state


class LoggingLevels(Contents):
    """Which of `logging`'s messages are switched on."""

    def read(self) -> list[int]:
        return [logging.root.manager.disable, *[logger.level for logger in self.loggers()]]

    def restore(self) -> None:
        """A trace changes it only by making a logger, which does no harm."""

    @staticmethod
    def loggers() -> list[logging.Logger]:
        named = list(logging.root.manager.loggerDict.values())
        return [logging.root, *[x for x in named if isinstance(x, logging.Logger)]]
