"""One walk over all the Python state that a function can reach by name."""

from __future__ import annotations

import array
import random
import re
import sys
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from functools import cache, partial
from itertools import filterfalse
from operator import attrgetter, methodcaller
from types import BuiltinFunctionType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ...rule import TABLE
from ...value import Value
from .edits import may_edit_an_array
from .libraries import (
    OUR_PACKAGES,
    belongs_to_library,
    held_by_wrapper,
    held_in_fields,
    home_of,
    is_installed,
    is_plumbing,
    names_used_by_library_bases,
    outside_source,
    package_of,
    slots_of,
)
from .mentions import Names, mentions_in
from .places import (
    ATOMS,
    Attribute,
    Entry,
    Generator,
    Items,
    NewNames,
    Numbers,
    Place,
    Setting,
    Table,
)

_MOST_COPIED = 20_000_000  # numbers; a larger array is sampled even if the code may write to it
_CONTAINERS = (list, dict, set, deque)
_NAMESPACES = (ModuleType, type)
_DATA = (*_CONTAINERS, *ATOMS, tuple, Value, np.ndarray, np.generic)
# Code that mentions one of these can read attributes that it does not name.
_REFLECTION = {"getattr", "hasattr", "attrgetter", "vars", "__dict__", "asdict", "astuple"}
_WEIGHT_SEARCHES = {"parameters", "named_parameters"}  # these too, but a log holds no weight
# Special methods are called without being named. These ones compute no result.
_BYSTANDERS = {f"__{name}__" for name in ("repr", "str", "eq", "hash", "del", "init_subclass")}
_BYSTANDERS |= {f"__{name}__" for name in ("reduce", "getstate", "setstate", "annotate_func")}
_MAKERS = {"__new__", "__init__", "__post_init__"}
_DEEPEST_IN_LIBRARIES = 3  # objects of theirs, one inside another


class Found(NamedTuple):
    thing: Any
    route: str  # how it was reached, for messages
    depth: int = 0  # in libraries' objects


