"""The plain numbers and arrays that a user's `forward` reads, such as an input's mean.

A model needs them as much as its weights. Whatever else it keeps, such as its training set, must
stay out of a file that may be shared. So they are found by the names in `forward`'s code.
"""

from __future__ import annotations

import gc
import importlib
import inspect
from collections.abc import Callable, Collection, Mapping, MutableMapping
from dataclasses import dataclass
from types import FunctionType
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from autograd_core import Value
from autograd_core.support.labels import is_labelled
from autograd_core.tracing.state.insides import slots_of
from autograd_core.tracing.state.libraries import is_trusted, package_of
from autograd_core.tracing.state.mentions import CALL, READ, mentions_in

from .attributes import entries, join
from .labels import Labelled

# How to make the attribute again from its array, outside in: ["list", "tuple", "number"].
Form = list[Any]
_SEQUENCES: dict[str, Any] = {"list": list, "tuple": tuple}
_ABSENT = object()
Names = frozenset[Any]  # of attributes; and pairs of one and a key, as for `self.stats["mean"]`


@dataclass(frozen=True)
class Setting:
    array: NDArray[Any]
    form: Form

    @classmethod
    def of(cls, thing: Any) -> Setting | None:
        """None unless it is numbers of one type, in the shape of an array."""
        if not (form := _form_of(thing)):
            return None
        array = np.array(thing, order="C")
        return cls(array, form) if array.dtype.kind in "biuf" and array.itemsize <= 8 else None

    def rebuilt(self) -> Any:
        match self.form:
            case ["number"] if not self.array.ndim:
                return self.array.item()
            case ["scalar"] if not self.array.ndim:
                return self.array[()]
            case ["array"]:
                return self.array.copy()
            case ["pandas", *axes] if [*map(len, axes)] == [*self.array.shape]:
                pandas = importlib.import_module("pandas")
                return (pandas.DataFrame if axes[1:] else pandas.Series)(self.array.copy(), *axes)
            case ["list" | "tuple" as kind, *inner] if self.array.ndim:
                return _SEQUENCES[kind](Setting(np.array(x), inner).rebuilt() for x in self.array)
        raise ValueError(f"an array of shape {self.array.shape} cannot be of the type {self.form}")

    def same_as(self, other: Setting | None) -> bool:
        if other is None or (self.form, self.array.dtype) != (other.form, other.array.dtype):
            return False
        return np.array_equal(self.array, other.array)


def _form_of(thing: Any) -> Form | None:
    if isinstance(thing, np.number | np.bool_):
        return ["scalar"]
    if type(thing) in (bool, int, float):
        return ["number"]
    if type(thing) in (np.ndarray, np.memmap):
        return ["array"]
    if is_labelled(thing):
        return ["pandas", *[axis.tolist() for axis in thing.axes]]
    if type(thing) in (list, tuple) and thing and (first := _form_of(thing[0])):
        if first[0] != "pandas" and all(_form_of(x) == first for x in thing):
            if len({(np.shape(x), np.asarray(x).dtype) for x in thing}) == 1:
                return [type(thing).__name__, *first]
    return None


def settings_of(model: object) -> dict[str, Setting]:
    return {path: x for path, thing in _places(model, ()).items() if (x := Setting.of(thing))}


def fitted_to(
    model: object, arrays: Mapping[str, Any], forms: Mapping[str, Form]
) -> dict[str, Any]:
    """Those of `arrays` that `model` has a place for, in their stored types or else the model's."""
    fitted = {}
    for path, own in _places(model, arrays).items():
        if path in arrays:
            if (array := np.array(arrays[path])).dtype.kind not in "biuf":
                raise TypeError(f"{path!r} must hold real numbers, got {array.dtype}")
            try:
                fitted[path] = Setting(array, forms.get(path) or _form_of(own) or []).rebuilt()
            except ValueError:
                if path in forms:
                    raise
                fitted[path] = array if array.ndim else array.item()
    return fitted


def assign(model: object, new: Mapping[str, Any]) -> None:
    _Walk(new, lambda path, own: new.get(path, own)).over(model, "", None)


def restore(model: object, earlier: Mapping[str, Setting]) -> None:
    """What has not changed stays the same object."""
    now = settings_of(model) if earlier else {}
    if changed := {
        path: x.rebuilt() for path, x in earlier.items() if not x.same_as(now.get(path))
    }:
        assign(model, changed)


