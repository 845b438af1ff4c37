"""`__array_function__`: which of NumPy's functions we answer, and what becomes of the rest."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ..rule import as_operand
from ..support.advice import explain_refusal
from ..support.labels import is_labelled
from ..support.observer import OBSERVERS
from ..support.sizes import refuse_huge_array
from ..support.value_array import ValueArray, adopted, disowned
from ..support.vectors import StandIn, offer

Handler = TypeVar("Handler", bound=Callable[..., Any])
HANDLERS: dict[Callable[..., Any], Callable[..., Any]] = {}
_ANY_ARRAY = np.empty(0)
# For the functions that make a large array out of small ones.
_RESULT_SHAPES: dict[Any, Callable[..., list[int]]] = {
    **dict.fromkeys([np.outer, np.kron], lambda *arrays: [x.size for x in arrays[:2]]),
    np.tile: lambda x=_ANY_ARRAY, reps=1: [x.size, int(np.prod(reps))],
    np.repeat: lambda x=_ANY_ARRAY, counts=1, *_: [
        x.size,
        int(np.sum(counts) / (np.size(counts) or 1)),
    ],
    np.meshgrid: lambda *axes: [x.size for x in axes],
    np.diag: lambda x=_ANY_ARRAY, *_: [x.size] * (3 - x.ndim),
}


def array(nested: Any) -> ValueArray:
    """Make a NumPy array whose entries may be `Value` objects, and keep their gradients.

    Use it in place of `np.array`, whose result hides the entries from this package, so that
    functions such as `np.linalg.det` fail on it.

    Args:
        nested: An array, or nested lists, of `Value` objects and plain numbers in any mixture.

    >>> import numpy as np
    >>> from autograd_core import array, grad
    >>> grad(lambda t: np.linalg.det(array([[t, 1], [0, 2]])))(3.0)
    2.0
    """
    if OBSERVERS and isinstance(nested, StandIn):
        return nested.astype(float)  # type: ignore[attr-defined, no-any-return]
    if np.ma.is_masked(nested):
        as_operand(np.ma.masked, "array")  # raises
    given = np.asarray(nested, dtype=object)
    if any(isinstance(x, list | tuple) or getattr(x, "ndim", 0) for x in given.flat):
        raise ValueError("array needs rows of one length, got a ragged sequence")
    items = [x.item() if isinstance(x, np.ndarray) else x for x in given.flat]
    numbers = np.fromiter([as_operand(x, "array") for x in items], object, given.size)
    return numbers.reshape(given.shape).view(ValueArray)


def handles(*functions: Callable[..., Any]) -> Callable[[Handler], Handler]:
    """Answer these functions of NumPy's. `NotImplemented` leaves a call to NumPy's own code."""

    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(functions, handler))
        return handler

    return register


def has_own_rules(thing: object) -> bool:
    """Whether it has a mask, labels or a matrix's product, which a plain array would lose."""
    return isinstance(thing, np.ma.MaskedArray | np.matrix) or is_labelled(thing)


def array_function(_: object, function: Any, types: Any, arguments: Any, options: Any) -> Any:
    """`__array_function__` for `Value`s and their arrays."""
    if OBSERVERS and (rolled := offer(function, *arguments, **options)) is not NotImplemented:
        return rolled
    if handler := HANDLERS.get(function):
        if (result := handler(*arguments, **options)) is not NotImplemented:
            return adopted(result)
    return by_numpy(function, *arguments, **options)


def by_numpy(function: Any, /, *arguments: Any, **options: Any) -> Any:
    """What NumPy's own code makes of plain arrays of objects."""
    if function in _RESULT_SHAPES:
        refuse_huge_array(_RESULT_SHAPES[function](*map(np.asarray, arguments)))
    options = {name: disowned(option) for name, option in options.items()}
    call = (function, (np.ndarray,), disowned(arguments), options)
    try:
        return adopted(_ANY_ARRAY.__array_function__(*call))
    except TypeError as error:
        explain_refusal(error)
        raise
