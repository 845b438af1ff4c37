"""`__array_ufunc__` for arrays of `Value`s: a ufunc's scalar function, mapped or folded."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from itertools import accumulate
from numbers import Number
from typing import Any

import numpy as np

from .. import ops
from ..functions import total
from ..rule import Symbolic
from ..support.advice import STORE, no_array_struct, refuse_early
from ..support.callers import is_called_by
from ..support.labels import keeping_missing
from ..support.observer import OBSERVERS, is_nested
from ..support.origins import from_numpy
from ..support.sizes import refuse_huge_broadcast
from ..support.value_array import ValueArray, adopted, disowned
from ..support.vectors import offer
from ..value import Value
from . import ufuncs
from .conditions import as_bools
from .extremes import extreme
from .levels import with_levels
from .protocol import array_function, has_own_rules
from .reductions import along, holds_a_value, matmul

_COMPARISONS = {np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal}
# NumPy's loop over objects calls these operators and methods, which is quicker than our mapping.
_OPERATORS = {np.add, np.subtract, np.multiply, np.negative}
_METHODS = {np.divide, np.power, np.square, np.absolute, np.sqrt, np.exp, np.expm1, np.log}
_METHODS |= {np.log1p, np.sin, np.cos, np.tan, np.sinh, np.cosh, np.tanh, np.arcsin, np.arccos}
_METHODS |= {np.arctan}
_OWN: dict[str, Callable[..., Any]] = {
    "clip": lambda x, low, high: ops.minimum(ops.maximum(x, low), high),
    "logical_and": lambda a, b: _truth(a) & _truth(b),
    "logical_or": lambda a, b: _truth(a) | _truth(b),
    "logical_xor": lambda a, b: _truth(a) ^ _truth(b),
    "logical_not": lambda a: a == 0.0,
}


def array_ufunc(self: Any, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    """`__array_ufunc__` for `Value`s and their arrays."""
    if ufunc is np.isnan and is_called_by("scipy") and _holds_loose_values(inputs[0]):
        refuse_early()  # brentq's C code would garble the error that comes next
    if not options and all(isinstance(x, Value | float | int | np.generic) for x in inputs):
        return ufuncs.array_ufunc(self, ufunc, method, *inputs)
    if OBSERVERS:
        rolled = offer(np.ufunc, ufunc, method, *inputs, **options)
        if rolled is not NotImplemented:
            return rolled
    outs = options.get("out", ())
    if any(map(_has_own_protocol, (*inputs, *outs))) and not isinstance(self, Value):
        return NotImplemented
    inputs, options = disowned(inputs), {name: disowned(x) for name, x in options.items()}
    if any(map(has_own_rules, (*inputs, *outs))):
        return ufuncs.array_ufunc(self, ufunc, method, *inputs, **options)
    if any(map(_has_own_protocol, inputs)):
        return NotImplemented
    result = NotImplemented
    if method in _WAYS and (ufunc.nout == 1 or not outs) and any(map(_holds_objects, inputs)):
        asked = {name: x for name, x in options.items() if name != "out" and not _is_usual(name, x)}
        if outs and method == "__call__":
            return _into(outs[0], ufunc, inputs, asked)
        result = _WAYS[method](ufunc, *inputs, **asked)
        if method == "__call__" and result is not NotImplemented and is_called_by("pandas"):
            return keeping_missing(result, inputs)
    if result is NotImplemented:
        result = _by_numpy(ufunc, method, inputs, options)
    elif outs:
        _store(outs[0], result)
    return outs[0] if len(outs) == 1 else result


def _call(ufunc: np.ufunc, *inputs: Any, **unusual: Any) -> Any:
    if unusual:
        return NotImplemented
    if ufunc is np.matmul:
        return matmul(*inputs)
    if len(inputs) > 1:
        refuse_huge_broadcast(inputs)
    operands = [np.asarray(x, dtype=object) for x in inputs]
    if ufunc in _COMPARISONS:
        with np.errstate(invalid="ignore"):  # floats are compared with nan in silence
            return as_bools(ufunc(*operands, dtype=object))
    if ufunc in _OPERATORS or (ufunc in _METHODS and any(map(_holds_only_values, operands))):
        with np.errstate(all="ignore"):  # a slope may overflow where the value does not
            return adopted(ufunc(*operands))
    if not (function := _scalar_function(ufunc)):
        return NotImplemented
    function = with_levels(function)
    with np.errstate(all="ignore"):  # a nan is reported by `backward`, with its cause
        results = np.frompyfunc(function, ufunc.nin, ufunc.nout)(*operands)
    return as_bools(results) if _gives_bools(ufunc) else adopted(results)


def _into(out: Any, ufunc: np.ufunc, inputs: Any, options: dict[str, Any]) -> Any:
    """`ufunc(*inputs, out=out, where=...)`."""
    place: Any = ...
    if "where" in options:
        place = np.broadcast_to(np.asarray(options.pop("where"), dtype=bool), out.shape)
        inputs = [np.broadcast_to(np.asarray(x, dtype=object), out.shape)[place] for x in inputs]
    result = _call(ufunc, *inputs, **options)
    if result is NotImplemented:
        result = _by_numpy(ufunc, "__call__", inputs, options)
    if place is ... and np.broadcast_shapes(np.shape(result), out.shape) != out.shape:
        raise ValueError(f"a result of shape {result.shape} does not fit an output of {out.shape}")
    _store(out, result, place)
    return out


def _store(out: Any, result: Any, place: Any = ...) -> None:
    if out.dtype not in (object, bool) and holds_a_value(result):
        raise TypeError(STORE)
    out[place] = result


def _reduce(
    ufunc: np.ufunc, numbers: Any, axis: Any = 0, keepdims: bool = False, **options: Any
) -> Any:
    fold = _scalar_function(ufunc)
    if not fold or _gives_bools(ufunc) or options.keys() - {"initial", "where"}:
        return NotImplemented
    if not (np.ndim(numbers) and numbers.size):
        return NotImplemented
    start = [] if options.get("initial") is None else [options["initial"]]
    if "where" in options:
        if not start and ufunc.identity is None:
            return NotImplemented
        chosen = np.broadcast_to(np.asarray(options["where"], dtype=bool), numbers.shape)
        numbers, start = np.where(chosen, numbers, np.array(None)), start or [ufunc.identity]
    combine: Any = total if ufunc is np.add else partial(reduce, fold)
    if ufunc in (np.maximum, np.minimum):
        combine = partial(extreme, ops.maximum if ufunc is np.maximum else ops.minimum)

    def of_lane(lane: list[Any]) -> Any:
        return combine(start + [x for x in lane if x is not None] if start else lane)

    return along(of_lane, numbers, axis, keepdims)


def _accumulate(ufunc: np.ufunc, numbers: Any, axis: int = 0, **unusual: Any) -> Any:
    fold = _scalar_function(ufunc)
    if unusual or not fold or ufunc in _OPERATORS or _gives_bools(ufunc) or not numbers.size:
        return NotImplemented
    running = np.apply_along_axis(lambda x: np.fromiter(accumulate(x, fold), object), axis, numbers)
    return adopted(running)


def _reduceat(ufunc: np.ufunc, numbers: Any, indices: Any, axis: int = 0, **unusual: Any) -> Any:
    starts, numbers = np.asarray(indices).tolist(), np.moveaxis(numbers, axis, 0)
    if unusual or not starts or not 0 <= min(starts) <= max(starts) < len(numbers):
        return NotImplemented
    spans = zip(starts, [*starts[1:], len(numbers)], strict=True)
    parts = [_reduce(ufunc, numbers[a : max(b, a + 1)], keepdims=True) for a, b in spans]
    if parts[0] is NotImplemented:
        return NotImplemented
    return adopted(np.moveaxis(np.concatenate(disowned(parts)), 0, axis))


def _outer(ufunc: np.ufunc, a: Any, b: Any, **unusual: Any) -> Any:
    a, b = np.asarray(a, dtype=object), np.asarray(b, dtype=object)
    return _call(ufunc, a.reshape(a.shape + (1,) * b.ndim), b, **unusual)


_WAYS: dict[str, Any] = {
    "__call__": _call,
    "reduce": _reduce,
    "accumulate": _accumulate,
    "reduceat": _reduceat,
    "outer": _outer,
}


def _by_numpy(ufunc: np.ufunc, method: str, inputs: Any, options: dict[str, Any]) -> Any:
    inputs = [np.asarray(x, dtype=object) if isinstance(x, Symbolic) else x for x in inputs]
    return adopted(ufuncs.by_numpy(ufunc, method, inputs, options))


def _scalar_function(ufunc: np.ufunc) -> Callable[..., Any] | None:
    return _OWN.get(ufuncs.known_name(ufunc)) or ufuncs.scalar_function(ufunc)


def _truth(number: Any) -> Any:
    return number != 0.0


def _gives_bools(ufunc: np.ufunc) -> bool:
    return "d" * ufunc.nin + "->?" in ufunc.types


def _is_usual(name: str, option: Any) -> bool:
    """Whether an option asks for what we do anyway. A `Value` counts as a float."""
    if name == "dtype":
        return option is None or np.dtype(option) in (object, float)
    return name in ("casting", "subok", "order") or (name == "where" and option is True)


def _holds_objects(thing: Any) -> bool:
    return isinstance(thing, Value) or getattr(thing, "dtype", None) == np.dtype(object)


def _holds_loose_values(thing: Any) -> bool:
    return holds_a_value(thing) and (is_nested.get() or not hasattr(thing, "_is_tied"))


def _holds_only_values(objects: Any) -> bool:
    return all(issubclass(kind, Value) for kind in set(map(type, objects.flat)))


def _has_own_protocol(thing: object) -> bool:
    """A Series or a stand-in, which unwraps itself and calls the ufunc again."""
    kind = type(thing)
    return hasattr(kind, "__array_ufunc__") and not issubclass(kind, np.ndarray | Symbolic)


def install_protocols() -> None:
    """Make NumPy consult us about `Value`s and their arrays."""
    number: Any = Value
    array: Any = ValueArray
    array.__array_ufunc__ = from_numpy(array_ufunc)
    number.__array_ufunc__ = ufuncs.OnTheClassOnly(array.__array_ufunc__)
    number.__array_function__ = array.__array_function__ = from_numpy(array_function)
    Number.register(Value)  # for `np.isscalar`
    number.__array_struct__ = property(no_array_struct)