class Reach:
    """`read` has the places that results may depend on, and `written` those of mere logs.

    Which object a name before a dot will hold is not known until the code runs. So an attribute
    that is mentioned anywhere is looked for on every object.
    """

    def __init__(self, roots: Sequence[Any]) -> None:
        self.read: dict[tuple[int, Any], Place] = {}
        self.written: dict[tuple[int, Any], Place] = {}
        self.obstacle: str | None = None  # something in reach that cannot be watched
        self._may_edit = False
        self._attributes, self._strings = Names(), set[str]()
        self._seen: dict[int, Any] = {id(rule): rule for rule in TABLE.values()}
        self._pending: deque[Found] = deque()
        self._owners: dict[int, Found] = {}  # all that has attributes
        self._libraries: list[Found] = []  # their modules and classes
        self.nodes: list[Found] = []  # lists with `Value`s in them
        self._own_modules = set(map(home_of, roots))
        self._is_library = cache(partial(belongs_to_library, self._own_modules))

        self._meet([*roots, random.random, np.random.random], "")
        unfinished: list[Found] = []
        looked_up: set[tuple[int, str]] = set()
        while self._pending:
            known = len(self._owners)
            while self._pending:
                self._visit(*self._pending.popleft())
            unfinished += list(self._owners.values())[known:]
            unfinished = [x for x in unfinished if not self._follow_attributes(x.thing, x.route)]
            for library, route, _ in self._libraries:
                for name in vars(library).keys() & self._attributes.keys():
                    if (id(library), name) not in looked_up:  # a method is new at each look
                        looked_up.add((id(library), name))
                        self._meet([getattr(library, name, None)], f"{route}.{name}", 1)
        self._watch_for_new_attributes()
        if self._may_edit:  # only a copy can show every edit, and undo it
            for place in self.read.values():
                place.limit_to(_MOST_COPIED)
        for name in filter(self._attributes.get, ("grad", "label")):  # `.data` is read at each call
            for things, route, _ in self.nodes:
                for node in filter(lambda x: isinstance(x, Value), things):
                    self._watch(Attribute(node, name, f"{route}.{name}"))

    def _meet(self, things: Sequence[Any], route: str, depth: int = 0) -> None:
        kinds = set(map(type, things))
        others = [kind for kind in kinds - ATOMS if not issubclass(kind, Value)]
        if len(others) < len(kinds - ATOMS):
            self.nodes.append(Found(things, route))
        for thing in things if others else ():  # a list of weights is quick
            if not (type(thing) in ATOMS or isinstance(thing, Value) or id(thing) in self._seen):
                self._seen[id(thing)] = thing
                self._pending.append(Found(thing, route, depth))

    def _watch(self, place: Place, is_read: bool = True, depth: int = 0) -> None:
        if is_read or not isinstance(place.was, _DATA):
            if self.read.setdefault(place.identity, place) is place:
                self._meet(place.held, place.route, depth)
        else:
            self.written.setdefault(place.identity, place)
            if isinstance(place.was, _CONTAINERS):
                log = Items(place.was, None, place.route)
                self.written.setdefault(log.identity, log)

    def _visit(self, thing: Any, route: str, depth: int) -> None:
        kind: Any = type(thing)
        if kind is tuple:
            self._meet(thing, route, depth)
        elif kind is list:  # it holds nothing but its items, which may be every weight
            if depth <= _DEEPEST_IN_LIBRARIES:
                self._watch(Items(thing, None, route), depth=depth)
        elif kind is FunctionType:
            self._visit_function(thing, route)
        elif issubclass(kind, _NAMESPACES):
            self._visit_namespace(thing, route)
        elif kind is ContextVar:
            self._watch(Setting(thing, None, route))
            self._meet(held_in_fields(thing), route)  # its default
        elif kind in (attrgetter, methodcaller):
            self._attributes.note("getattr", True)
            self._strings.update(re.findall(r"\w+", repr(thing)))
        elif issubclass(kind, Generator.KINDS):
            if not issubclass(kind, random.SystemRandom):  # see `noticing_entropy`
                self._watch(Generator(thing, None, route))
        elif not is_plumbing(kind) and depth <= _DEEPEST_IN_LIBRARIES:
            self._visit_object(thing, route, depth)

    def _visit_namespace(self, owner: ModuleType | type, route: str) -> None:
        if self._is_library(owner):
            self.obstacle = self.obstacle or outside_source(owner)
            self._libraries.append(Found(owner, route))
        elif isinstance(owner, type):  # it is named, so it may be called
            self._meet([getattr(owner, name, None) for name in sorted(_MAKERS)], route)
            self._meet_class(owner)
        else:
            self._owners[id(owner)] = Found(owner, route)

    def _meet_class(self, kind: type) -> None:
        for base in filterfalse(self._is_library, kind.__mro__):
            self._owners.setdefault(id(base), Found(base, base.__name__))

    def _visit_function(self, function: FunctionType, route: str) -> None:
        names, code = function.__globals__, function.__code__
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        cells.pop("__class__", None)  # for `super()`
        if is_installed(names) and names.get("__name__") not in self._own_modules:
            self.obstacle = self.obstacle or outside_source(function)
            # It may be a decorator's wrapper.
            self._meet([Attribute(x, "cell_contents", route).was for x in cells.values()], route, 1)
            return
        found = mentions_in(code)
        self._may_edit |= may_edit_an_array(code)
        self._owners[id(function)] = Found(function, route or function.__name__)
        self._strings |= found.strings
        self._watch(Attribute(function, "__code__", function.__name__))  # %autoreload replaces it
        route = f"a default of {function.__name__}"
        if function.__defaults__:
            self._watch(Attribute(function, "__defaults__", route))
        self._meet(list((function.__kwdefaults__ or {}).values()), route)
        for name in found.cells.keys() & cells.keys():
            self._watch(Attribute(cells[name], "cell_contents", name), found.cells[name])
        by_string = dict.fromkeys(found.strings if "globals" in found.globals else (), True)
        for name, is_read in (found.globals | by_string).items():
            self._watch(Entry(names, name, name), is_read)
            if name in _REFLECTION:
                self._attributes.note(name, True)
        for name in found.imports:
            self._watch(Entry(sys.modules, name, name))
        for owner, attributes in found.attributes.items():
            module = names.get(owner)
            is_library = isinstance(module, ModuleType) and self._is_library(module)
            for name, is_read in attributes.items():
                self._attributes.note(name, is_read and not is_library)

    def _visit_object(self, thing: Any, route: str, depth: int) -> None:
        kind: Any = type(thing)
        is_library = self._is_library(kind)
        if issubclass(kind, np.ndarray) and not thing.dtype.hasobject:
            self._watch(Numbers(thing, route))
        elif issubclass(kind, (*_CONTAINERS, np.ndarray)):
            self._watch(Items(thing, None, route), depth=depth)
        elif issubclass(kind, tuple | frozenset):
            self._meet(list(thing), route, depth)
        elif not is_library or issubclass(kind, np.generic):
            pass
        elif hasattr(kind, "__array__") or issubclass(kind, bytearray | array.array):
            self._watch(Table(thing, route))
            return
        elif issubclass(kind, Iterator):
            self.obstacle = f"reads an iterator{f' ({route})' if route else ''}, which uses it up"
        elif (held := held_by_wrapper(thing)) is not None:
            if kind is BuiltinFunctionType:
                self.obstacle = self.obstacle or outside_source(thing)
            self._meet(held, route, depth)
            return
        route = route or kind.__name__
        if not is_library or kind is SimpleNamespace:
            self._meet_class(kind)
            self._owners[id(thing)] = Found(thing, route)
            return
        # A library's code is not read, so all that its object holds counts as used.
        if package_of(kind) not in OUR_PACKAGES:
            self._meet(held_in_fields(thing), route, depth := depth + 1)
        if namespace := _namespace(thing):
            self._watch(Items(namespace, None, route), depth=depth)
        for name in slots_of(kind):
            self._watch(Attribute(thing, name, f"{route}.{name}"), depth=depth)

    def _follow_attributes(self, owner: Any, route: str) -> bool:
        """Watch those that may be used. Returns whether that is all of them."""
        kind: Any = type(owner)
        mentioned = self._attributes
        is_code = issubclass(kind, type | ModuleType | FunctionType)
        is_reflected = not _REFLECTION.isdisjoint(mentioned)
        is_searched = not _WEIGHT_SEARCHES.isdisjoint(mentioned)
        used = names_used_by_library_bases(_class_of(owner))
        slots, namespace, is_finished = slots_of(kind), _namespace(owner), True
        for name in [*namespace, *slots]:
            if not isinstance(name, str) or (id(owner), name) in self.read:
                continue
            if name.startswith("__") and name not in mentioned:
                is_used = issubclass(kind, type) and isinstance(namespace.get(name), FunctionType)
                is_used = is_used and name not in _BYSTANDERS | _MAKERS
            else:
                is_used = name in used or mentioned.get(name, False)
                if is_reflected or (is_searched and name not in mentioned):
                    is_used = is_used or not is_code or name in self._strings
            if is_used or name in mentioned:
                place = (Attribute if name in slots else Entry)(owner, name, f"{route}.{name}")
                self._watch(place, is_used)
            is_finished &= is_used
        return is_finished

    def _watch_for_new_attributes(self) -> None:
        """One may hide its class's, or be what the function remembers from its first call."""
        read = {name for name, is_read in self._attributes.items() if is_read}
        if not _REFLECTION.isdisjoint(self._attributes):
            read |= self._strings
        for owner, route, _ in self._owners.values():
            if type(owner).__dictoffset__:
                bases = _class_of(owner).__mro__
                inherited = {
                    name for base in bases for name in self._attributes if name in vars(base)
                }
                place = NewNames(owner, frozenset((read | inherited) - vars(owner).keys()), route)
                (self.read if place.key else self.written)[place.identity] = place


def _class_of(owner: Any) -> Any:
    return owner if isinstance(owner, type) else type(owner)


def _namespace(owner: Any) -> Mapping[str, Any]:
    return vars(owner) if type(owner).__dictoffset__ else {}
