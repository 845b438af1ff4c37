"""Decides what `f` receives for the differentiated argument: the same structure, or an array."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ...rule import REAL_TYPES, as_operand
from ...support.labels import is_labelled
from ...support.vectors import StandIn
from ...value import Value
from . import (
    Array,
    Constant,
    Form,
    flatten_long,
    flatten_wrapped,
    gather,
    is_record,
    items_of,
    order_of,
)

_ROLE = "the argument to differentiate"
_NUMBERS = (Value, *REAL_TYPES)
# On an array these mean something else, and so raise no error.
_ARRAY_ATTRIBUTES = {"T", "base", "data", "flat", "imag", "ndim", "real", "shape", "size"}


def flatten_variables(argument: Any) -> tuple[list[Any], Form]:
    """A rectangular sequence or a Series is an array. Any other structure is kept."""
    if isinstance(argument, np.ma.MaskedArray | np.matrix) and argument.ndim:
        return flatten_wrapped(argument, _ROLE)
    if is_record(argument):
        _refuse_derived_attributes(argument)
        return gather(argument, _flatten_field)
    if isinstance(argument, Mapping):
        return gather(argument, flatten_variables)
    if not isinstance(argument, list | tuple):
        leaves, block = flatten_long(argument, _ROLE)
        return leaves, Array(block.shape, order=order_of(argument))
    if all(isinstance(x, _NUMBERS) for x in argument):
        return [as_operand(x, _ROLE) for x in argument], Array((len(argument),))
    leaves, form = gather(argument, flatten_variables)
    return leaves, form.stacked()


def _flatten_field(field: Any) -> tuple[list[Any], Form]:
    is_setting = field is None or isinstance(field, str | bool) or callable(field)
    return (
        ([], Constant(field)) if is_setting and not is_record(field) else flatten_variables(field)
    )


def _refuse_derived_attributes(record: Any) -> None:
    """What `__post_init__` worked out from the fields would carry no gradient back to them."""
    given = {field.name for field in dataclasses.fields(record) if field.init}
    for name in [*items_of(record), *getattr(record, "__dict__", ())]:
        is_cache = isinstance(getattr(type(record), name, None), functools.cached_property)
        if name not in given and not is_cache:
            raise TypeError(
                f"{type(record).__name__}.{name} is not an argument of its constructor, so we "
                "cannot tell how it depends on the fields. Make it a field or a property."
            )


def _lost_names(argument: Any) -> Iterator[tuple[str, list[Any]]]:
    """The kinds and names of the namedtuples, Series and frames that `f` receives as arrays."""
    if is_labelled(argument):
        yield type(argument).__name__, list(argument.keys())
    elif hasattr(argument, "_fields") and isinstance(flatten_variables(argument)[1], Array):
        yield "namedtuple", list(argument._fields)
    elif isinstance(argument, Mapping | list | tuple) or is_record(argument):
        for item in items_of(argument).values():
            if not isinstance(item, _NUMBERS):
                yield from _lost_names(item)


def _offer_a_dict(kind: str) -> str:
    how = {"namedtuple": "x._asdict()", "Series": "x.to_dict()"}.get(kind, "dict(x)")
    return (
        f"A {kind} that is differentiated reaches the function as an array, without its names. "
        f"To use them, pass a dict, such as {how}, or a dataclass."
    )


def refuse_shadowed_names(function: Callable[..., Any], argument: Any) -> None:
    """`p.T` on a namedtuple of temperature and pressure would quietly be a transpose."""
    mentioned = getattr(getattr(function, "__code__", None), "co_names", ())
    if hasattr(argument, "_fields") or is_labelled(argument):
        for kind, names in _lost_names(argument):
            for name in _ARRAY_ATTRIBUTES.intersection(mentioned, names):
                raise TypeError(f".{name} would be the array's own. {_offer_a_dict(kind)}")


def explain_lost_names(error: Exception, argument: Any) -> None:
    """Raise a clearer error, if `error` came of asking an array for one of `argument`'s names."""
    if "'ValueArray' object has no attribute" in str(error) or "only integers" in str(error):
        for kind, _ in _lost_names(argument):
            raise type(error)(f"{error}. {_offer_a_dict(kind)}") from error


def numpy_leaves(argument: Any, rebuilt: Any) -> list[Any]:
    """The nodes in `rebuilt` whose numbers, in `argument`, are NumPy's and not Python's."""
    if isinstance(rebuilt, Value):
        return [rebuilt] if isinstance(argument, (np.generic, np.ndarray)) else []
    if isinstance(argument, Mapping | list | tuple) or is_record(argument):
        if set(map(type, items := items_of(argument).values())) <= {float, int}:
            return []
        parts = items_of(rebuilt).values() if not isinstance(rebuilt, StandIn) else ()
        return [x for pair in zip(items, parts, strict=False) for x in numpy_leaves(*pair)]
    if not isinstance(rebuilt, np.ndarray) or isinstance(rebuilt, StandIn):  # its source is marked
        return []
    return [x for x in np.asarray(rebuilt).flat if isinstance(x, Value)]
