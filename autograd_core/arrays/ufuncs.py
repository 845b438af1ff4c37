"""NumPy's ufuncs, routed to the rule table."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy._core import umath  # which has the ufunc `clip` too

from .. import ops
from ..rule import TABLE, Partial, Primitive, Symbolic, define
from ..support.advice import STORE, UFUNCS_WITH_RULES, explain_refusal, no_rule
from ..support.elementwise import elementwise, is_array
from ..support.masks import MaskedValues, mask_invalid
from .levels import as_level

Function = TypeVar("Function", bound=Callable[..., Any])

# By name, so that SciPy's are known without importing it.
UFUNCS_WITH_RULES.update({rule.ufunc.__name__: rule for rule in TABLE.values() if rule.ufunc})
UFUNCS_WITH_RULES.update(fabs=ops.absolute, float_power=ops.power)
UFUNCS_WITH_RULES.update(erf=ops.erf, erfc=ops.erfc, expit=ops.sigmoid)
_MASK_OUTSIDE_THEIR_DOMAIN = {np.log, np.sqrt, np.arcsin, np.arccos, np.divide}
_MASK_OUTSIDE_THEIR_DOMAIN |= {np.log2, np.log10, np.arccosh, np.arctanh}
_MASK_OUTSIDE_THEIR_DOMAIN |= {np.remainder, np.fmod, np.floor_divide}


def implements(*names: str) -> Callable[[Function], Function]:
    """Register a function of single numbers for NumPy's or SciPy's ufuncs of these names."""

    def register(function: Function) -> Function:
        UFUNCS_WITH_RULES.update(dict.fromkeys(names, function))
        return function

    return register


def define_ufunc(
    ufunc: np.ufunc, forward: Callable[..., float], *partials: Partial, **forms: Any
) -> Primitive:
    """Add a row to the rule table under the name of `ufunc`, and lead that to it."""
    rule = define(ufunc.__name__, forward, *partials, ufunc=ufunc, **forms)
    return implements(rule.name)(rule)


def scalar_function(ufunc: np.ufunc) -> Callable[..., Any] | None:
    """What `ufunc` does to single numbers, plain or not. With two outputs, it gives a pair."""
    return UFUNCS_WITH_RULES.get(known_name(ufunc))


def known_name(ufunc: np.ufunc) -> str:
    """Its name, if it is NumPy's or SciPy's. Anybody can make a ufunc that is called `gamma`."""
    for module in (umath, sys.modules.get("scipy.special")):
        if getattr(module, ufunc.__name__, None) is ufunc:
            return str(ufunc.__name__)
    return ""


def array_ufunc(_: object, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    """`__array_ufunc__` for every kind of symbolic number."""
    function = scalar_function(ufunc)
    is_call = method == "__call__" and options.keys() <= {"out"}
    is_masked = any(map(np.ma.isMaskedArray, inputs))
    if is_call and (function or (is_masked and not ufunc.signature)):
        if function and not any(map(is_array, inputs)):
            result = as_level(function(*inputs))
        else:
            result = _mapped(function or ufunc, ufunc, inputs)
        if is_masked and ufunc in _MASK_OUTSIDE_THEIR_DOMAIN:
            result = mask_invalid(result)
        if not options:
            return result
        outs = options["out"]
        for out, part in zip(outs, result if ufunc.nout > 1 else [result], strict=True):
            out[...] = part
        return outs if ufunc.nout > 1 else outs[0]
    # NumPy's own loops over objects do the rest with our operators, or raise TypeError.
    if "out" in options:
        options["out"] = tuple(map(_for_numpy, options["out"]))
    return by_numpy(ufunc, method, list(map(_for_numpy, inputs)), options)


def by_numpy(ufunc: np.ufunc, method: str, inputs: Any, options: dict[str, Any]) -> Any:
    if method == "at" and getattr(inputs[0], "dtype", object) != object:  # noqa: E721
        raise TypeError(STORE)
    if not any("O" in kinds for kinds in ufunc.types) and not scalar_function(ufunc):
        raise TypeError(no_rule(ufunc.__name__))
    try:
        return getattr(ufunc, method)(*inputs, **options)
    except TypeError as error:
        explain_refusal(error)
        raise


def _mapped(function: Callable[..., Any], ufunc: np.ufunc, inputs: Any) -> Any:
    if ufunc.nout > 1:
        parts = [lambda *xs, i=i: function(*xs)[i] for i in range(ufunc.nout)]
        return tuple([elementwise(part, inputs) for part in parts])
    if "d" * ufunc.nin + "->?" in ufunc.types:  # so that the answers can serve as an index
        return elementwise(lambda *xs: np.bool_(bool(function(*xs))), inputs)
    return elementwise(function, inputs)


class OnTheClassOnly:
    """NumPy looks `__array_ufunc__` up on the class, and `np.ma` on the instance.

    Where `np.ma` finds none, it goes by `__array_priority__` and leaves the operation to us.
    """

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method

    def __get__(self, instance: object, owner: type) -> Any:
        if instance is not None:
            raise AttributeError("__array_ufunc__")
        return self._method


ARRAY_UFUNC: Any = OnTheClassOnly(array_ufunc)


def _for_numpy(operand: Any) -> Any:
    if isinstance(operand, MaskedValues):
        return operand.view(np.ma.MaskedArray)
    return np.asarray(operand, dtype=object) if isinstance(operand, Symbolic) else operand


MaskedValues.__array_ufunc__ = array_ufunc  # type: ignore[assignment]
