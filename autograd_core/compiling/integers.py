"""Stands in for an array of integers, so that new contents seldom need a new trace."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import ops
from ..functions import total
from ..support.callers import is_library
from ..support.value_array import ValueArray
from ..support.vectors import StandIn
from ..tracing.nodes import Traced
from ..tracing.pins import Pin, Pinnable
from ..tracing.steps.step import current_step
from ..value import Value

_ARITHMETIC = {np.add, np.subtract, np.multiply, np.divide, np.power, np.matmul}
_WHOLE = {np.add, np.subtract, np.multiply, np.negative}
SMALL = 2**31  # larger integers are constants
_EXACT = 2**53  # past this, floats round


def _pin_for(nodes: list[Value]) -> Pin:
    """One guard for all the inputs that hold an argument's integers."""
    return Pin(lambda: bool(total([ops.not_equal(x, x._number) for x in nodes]) == 0.0))


class Integers(Pinnable):
    """Stands in for an array of integers.

    Arithmetic with floats, where NumPy would convert them too, reads the path's inputs. Any other
    use, such as `p[groups]` or `t // 2`, gets the integers themselves, behind a guard.
    """

    def __init__(self, exact: NDArray[Any], traced: NDArray[Any], source: Pin | None = None):
        super().__init__(exact, traced, source or _pin_for(list(traced.flat)))
        self._bound = SMALL  # on the size of any entry, whatever the inputs

    def _derived(self, exact: NDArray[Any], traced: NDArray[Any], bound: int) -> Integers:
        derived = Integers(exact, traced, self._source)
        derived._bound = bound
        return derived

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(x, StandIn) for x in inputs):
            return NotImplemented
        others = [x for x in inputs if x is not self]
        if self._source.is_free and method == "__call__" and not options:
            traced = [self._traced if x is self else x for x in inputs]
            if ufunc in _ARITHMETIC and any(map(_is_floating, others)):
                return ufunc(*traced)
            if ufunc in _WHOLE and self.dtype == np.int64 and {*map(type, others)} <= {int}:
                sizes = [self._bound if x is self else abs(x) for x in inputs]
                bound = math.prod(sizes) if ufunc is np.multiply else sum(sizes)
                if bound < _EXACT:
                    exact = ufunc(*[self._exact if x is self else x for x in inputs])
                    return self._derived(exact, ufunc(*traced) + 0.0, bound)  # integers have no -0
        options = {name: _plain(option) for name, option in options.items()}
        return getattr(ufunc, method)(*_plain(inputs), **options)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._pinned(), dtype=dtype, copy=copy)

    def __getattr__(self, name: str) -> Any:
        getattr(np.ndarray, name)  # a question that no array answers pins nothing
        return getattr(self._pinned(), name)

    def __iter__(self) -> Iterator[Any]:
        return (
            map(self.__getitem__, range(len(self))) if self._is_in_a_step else iter(self._pinned())
        )

    @property
    def _is_in_a_step(self) -> bool:
        return self._source.is_free and bool((step := current_step()) and step.has_begun)

    def __getitem__(self, index: Any) -> Any:
        parts = index if type(index) is tuple else (index,)
        if all(x is None or type(x) in (slice, int) for x in parts):
            if isinstance(exact := self._exact[index], np.ndarray):
                return self._derived(exact, self._traced[index], self._bound)
            if self._is_in_a_step:
                return as_whole(self._traced[index])
        return self._pinned()[_plain(index)]

    def tolist(self) -> Any:
        if not self._is_in_a_step:
            return self._pinned().tolist()
        return [x.tolist() if self.ndim > 1 else x for x in self]

    def astype(self, dtype: Any, *options: Any, **named: Any) -> Any:
        if self._source.is_free and np.dtype(dtype) == float:
            return self._traced.copy()
        return self._pinned().astype(dtype, *options, **named)


def _plain(thing: Any) -> Any:
    if type(thing) is tuple:
        return tuple(map(_plain, thing))
    return thing._pinned() if type(thing) is Integers else thing


def _is_floating(thing: Any) -> bool:
    if type(thing) in (np.ndarray, ValueArray):
        return thing.dtype == float or (
            thing.dtype == object and all(map(_is_floating, thing.flat))
        )
    return isinstance(thing, float | Value) and not getattr(thing, "_is_condition", False)


class Label(float):
    """An integer argument of a training step, on its way to becoming an input."""


def holds_integers(thing: Any) -> bool:
    if type(thing) in (list, tuple):
        return any(holds_integers(x) for x in thing if type(x) is not float)
    return type(thing) in (int, np.int64)


def with_labels(thing: Any) -> Any:
    if type(thing) in (list, tuple):
        return type(thing)([x if type(x) is float else with_labels(x) for x in thing])
    return Label(thing) if type(thing) in (int, np.int64) and abs(thing) < SMALL else thing


class Whole(Traced):
    """One integer in a step, such as a class number. As an index it is a branch."""

    __slots__ = ()
    _plain_type = int

    def __index__(self) -> int:
        bool(self == self._number)
        return int(self._number)

    def __hash__(self) -> int:
        return object.__hash__(self) if is_library(sys._getframe(1)) else hash(self.__index__())


def as_whole(node: Any) -> Any:
    node.__class__ = Whole
    return node


def _staying_whole(name: str) -> Callable[..., Any]:
    def method(self: Whole, *others: Any) -> Any:
        result = getattr(Traced, name)(self, *others)
        is_whole = all(type(x) in (int, np.int64, Whole) for x in others)
        return as_whole(result) if is_whole else result

    return method


for _name in ("add", "radd", "sub", "rsub", "mul", "rmul", "floordiv", "mod", "neg"):
    setattr(Whole, f"__{_name}__", _staying_whole(f"__{_name}__"))