def _places(model: object, wanted: Collection[str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    _Walk(wanted, found.setdefault).over(model, "", None)
    return found


class _Walk:
    """Puts `replace(path, thing)` in the place of each setting, and of each path in `wanted`."""

    def __init__(self, wanted: Collection[str], replace: Callable[[str, Any], Any]) -> None:
        self.wanted, self.replace = wanted, replace
        self._inside: list[int] = []

    def over(self, thing: Any, path: str, names: Names | None) -> Any:
        """`names` are the attributes that the code which reads `thing` reads; None if none does."""
        if isinstance(thing, Value) or id(thing) in self._inside:
            return thing
        if names is not None and (path in self.wanted or Setting.of(thing)):
            return self.replace(path, thing)
        self._inside.append(id(thing))
        if isinstance(thing, Mapping | list | tuple | np.ndarray):
            thing = self._over_entries(thing, path, names)
        elif isinstance(thing, Labelled) or (names is not None and _is_holder(thing)):
            self._over_attributes(thing, path, names or frozenset())
        self._inside.pop()
        return thing

    def _over_entries(
        self, thing: Any, path: str, names: Names | None, only: Collection[str] = ()
    ) -> Any:
        """`only` has the keys that are read, if the code spells them all out."""
        fields = getattr(thing, "_fields", ())  # of a namedtuple
        held: dict[Any, Any] = dict(entries(thing))
        if names is not None and isinstance(thing, MutableMapping):  # it may be empty as yet
            rests = [x[len(path) + 1 :] for x in self.wanted if x.startswith(f"{path}.")]
            held = {x: _ABSENT for x in rests if "." not in x and "[" not in x} | held
        changed = {}
        for key, entry in held.items():
            if isinstance(entry, Value) or (names is None and isinstance(entry, float | int | str)):
                continue
            is_plain = isinstance(key, str) or not isinstance(thing, Mapping)
            inner = join(path, fields[key] if fields else key) if is_plain else f"{path}[{key!r}]"
            if (
                new := self.over(entry, inner, names if not only or key in only else None)
            ) is not entry:
                changed[key] = new
        if changed and isinstance(thing, tuple):
            return getattr(thing, "_make", tuple)((held | changed).values())
        for key, new in changed.items():
            thing[key] = new
        return thing

    def _over_attributes(self, thing: Any, path: str, outer: Names) -> None:
        kind: Any = type(thing)
        own, every = _names_read(kind, outer)
        held = {x: getattr(thing, x, _ABSENT) for x in slots_of(kind)}
        held |= getattr(thing, "__dict__", {})
        held = {x: _ABSENT for x in own if join(path, x) in self.wanted} | held
        for name, entry in held.items():
            is_read = name in own and name != "training"
            keys = {x[1] for x in every if type(x) is tuple and x[0] == name} if is_read else {}
            if keys and ... not in keys and isinstance(entry, Mapping):
                self._over_entries(entry, join(path, name), every, keys)
            elif (
                new := self.over(entry, join(path, name), every if is_read else None)
            ) is not entry:
                if name in slots_of(kind):
                    object.__setattr__(thing, name, new)
                else:  # past any property, and any frozen dataclass's refusal
                    vars(thing)[name] = new


def _is_holder(thing: Any) -> bool:
    """Such as a dataclass, a namespace or a fitted scaler."""
    if isinstance(thing, type) or inspect.ismodule(thing) or is_labelled(thing):
        return False
    return hasattr(thing, "__dict__") or hasattr(thing, "__slots__")


def _names_read(kind: type, outer: Names) -> tuple[Names, Names]:
    """Those read from an object of this class, and those read from anything, by the code in use.

    `outer` are read by the code of what holds it, which may call its methods too.
    """
    own, every = {*outer, "forward", "__call__"}, set(outer)
    if package_of(kind) == "nn":
        return outer, outer
    seen: set[Any] = set()
    helpers: list[FunctionType] = []
    while new := {*_methods(kind, own), *helpers} - seen:
        seen |= new
        for function in new:
            code, is_helper = function.__code__, function in helpers
            found = mentions_in(code)
            for variable, uses in found.attributes.items():
                read = {name for name, each in uses.items() if each & {READ, CALL}}
                every |= read
                if is_helper or variable in ("", *code.co_varnames[:1]):  # "" is for super()
                    own |= read
            if {"getattr", "vars"} & found.globals.keys() or "__dict__" in own:
                own, every = own | found.words, every | found.words
            every |= found.keys
            helpers += filter(_is_users, map(function.__globals__.get, found.globals))
            helpers += filter(_is_users, gc.get_referents(*function.__closure__ or ()))
    return frozenset(own), frozenset(every)


def _methods(kind: type, names: Collection[str]) -> list[FunctionType]:
    found = [vars(base)[name] for base in kind.__mro__ for name in vars(base).keys() & names]
    for wrapping in ("fget", "func", "__func__"):  # a property, a cached one, a static method
        found = [getattr(x, wrapping, x) for x in found]
    found = [inspect.unwrap(x) if callable(x) else x for x in found]
    return [x for x in found if _is_users(x) or (type(x) is FunctionType and _is_numerical(x))]


def _is_numerical(method: FunctionType) -> bool:
    """As is a fitted scaler's `transform`, which reads its `mean_`."""
    return package_of(method) in ("numpy", "scipy", "sklearn")


def _is_users(thing: Any) -> TypeGuard[FunctionType]:
    return isinstance(thing, FunctionType) and not is_trusted(package_of(thing))
