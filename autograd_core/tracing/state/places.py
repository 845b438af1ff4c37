"""Places that hold Python state. Each remembers what it held, and can put that back."""

from __future__ import annotations

import contextlib
import math
import pickle
import random
from collections import deque
from operator import is_
from types import CodeType, FunctionType
from typing import Any, cast

import numpy as np

from ...value import Value

MISSING: Any = type("Missing", (), {})()
ATOMS = {float, int, bool, complex, str, bytes, range, np.float64, type(None), type(MISSING)}
ATOMS |= {CodeType}
ALWAYS_COMPARED = 10_000  # numbers in an array
_SAMPLE = 1000  # numbers


class Place:
    test: str | None = None  # a quicker `holds`, as Python source: see `Watch.test`
    matters_between_calls = True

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

    def restore(self) -> None:
        raise NotImplementedError

    def holds(self) -> bool:
        return self.read() is self.was

    def limit_to(self, size: int) -> None:
        """From now on, compare only a sample if there are more than `size` numbers."""


class Entry(Place):
    """A name in a dict, or in the namespace of a module, a class or an object."""

    def __init__(self, holder: Any, key: str, route: str) -> None:
        self.namespace = holder if type(holder) is dict else vars(holder)
        super().__init__(holder, key, route)
        found = "{key} not in {namespace}" if self.was is MISSING else "{namespace}[{key}] is {was}"
        self.test = found

    def read(self) -> Any:
        return self.namespace.get(self.key, MISSING)

    def restore(self) -> None:
        if isinstance(self.holder, type):
            _set(self.holder, self.key, self.was)
        elif self.was is MISSING:
            self.namespace.pop(self.key, None)
        else:
            self.namespace[self.key] = self.was


class NewNames(Place):
    """The attributes in `key`, which an object does not have."""

    test = "{key}.isdisjoint({namespace})"

    def __init__(self, holder: Any, key: frozenset[str], route: str) -> None:
        self.namespace = vars(holder)
        super().__init__(holder, key, f"a new attribute of {route}")
        self.matters_between_calls = not isinstance(holder, FunctionType)

    def read(self) -> set[str]:
        return set(self.namespace)

    def holds(self) -> bool:
        return bool(self.key.isdisjoint(self.namespace))

    def restore(self) -> None:
        for name in self.read() - self.was:
            _set(self.holder, name, MISSING)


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

    def restore(self) -> None:
        _set(self.holder, self.key, self.was)


def _set(owner: Any, name: str, thing: Any) -> None:
    base: Any = type if isinstance(owner, type) else object  # past any __setattr__ of its own
    if thing is MISSING:
        base.__delattr__(owner, name)
    else:
        base.__setattr__(owner, name, thing)


class Setting(Place):
    """A context variable."""

    def read(self) -> Any:
        return self.holder.get(MISSING)

    def restore(self) -> None:
        if self.was is not MISSING:
            self.holder.set(self.was)


class Items(Place):
    """What a list, deque, set, dict or array of objects holds, by identity."""

    def __init__(self, holder: Any, key: None, route: str) -> None:
        super().__init__(holder, key, route)
        # `==` is twenty times as quick, but would take one weight for another of the same size.
        self._is_plain = type(holder) is list and ATOMS.issuperset(map(type, self.was))
        if self._is_plain:
            self.test = "{holder} == {was}"

    @property
    def held(self) -> list[Any]:
        return [] if self._is_plain else cast(list[Any], self.was)

    def read(self) -> list[Any]:
        if isinstance(self.holder, dict):
            return [*self.holder, *self.holder.values()]
        return list(np.asarray(self.holder).flat if self._is_array else self.holder)

    @property
    def _is_array(self) -> bool:
        return isinstance(self.holder, np.ndarray)

    def holds(self) -> bool:
        if self._is_plain:
            with contextlib.suppress(ValueError):  # an array has been put in it
                return bool(self.holder == self.was)
        now = self.read()
        return len(now) == len(self.was) and all(map(is_, now, self.was))

    def restore(self) -> None:
        holder, half = self.holder, len(self.was) // 2
        if self._is_array:
            np.asarray(holder).flat[:] = np.fromiter(self.was, object)
            return
        holder.clear()
        if isinstance(holder, dict):
            for key, thing in zip(self.was[:half], self.was[half:], strict=True):
                holder[key] = thing
        elif isinstance(holder, set):
            holder.update(self.was)
        else:
            holder.extend(self.was)


class Contents(Place):
    """A place whose numbers are compared, or every `key`th of them if there are very many."""

    def __init__(self, holder: Any, route: str) -> None:
        super().__init__(holder, self._stride(holder, ALWAYS_COMPARED), route)

    @property
    def held(self) -> list[Any]:
        return []

    def holds(self) -> bool:
        return bool(self.read() == self.was)

    def limit_to(self, size: int) -> None:
        if (stride := self._stride(self.holder, size)) != self.key:
            self.key = stride
            self.was = self.read()

    @staticmethod
    def _stride(holder: Any, limit: int) -> int:
        size = getattr(holder, "size", 0)
        stride = size // _SAMPLE if isinstance(size, int) and size > limit else 1
        while math.gcd(stride, size if stride > 1 else 1) > 1:  # so that it meets every column
            stride += 1
        return stride


class Numbers(Contents):
    """A NumPy array of anything but objects."""

    def read(self) -> tuple[Any, ...]:
        array = np.asarray(self.holder)
        return array.shape, (array if self.key == 1 else array.flat[:: self.key]).tobytes()

    def restore(self) -> None:
        if self.key == 1:  # to put back a sample would leave a mixture
            array = np.asarray(self.holder)
            array.flat[:] = np.frombuffer(self.was[1], array.dtype)


class Table(Contents):
    """A library's own kind of array, such as a data frame, whose insides change as it is read."""

    def read(self) -> Any:
        is_sampled = self.key > 1 and hasattr(self.holder, "iloc")
        with contextlib.suppress(Exception):  # say, it holds a long graph
            return pickle.dumps(self.holder.iloc[:: self.key] if is_sampled else self.holder)
        return math.nan  # which equals nothing, so this counts as always changing

    def restore(self) -> None:
        if self.key == 1 and isinstance(self.was, bytes) and hasattr(self.holder, "iloc"):
            self.holder.__setstate__(pickle.loads(self.was).__getstate__())


class Generator(Place):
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

    def holds(self) -> bool:
        return bool(self.read() == self.was)

    def restore(self) -> None:
        source, state = self.holder, pickle.loads(self.was)
        if isinstance(source, random.Random):
            source.setstate(state)
        elif isinstance(source, np.random.RandomState):
            source.set_state(state)
        else:
            source.state = state


def differ_only_in_nodes(a: Any, b: Any, since: int) -> bool:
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
        return differ_only_in_nodes(a.tolist(), b.tolist(), since)
    if isinstance(a, list | tuple | deque):
        return len(a) == len(b) and all(map(differ_only_in_nodes, a, b, [since] * len(a)))
    return isinstance(a, int | float | str | np.generic) and bool(a == b)
