"""A *form* describes a nest of arrays, tuples, dicts and dataclasses, without its numbers.

These functions take the numbers out as one flat list, and put others back in their places.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays.vectors import Rolled
from ...rule import REAL_TYPES, as_operand
from ...support.elementwise import is_array
from ...support.labels import is_labelled, labelled_like
from ...support.masks import masked
from ...support.value_array import ValueArray
from ...value import Value


@dataclass(frozen=True)
class Array:
    """A block of numbers. The shape `()` is one bare number."""

    shape: tuple[int, ...]
    kind: type[Any] = float  # or a kind of bool or integer, Python's or NumPy's
    order: tuple[int, ...] = ()  # see `order_of`


@dataclass(frozen=True)
class Container:
    kind: type[Any]
    parts: tuple[Form, ...]
    keys: tuple[Any, ...]

    def holding(self, items: list[Any]) -> Any:
        if self.kind is dict:
            return dict(zip(self.keys, items, strict=True))
        if dataclasses.is_dataclass(self.kind):
            return new_record(self.kind, dict(zip(self.keys, items, strict=True)))
        return self.kind(*items) if hasattr(self.kind, "_fields") else self.kind(items)

    def stacked(self) -> Form:
        """One array, if the parts are arrays of one shape."""
        if self.parts and all(isinstance(x, Array) for x in self.parts):
            if isinstance(each := reduce(common_form, set(self.parts)), Array):  # type: ignore[arg-type]
                return Array((len(self.parts), *each.shape), each.kind)
        return self


@dataclass(frozen=True)
class Wrapped(Container):
    """One array with a mask or labels, or an `np.matrix`."""

    template: Any = field(default=None, compare=False)  # the mask, or something with the labels
    identity: Any = None  # the same, in a form that compares and hashes

    def holding(self, items: list[Any]) -> Any:
        (array,) = items
        if self.kind is np.ma.MaskedArray:
            return masked(array, np.broadcast_to(self.template, array.shape))
        if array.ndim > self.template.ndim:  # stacked by `.map`
            return array
        if self.kind is np.matrix:
            return np.asarray(array).view(np.matrix)
        return labelled_like(self.template, array)


@dataclass(frozen=True, eq=False)
class Constant:
    """Anything but numbers that floats can hold."""

    thing: Any

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Constant) or type(self.thing) is not type(other.thing):
            return False
        return self.thing is other.thing or bool(np.array_equal(self.thing, other.thing))

    def __hash__(self) -> int:
        return hash(type(self.thing))

    def fresh(self) -> Any:
        return self.thing.copy() if type(self.thing) is np.ndarray else self.thing


Form = Array | Container | Constant
NUMBER = Array(())


def size_of(form: Form) -> int:
    if isinstance(form, Container):
        return sum(map(size_of, form.parts))
    return math.prod(form.shape) if isinstance(form, Array) else 0


def flat(form: Form) -> Array:
    return Array((size_of(form),))


def common_form(a: Form | None, b: Form | None) -> Form | None:
    """One that holds the numbers of either; or None, if they differ in more than their kinds."""
    if isinstance(a, Array) and isinstance(b, Array) and a.shape == b.shape:
        kinds = {float if issubclass(x.kind, float) else x.kind for x in (a, b)}
        kind = kinds.pop() if len(kinds) == 1 else np.result_type(*kinds).type
        return Array(a.shape, float if kind is np.float64 else kind)
    if isinstance(a, Container) and isinstance(b, Container) and len(a.parts) == len(b.parts):
        parts: Any = tuple(map(common_form, a.parts, b.parts))
        if None not in parts and (both := replace(a, parts=parts)) == replace(b, parts=parts):
            return both
    return a if a == b else None


def order_of(array: Any) -> tuple[int, ...]:
    """Its axes from slowest in memory to fastest, as `ravel("K")` goes; () for C's order."""
    if type(array) not in (np.ndarray, ValueArray, np.memmap) or array.flags.c_contiguous:
        return ()
    order = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
    return tuple(order) if order != sorted(order) else ()


def in_order(array: NDArray[Any], order: tuple[int, ...]) -> NDArray[Any]:
    """A copy that lies so in memory."""
    return array.transpose(order).copy().transpose(np.argsort(order)) if order else array.copy()


def names_of(form: Form, prefix: str) -> Iterator[str]:
    """A name for each number, as in `x['w'][0, 1]` or `x.bias`."""
    if isinstance(form, Wrapped):
        yield from names_of(form.parts[0], prefix)
    elif isinstance(form, Container):
        for name, part in named_parts(form, prefix):
            yield from names_of(part, name)
    elif isinstance(form, Array):
        for index in np.ndindex(form.shape):
            yield prefix + (str(list(index)) if index else "")


def named_parts(form: Container, prefix: str) -> Iterator[tuple[str, Form]]:
    step = ".{}" if dataclasses.is_dataclass(form.kind) else "[{!r}]"
    return zip([prefix + step.format(key) for key in form.keys], form.parts, strict=True)


def is_record(thing: object) -> bool:
    """Whether it is an instance of a dataclass."""
    return hasattr(type(thing), "__dataclass_fields__")


