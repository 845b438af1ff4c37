"""A comparison of arrays made while tracing: it stands in for an array of bools."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import ops
from ..functions import total
from ..support.value_array import ValueArray
from ..support.vectors import StandIn
from ..tracing.nodes import Condition, NumPyCondition, Traced
from ..tracing.pins import Pin, Pinnable
from ..value import Value, numbers_of
from .protocol import array_function
from .reductions import along, holds_a_value

_LOGIC: dict[np.ufunc, Callable[..., Any]] = {
    **dict.fromkeys([np.bitwise_and, np.logical_and, np.multiply], operator.and_),
    **dict.fromkeys([np.bitwise_or, np.logical_or, np.add], operator.or_),
    **dict.fromkeys([np.bitwise_xor, np.logical_xor, np.not_equal], operator.xor),
    **dict.fromkeys([np.invert, np.logical_not], lambda x: x ^ True),
}
_ARITHMETIC = {np.add, np.subtract, np.multiply, np.divide, np.matmul}
_METHOD_OF = {np.sum: "sum", np.mean: "mean", np.any: "any", np.all: "all"}
_METHOD_OF |= {np.count_nonzero: "sum"}


def as_bools(answers: Any) -> Any:
    """An array of bools and `Condition`s as one of bools, or else as its stand-in."""
    if not isinstance(answers, np.ndarray):
        return np.bool_(answers) if isinstance(answers, bool) else answers
    if not holds_a_value(answers):
        return np.asarray(answers, dtype=bool)
    exact = np.array(numbers_of(answers.ravel().tolist()), dtype=bool).reshape(answers.shape)
    each = list(answers.flat)
    return Conditions(exact, np.asarray(answers), Pin(lambda: list(map(bool, each))))


def _keeping_whole(name: str) -> Callable[..., Any]:
    def method(self: Value, other: Any) -> Any:
        result = getattr(Value, name)(self, other)
        return _as(Count, result) if isinstance(other, int | np.integer | Count) else result

    return method


class Count(Traced):
    """A sum of conditions, which stands in for an integer: as an index, it is a guard."""

    __slots__ = ()
    _plain_type: Any = np.int64

    def __index__(self) -> int:
        bool(self == self._number)
        return int(self._number)

    def __neg__(self) -> Any:
        return _as(Count, super().__neg__())

    def __abs__(self) -> Any:
        return _as(Count, super().__abs__())

    __add__, __radd__ = _keeping_whole("__add__"), _keeping_whole("__radd__")
    __sub__, __rsub__ = _keeping_whole("__sub__"), _keeping_whole("__rsub__")
    __mul__, __rmul__ = _keeping_whole("__mul__"), _keeping_whole("__rmul__")
    __floordiv__, __mod__ = _keeping_whole("__floordiv__"), _keeping_whole("__mod__")


def _as(kind: type, new_node: Any) -> Any:
    if isinstance(new_node, Traced):
        new_node.__class__ = kind
    return new_node


class Conditions(Pinnable):
    """Logic, counting, `where` and arithmetic with floats stay on one path.

    Any other use, such as `x[mask]`, gets the bools themselves, behind guards. It is no subclass
    of `ndarray`, because NumPy would refuse an array of objects as an index.
    """

    __array_priority__ = 0.0

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if self._source.is_free and dtype is not None and np.dtype(dtype) == object:
            return self._traced.copy()
        return np.array(self._pinned(), dtype=dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(x, StandIn) for x in inputs):
            return NotImplemented
        if self._source.is_free and method == "__call__" and not options:
            if ufunc in _LOGIC and all(map(_is_boolean, inputs)):
                operands = [np.asarray(x, dtype=object) for x in inputs]
                return as_bools(np.frompyfunc(_LOGIC[ufunc], ufunc.nin, 1)(*operands))
            if ufunc in _ARITHMETIC and any(map(_is_floating, inputs)):
                return ufunc(*[self.astype(float) if x is self else x for x in inputs])
        options = {name: _plain(option) for name, option in options.items()}
        return getattr(ufunc, method)(*_plain(inputs), **options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function in _METHOD_OF and arguments and arguments[0] is self:
            return getattr(self, _METHOD_OF[function])(*arguments[1:], **options)
        if function is not np.where:
            arguments = _plain(arguments)
            options = {name: _plain(option) for name, option in options.items()}
            return function(*arguments, **options)
        return array_function(self, function, types, arguments, options)

    def _reduced(
        self, name: str, axis: Any = None, *rest: Any, keepdims: bool = False, **more: Any
    ) -> Any:
        if rest or more or not self._source.is_free or not self.size:
            return getattr(self._pinned(), name)(axis, *rest, keepdims=keepdims, **more)
        result = along(_REDUCTIONS[name], self._traced, axis, keepdims)
        return as_bools(result) if name in ("any", "all") else result

    def astype(self, dtype: Any, *options: Any, **named: Any) -> Any:
        if self._source.is_free and np.dtype(dtype) == float:
            return self._traced.view(ValueArray) * 1.0
        return self._pinned().astype(dtype, *options, **named)

    def __getattr__(self, name: str) -> Any:
        getattr(np.ndarray, name)  # a question that no array answers pins nothing
        if name in _REDUCTIONS:
            return lambda *arguments, **options: self._reduced(name, *arguments, **options)
        if name in ("__array_interface__", "__array_struct__"):  # these would bypass __array__
            raise AttributeError(name)
        return getattr(self._pinned(), name)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        if not self._source.is_free:
            return self._pinned()[index]
        exact, traced = self._exact[index], self._traced[index]
        if isinstance(exact, np.ndarray):
            return Conditions(exact, traced, self._source)
        return _as(NumPyCondition, traced) if isinstance(traced, Value) else exact


_REDUCTIONS: dict[str, Callable[[list[Any]], Any]] = {
    "sum": lambda answers: _as(Count, total(answers)),
    "mean": lambda answers: ops.divide(total(answers), float(len(answers))),
    "any": lambda answers: _as(NumPyCondition, reduce(operator.or_, answers, False)),
    "all": lambda answers: _as(NumPyCondition, reduce(operator.and_, answers, True)),
}


def _plain(thing: Any) -> Any:
    if type(thing) in (tuple, list):
        return type(thing)(map(_plain, thing))
    return thing._pinned() if type(thing) is Conditions else thing


def _is_boolean(thing: Any) -> bool:
    if type(thing) in (np.ndarray, Conditions):
        return bool(thing.dtype == bool)
    return isinstance(thing, bool | np.bool_ | Condition)


def _is_floating(thing: Any) -> bool:
    if type(thing) in (np.ndarray, ValueArray):
        return thing.dtype in (float, object)
    return isinstance(thing, float | Value) and not isinstance(thing, Condition)
