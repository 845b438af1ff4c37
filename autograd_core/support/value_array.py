"""The kind of array that holds `Value`s. arrays/ gives it NumPy's two protocols."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .observer import OBSERVERS
from .pickles import rebuild
from .vectors import StandIn, offer

_get_item = np.ndarray.__getitem__


def _as_function(name: str) -> Callable[..., Any]:
    """For a method that NumPy would not lead to our rules."""
    return lambda self, *arguments, **options: getattr(np, name)(self, *arguments, **options)


class ValueArray(np.ndarray[Any, Any]):
    """An array of dtype object, on which NumPy's functions lead to our rules."""

    argsort, argpartition = _as_function("argsort"), _as_function("argpartition")
    argmax, argmin = _as_function("argmax"), _as_function("argmin")
    searchsorted = _as_function("searchsorted")

    def sort(self, *arguments: Any, **options: Any) -> None:
        self[...] = np.sort(self, *arguments, **options)

    def partition(self, *arguments: Any, **options: Any) -> None:
        self[...] = np.partition(self, *arguments, **options)

    def astype(self, *arguments: Any, **options: Any) -> Any:
        # A column's `mean` first casts to floats, as a test that it holds numbers. These are.
        if sys._getframe(1).f_code.co_name == "_ensure_numeric":
            return self
        return adopted(np.asarray(self).astype(*arguments, **options))

    def dot(self, other: Any, out: Any = None) -> Any:
        return np.dot(self, other, out)

    def round(self, decimals: Any = 0, out: Any = None) -> Any:
        return np.round(self, decimals, out)

    def __mul__(self, other: Any) -> Any:
        # Python asks a matrix first only if the array on its left is a plain one.
        return NotImplemented if isinstance(other, np.matrix) else super().__mul__(other)

    def __reduce__(self) -> Any:
        return rebuild, ("adopted", np.asarray(self))

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __getitem__(self, index: Any) -> Any:
        """The index may be a stand-in, as in `p[groups]`, or a number that a loop goes through."""
        if OBSERVERS and type(index) is not int:
            parts = index if type(index) is tuple else (index,)
            if any(isinstance(x, StandIn) or hasattr(x, "_serial") for x in parts):
                if (found := offer(operator.getitem, self, index)) is not NotImplemented:
                    return found
        return _get_item(self, index)

    def __iter__(self) -> Iterator[Any]:
        """NumPy's own would call the method above for each entry."""
        return iter(self.flat) if self.ndim == 1 else super().__iter__()


def adopted(result: Any) -> Any:
    """`result`, with its plain arrays of objects seen as `ValueArray`s."""
    if type(result) is np.ndarray:
        return result.view(ValueArray) if result.dtype == object else result
    return type(result)(map(adopted, result)) if type(result) in (list, tuple) else result


def disowned(thing: Any) -> Any:
    """The reverse of `adopted`, for NumPy's own code."""
    if isinstance(thing, ValueArray):
        return thing.view(np.ndarray)
    return type(thing)(map(disowned, thing)) if type(thing) in (list, tuple) else thing