def new_record(kind: type[Any], fields: dict[str, Any]) -> Any:
    """The constructor is passed by: what it checks of parameters need not hold of their slopes."""
    record = object.__new__(kind)
    for name, item in fields.items():
        object.__setattr__(record, name, item)
    return record


def items_of(structure: Any) -> dict[Any, Any]:
    if is_record(structure):
        names = [x.name for x in dataclasses.fields(structure)]
        return {name: getattr(structure, name) for name in names if hasattr(structure, name)}
    return dict(structure.items() if isinstance(structure, Mapping) else enumerate(structure))


def gather(
    structure: Any, flatten: Callable[[Any], tuple[list[Any], Form]]
) -> tuple[list[Any], Container]:
    """Flatten each item of a dict, sequence or dataclass."""
    items = items_of(structure)
    pieces = list(map(flatten, items.values()))
    kind = dict if isinstance(structure, Mapping) else type(structure)
    form = Container(kind, tuple([form for _, form in pieces]), tuple(items))
    return [x for leaves, _ in pieces for x in leaves], form


def flatten_wrapped(array: Any, role: str) -> tuple[list[Any], Wrapped]:
    kind, template = type(array), array.copy()
    identity: Any = None
    if np.ma.isMaskedArray(array):
        kind, template = np.ma.MaskedArray, np.ma.getmaskarray(template)
        array, identity = np.where(template, 0.0, array.data), template.tobytes()
    elif is_labelled(array):
        identity = tuple([tuple(map(repr, axis)) for axis in array.axes])
    leaves, form = flatten_array(array, role)
    return leaves, Wrapped(kind, (form,), (...,), template, identity)


def flatten_array(thing: object, role: str) -> tuple[list[Any], Array]:
    """A number, or a sequence or array of numbers, as `Value`s and floats."""
    if not is_array(thing):
        return [as_operand(thing, role)], NUMBER
    if np.ma.is_masked(thing):
        as_operand(np.ma.masked, role)  # raises
    array = np.asarray(thing, dtype=object)
    return [as_operand(x, role) for x in array.flat], Array(array.shape)


def flatten_long(thing: object, role: str) -> tuple[list[Any], Array]:
    """Like `flatten_array`, but a stand-in for a long array is one leaf: its vector."""
    if isinstance(thing, Rolled):
        return [thing.flat_node()], Array(thing.shape)
    if _holds_stand_ins(thing):
        leaves, parts = gather(thing, lambda item: flatten_long(item, role))
        if isinstance(form := parts.stacked(), Array):
            return leaves, form
    return flatten_array(thing, role)


def _holds_stand_ins(thing: object) -> bool:
    if isinstance(thing, list | tuple):
        return any(map(_holds_stand_ins, thing))
    return isinstance(thing, Rolled)


def reader(form: Form, start: int = 0) -> Callable[[NDArray[Any]], Any]:
    """A function that rebuilds `form` from a flat array's cells, `start` on, sharing no memory."""
    stop = start + size_of(form)
    if isinstance(form, Constant):
        return lambda cells: form.fresh()
    if isinstance(form, Array):
        if form.kind is not float:
            plain = reader(Array(form.shape), start)
            return lambda cells: _of_kind(plain(cells), form.kind)
        if form.order:
            return lambda cells: in_order(cells[start:stop].reshape(form.shape), form.order)
        if len(shape := form.shape) == 1:
            return lambda cells: cells[start:stop].copy()
        if shape:
            return lambda cells: cells[start:stop].reshape(shape).copy()
        return lambda cells: cells.item(start)
    readers = []
    for part in form.parts:
        readers.append(reader(part, start))
        start += size_of(part)
    return lambda cells: form.holding([read(cells) for read in readers])


def _of_kind(numbers: Any, kind: type[Any]) -> Any:
    if isinstance(numbers, np.ndarray):
        return numbers if numbers.dtype == object else numbers.astype(kind)
    return kind(numbers)


def read_columns(form: Form, table: NDArray[Any]) -> Any:
    """`form` with a leading axis: one entry for each row of `table`."""
    if isinstance(form, Constant):
        is_numeric = isinstance(form.thing, int | np.ndarray | np.generic)
        return np.repeat([form.thing], len(table), axis=0) if is_numeric else form.thing
    if isinstance(form, Array):
        columns = np.ascontiguousarray(table).reshape(len(table), *form.shape)
        return columns if issubclass(form.kind, float) else _of_kind(columns, form.kind)
    ends = np.cumsum([size_of(part) for part in form.parts], dtype=int)
    blocks = np.split(table, ends, axis=1)
    return form.holding([read_columns(*pair) for pair in zip(form.parts, blocks, strict=False)])


def boxed(values: list[Any]) -> NDArray[np.object_]:
    return np.fromiter(values, object, len(values)).view(ValueArray)


def holds_values(thing: object) -> bool:
    if isinstance(thing, (Value, Rolled)):  # first, since a stand-in passes for an ndarray too
        return True
    if isinstance(thing, np.ndarray):
        return thing.dtype == object and any(map(holds_values, thing.flat))
    if isinstance(thing, REAL_TYPES):
        return False
    if isinstance(thing, Mapping):
        return any(map(holds_values, thing.values()))
    return isinstance(thing, list | tuple) and any(map(holds_values, thing))
