"""Derivatives that depend on `Value`s from outside their function, such as a model's weights.

They must be `Value`s, or a loss made from them would not train those weights. But people also hand
a model's input gradient, or its negative, to SciPy's optimisers and to plots, which need floats.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays.ufuncs import OnTheClassOnly
from ..support.callers import calling_module
from ..support.observer import is_nested
from ..support.value_array import ValueArray
from ..value import Value, next_serial, numbers_of

# Nothing that these return could pass for part of a graph.
_TAKE_FLOATS = (
    *("scipy.optimize", "scipy.integrate._ivp", "scipy.integrate._odepack_py"),
    *("matplotlib", "mpl_toolkits", "numpy.testing"),
)


class Tied(Value):
    """Made from such derivatives and plain numbers alone. To those libraries it is a float."""

    __slots__ = ()
    _is_tied = True

    def __float__(self) -> float:  # type: ignore[override]
        return self.data if is_for_floats() else super().__float__()

    @property
    def __array_struct__(self) -> Any:
        """What `np.asarray` looks for. If it finds none, it makes an array of objects."""
        if is_for_floats():
            return np.array(self.data).__array_struct__
        raise AttributeError("__array_struct__")


class Slope(Tied):
    """The derivative itself, which converts to a float for anyone."""

    __slots__ = ()

    def __float__(self) -> float:  # type: ignore[override]
        return super().__float__() if is_nested.get() else self.data


class TiedArray(ValueArray):
    """An array of either."""


def as_slopes(cells: NDArray[Any]) -> TiedArray:
    """The cells must be new nodes."""
    for node in cells:
        node.__class__ = Slope
    return cells.view(TiedArray)


def is_for_floats() -> bool:
    return not is_nested.get() and calling_module().startswith(_TAKE_FLOATS)


def _is_loose(thing: Any) -> bool:
    """Whether it holds an ordinary `Value`."""
    if isinstance(thing, np.ndarray):
        return thing.dtype == object and any(map(_is_loose, thing.flat))
    if isinstance(thing, list | tuple | dict):
        return any(map(_is_loose, thing.values() if isinstance(thing, dict) else thing))
    return isinstance(thing, Value) and not isinstance(thing, Tied)


def _as_tied(result: Any, since: int) -> Any:
    if type(result) in (list, tuple):
        return type(result)([_as_tied(x, since) for x in result])
    if isinstance(result, ValueArray) and result.dtype == object:
        _as_tied([*result.flat], since)
        return result if type(result) is TiedArray else result.view(TiedArray)
    if type(result) is Value and result._serial > since:
        result.__class__ = Tied
    return result


def _as_floats(result: Any) -> Any:
    if type(result) in (list, tuple):
        return type(result)(map(_as_floats, result))
    if isinstance(result, ValueArray) and result.dtype == object:
        return np.array(numbers_of([*result.flat]), np.float64).reshape(result.shape)
    return np.float64(result._number) if isinstance(result, Value) else result


def _keeping_ties(method: Callable[..., Any]) -> Callable[..., Any]:
    def tied_method(*arguments: Any, **options: Any) -> Any:
        if is_nested.get() or _is_loose([arguments, options]):
            return method(*arguments, **options)
        since, result = next_serial(), method(*arguments, **options)
        return _as_floats(result) if is_for_floats() else _as_tied(result, since)

    return tied_method


def tie_methods() -> None:
    """For when `Value` has all of its own."""
    operators = [name for name, x in vars(Value).items() if hasattr(x, "rule")]
    for name in [*operators, "_apply", "__array_function__"]:
        setattr(Tied, name, _keeping_ties(getattr(Value, name)))
    for name in ("__array_ufunc__", "__array_function__"):
        setattr(TiedArray, name, _keeping_ties(getattr(ValueArray, name)))
    Tied.__array_ufunc__ = OnTheClassOnly(TiedArray.__array_ufunc__)  # type: ignore[assignment]
