"""One walk over all the Python state that a function can reach by name."""

from __future__ import annotations

import array
import builtins
import inspect
import logging
import random
import sys
import threading
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from functools import cache, lru_cache
from operator import attrgetter, methodcaller
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple, cast

import numpy as np

from ...rule import TABLE, Primitive
from ...support.vectors import Disguised
from ...value import Value
from .insides import held_by_wrapper, held_in_fields, slots_of
from .libraries import OUR_PACKAGES, is_trusted, names_used_by_library_bases, package_of
from .logs import Log
from .mentions import CALL, LOCAL, NOTHING, READ, WRITES, Mentions, Use, Uses, mentions_in, words_in
from .outside import METHODS, RANDOM, SEEDED, reason_against
from .places import (
    ATOMS,
    Attribute,
    ContextVariable,
    Entry,
    Generator,
    Items,
    LibraryArray,
    LoggingLevels,
    NewNames,
    Numbers,
    Place,
)

_CONTAINERS = (list, dict, set, deque)
DATA = (*_CONTAINERS, *ATOMS, tuple, Value, np.ndarray, np.generic)
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
# Code that mentions one of these can use attributes that it does not name; or globals.
_REFLECTION = {"getattr", "hasattr", "setattr", "attrgetter", "vars", "__dict__", "asdict"}
_EVALUATION = {"eval", "exec", "globals"}
_REFLECTION |= {"astuple", "deepcopy", "replace", "dumps", *_EVALUATION}
_WEIGHT_SEARCHES = {"parameters", "named_parameters"}  # these too, but a log holds no weight
# Special methods are called without being named. These mention every field, and are seldom used.
_GLANCES = {f"__{name}__" for name in ("repr", "str", "eq", "hash")}
_BYSTANDERS = {f"__{name}__" for name in ("del", "init_subclass", "reduce", "annotate_func")}
_MAKERS = {"__new__", "__init__", "__post_init__"}
_BYSTANDERS |= {"__getstate__", "__setstate__", *_MAKERS}
_TRAINING = ("backward", "zero_grad", "clip_grad_norm")
_INPUT_RECORD = "_input_record"  # a module's own note of its inputs, on which no result depends
_DRAWS = {"rvs", "sample", "resample", "random_state"}  # these may use NumPy's own generator
_MOST_FUNCTIONS, _MOST_AFTER_AN_OBSTACLE = 2000, 200


class Found(NamedTuple):
    thing: Any
    route: str  # how it was reached, for messages
    in_primitive: bool = False  # compiled code calls a primitive, so it may use anything


class Unwatched:
    """The base of a cache of ours that hangs on a user's object, and changes no result."""


class Reach:
    """`read` has the places that results may depend on, and `logs` those that the code writes.

    Which object a name before a dot will hold is not known until the code runs. So an attribute
    that is mentioned anywhere is looked for on every object.
    """

    def __init__(self, roots: Sequence[Any]) -> None:
        self.read: dict[tuple[int, Any], Place] = {}
        self.logs: dict[tuple[int, Any], Log] = {}
        self.obstacle: str | None = None  # something in reach that cannot be watched
        self.code: list[Mentions] = []  # that of the user's functions
        self.nodes: list[Found] = []  # lists with `Value`s in them
        self.seen: dict[int, Any] = {id(x): x for x in (*TABLE.values(), sys.stdout, sys.stderr)}
        self.has_lock = False
        self._attributes: Uses = defaultdict(set)
        self._of_others: set[str] = set()  # the attributes of anything but `self`
        self._atoms: list[Sequence[Any]] = []
        self._pending: deque[Found] = deque()
        self._owners: dict[int, Found] = {}  # all that has attributes
        self._libraries: list[Found] = []  # their modules and classes
        self._evaluating: list[dict[str, Any]] = []  # the globals of code that calls `eval`
        self._makers: set[str] = set()  # of generators
        self._glanced: set[str] = set()  # the attributes that `__eq__` and its kin mention
        self._in_primitive = False
        self._is_library = cache(lambda thing: is_trusted(package_of(thing)))

        self._meet(roots, "")
        self._walk()
        self.draws = not _DRAWS.isdisjoint(self._attributes) or any(
            isinstance(place, Generator) for place in self.read.values()
        )
        # Any library may draw from these, and so may any thread.
        shared: list[Any] = [random.random, np.random.random]
        common = [Generator(x.__self__, None, "") for x in shared]
        self.common = {place.identity for place in common}
        self.read = {place.identity: place for place in common} | self.read
        self._refuse_fresh_generators()
        self._watch_for_new_attributes()
        self._watch_what_is_glanced_at()
        for identity, log in self.logs.items():
            log.is_read |= identity in self.read
        for place in self.read.values():
            if isinstance(place, Generator):  # to seed it again may leave it as it was
                place.matters_between_calls = self.mentions("seed", "setstate", "set_state")
        edited = [use.action for x in ("data", "grad") for use in self._attributes.get(x, ())]
        self.trains = not WRITES.isdisjoint(edited) or self.mentions(*_TRAINING)
        for name in ("grad", "label"):  # `.data` is read at each call
            for things, route, _ in self.nodes if self.mentions(name) else ():
                for node in filter(lambda x: isinstance(x, Value), things):
                    self._watch(Attribute(node, name, f"{route}.{name}"))

    def mentions(self, *names: str) -> bool:
        """Whether the code has a global or an attribute of one of these names."""
        return any(x in self._attributes for x in names) or any(
            x in found.globals for found in self.code for x in names
        )

    def leaves(self) -> list[Value]:
        """The weights in reach, and any other `Value`s that no operation made."""
        found = {id(x): x for things, *_ in self.nodes for x in things if type(x) is Value}
        return [x for x in found.values() if not x._rule]

    def atoms(self) -> Iterator[Any]:
        """The numbers and strings in reach, with whatever lay beside them."""
        return (atom for things in self._atoms for atom in things)

    def _walk(self) -> None:
        unfinished: list[Found] = list(self._owners.values())
        looked_up: set[tuple[int, str]] = set()
        while self._pending:
            known = len(self._owners)
            while self._pending:
                thing, route, self._in_primitive = self._pending.popleft()
                self._visit(thing, route)
            unfinished += list(self._owners.values())[known:]
            words = self._words() if self.mentions(*_REFLECTION) else None
            unfinished = [x for x in unfinished if not self._follow_attributes(x, words)]
            self._in_primitive = False
            for names in self._evaluating:
                for name, thing in list(names.items()):
                    if name in (words or ()) or isinstance(thing, float | int):
                        self._watch(Entry(names, name, name))
            for library, route, in_primitive in self._libraries:
                self._in_primitive = in_primitive
                for name in vars(library).keys() & self._of_others:
                    if (id(library), name) not in looked_up:  # a method is new at each look
                        looked_up.add((id(library), name))
                        self._look_up(library, name, f"{route}.{name}")

    def _words(self) -> set[str]:
        """What the code may use as names: its own strings, and those that it reaches."""
        words = {word for found in self.code for word in found.words}
        for atom in self.atoms():
            if isinstance(atom, str | CodeType):
                words.update(words_in(atom) if isinstance(atom, str) else atom.co_names)
        return words

    def _meet(self, things: Sequence[Any], route: str) -> None:
        kinds = set(map(type, things))
        others = [kind for kind in kinds - ATOMS if not issubclass(kind, Value)]
        if len(others) < len(kinds - ATOMS):
            self.nodes.append(Found(things, route))
        if not kinds.isdisjoint(ATOMS):
            self._atoms.append(things)
        for thing in things if others else ():  # a list of weights is quick
            if not (
                type(thing) in ATOMS or issubclass(type(thing), Value) or id(thing) in self.seen
            ):
                self.seen[id(thing)] = thing
                self._pending.append(Found(thing, route, self._in_primitive))

    def _stop_at(self, obstacle: str | None) -> None:
        if not self._in_primitive:
            self.obstacle = self.obstacle or obstacle

    def _watch(self, place: Place) -> None:
        if self.read.setdefault(place.identity, place) is place:
            self._meet(place.held, place.route)

    def _use(self, place: Place, uses: set[Use]) -> None:
        """A place that is only written to, in plain ways, is not compared between calls."""
        is_read = READ in uses
        if isinstance(place.was, ModuleType) and Use("store") not in uses:  # as in `np.add`
            is_read = True
        elif self._in_primitive:  # compiled code calls it, and so makes its writes
            pass
        elif writes := {use for use in uses if use.action in WRITES}:
            log = self.logs.setdefault(place.identity, Log(place))
            log.uses |= writes
            is_read = is_read or not log.is_plain
        # A class's attribute may be a property, whose code runs even for a store.
        may_run = CALL in uses or isinstance(place.holder, type)
        if is_read or (may_run and not isinstance(place.was, DATA)):
            self._watch(place)

    def _visit(self, thing: Any, route: str) -> None:
        kind: Any = type(thing)
        if kind is tuple:
            self._meet(thing, route)
        elif kind is list:  # it holds nothing but its items, which may be every weight
            self._watch(Items(thing, None, route))
        elif issubclass(kind, Disguised):  # which a loop's body may close over
            if storage := vars(thing).get("_storage"):
                self._watch(Entry(storage.root, "writes", route))
        elif issubclass(kind, Unwatched):
            pass
        elif kind in _LOCKS:
            self.has_lock = True
        elif "logging" in (package_of(kind), callable(thing) and package_of(thing), _name(thing)):
            self._watch(LoggingLevels(None, "logging", "a level of logging"))
            if kind is logging.Logger and thing not in LoggingLevels.loggers():
                self._stop_at(f"can reach {route}, a logger that logging.getLogger did not make")
        else:
            if package_of(kind) not in OUR_PACKAGES:
                self._stop_at(reason := reason_against(thing, route))
                if reason:
                    return
            self._visit_by_kind(thing, kind, route)

    def _visit_by_kind(self, thing: Any, kind: Any, route: str) -> None:
        if callable(thing) and _name(thing) in SEEDED and self._is_library(thing):
            self._makers.add(thing.__name__)
        if kind is FunctionType:
            self._visit_function(thing, route)
        elif issubclass(kind, ModuleType | type):
            self._visit_namespace(thing, route)
        elif kind is ContextVar:
            self._watch(ContextVariable(thing, None, route))
            self._meet(held_in_fields(thing), route)  # its default
        elif kind in (attrgetter, methodcaller):
            self._attributes["getattr"].add(READ)
            self._meet([repr(thing)], route)
        elif issubclass(kind, Generator.KINDS):
            self._watch(Generator(thing, None, route))
        else:
            self._in_primitive |= issubclass(kind, Primitive)
            self._visit_object(thing, route)

    def _visit_namespace(self, owner: ModuleType | type, route: str) -> None:
        if self._is_library(owner):
            self._libraries.append(Found(owner, route, self._in_primitive))
        elif isinstance(owner, type):  # it is named, so it may be called
            self._meet([getattr(owner, name, None) for name in sorted(_MAKERS)], route)
            self._meet_class(owner)
        else:
            self._own(owner, route)

    def _look_up(self, library: Any, name: str, route: str) -> None:
        thing = getattr(library, name, None)
        if isinstance(thing, DATA) and isinstance(library, ModuleType):  # a setting, perhaps
            if package_of(library) not in ("math", "numpy"):
                self._watch(Entry(library, name, route))
        elif CALL in self._attributes[name] or not reason_against(thing, route):
            self._meet([thing], route)  # but `beam.load` is not `np.load`

    def _own(self, owner: Any, route: str) -> None:
        self._owners.setdefault(id(owner), Found(owner, route, self._in_primitive))

    def _meet_class(self, kind: type) -> None:
        for base in kind.__mro__:
            if not self._is_library(base):
                self._own(base, base.__name__)

    def _visit_function(self, function: FunctionType, route: str) -> None:
        names, code = function.__globals__, function.__code__
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        cells.pop("__class__", None)  # for `super()`
        module = sys.modules.get(str(names.get("__name__")))
        is_generated = (
            module and vars(module) is not names and package_of(module) != "autograd_core"
        )
        if module and self._is_library(module) and not is_generated:  # as by SymPy's `lambdify`
            # It may be a decorator's wrapper.
            self._meet([Attribute(x, "cell_contents", route).was for x in cells.values()], route)
            return
        if len(self.code) >= (_MOST_AFTER_AN_OBSTACLE if self.obstacle else _MOST_FUNCTIONS):
            self._stop_at(f"reaches more than {_MOST_FUNCTIONS:,} functions, such as {route}")
            return
        self.code.append(found := mentions_in(code))
        self._own(function, route or function.__name__)
        self._watch(Attribute(function, "__code__", function.__name__))  # %autoreload replaces it
        route = f"a default of {function.__name__}"
        if function.__defaults__:
            self._watch(Attribute(function, "__defaults__", route))
        self._meet([function.__kwdefaults__ or ()], route)
        variables = {name: Entry(names, name, name) for name in found.globals} | {
            name: Attribute(cells[name], "cell_contents", name)
            for name in found.cells.keys() & cells.keys()
        }
        for name, place in variables.items():
            self._use(place, found.cells[name] if name in cells else found.globals[name])
        built_in = found.globals.keys() - names.keys()
        self._meet([vars(builtins)[x] for x in built_in & vars(builtins).keys() - {"print"}], "")
        if not _EVALUATION.isdisjoint(built_in):
            self._evaluating.append(names)
        for name in found.imports:
            self._stop_at(reason_against(ModuleType(name), name))  # even if not yet imported
            self._watch(Entry(sys.modules, name, name))
        for owner, attributes in found.attributes.items():
            module = variables[owner].was if owner in variables else None
            is_library = isinstance(module, ModuleType) and self._is_library(module)
            for name, uses in attributes.items():
                self._attributes[name] |= {CALL} if is_library else uses
                if owner != "self":
                    self._of_others.add(name)
                    self._stop_at(METHODS.get(name) if is_library or CALL in uses else None)

    def _visit_object(self, thing: Any, route: str) -> None:
        kind: Any = type(thing)
        is_library = self._is_library(kind)
        if issubclass(kind, np.ndarray) and not thing.dtype.hasobject:
            self._watch(Numbers(thing, None, route))
        elif issubclass(kind, (*_CONTAINERS, np.ndarray)):
            self._watch(Items(thing, None, route))
        elif issubclass(kind, tuple | frozenset):
            self._meet(list(thing), route)
        elif not is_library or issubclass(kind, np.generic):
            pass
        elif hasattr(kind, "__array__") or issubclass(kind, bytearray | array.array):
            self._watch(LibraryArray(thing, None, route))
            return
        elif issubclass(kind, Iterator):
            self._stop_at(f"reads an iterator{f' ({route})' if route else ''}, which uses it up")
            return
        elif (held := held_by_wrapper(thing)) is not None:
            self._meet(held, route)
            return
        route = route or kind.__name__
        if not is_library or kind is SimpleNamespace or package_of(kind) == "argparse":
            self._meet_class(kind)
            self._own(thing, route)
            return
        # A library's code is not read, so all that its object holds counts as used.
        if package_of(kind) not in OUR_PACKAGES:
            self._meet(held_in_fields(thing), route)
        namespace = _namespace(thing)
        if package_of(kind) in OUR_PACKAGES and (carried := _carried_by(kind)):
            for name in namespace.keys() - carried:
                self._watch(Entry(thing, name, f"{route}.{name}"))
        elif namespace:
            self._watch(Items(namespace, None, route))
        for name in slots_of(kind):
            self._watch(Attribute(thing, name, f"{route}.{name}"))

    def _follow_attributes(self, found: Found, words: set[str] | None) -> bool:
        """Watch those that may be used. Returns whether that is all of them.

        `words` is None unless the code can use attributes that it does not name.
        """
        owner, route, self._in_primitive = found
        kind: Any = type(owner)
        mentioned = self._attributes
        is_code = issubclass(kind, type | ModuleType | FunctionType)
        is_searched = not _WEIGHT_SEARCHES.isdisjoint(mentioned)
        used = names_used_by_library_bases(_class_of(owner))
        slots, namespace, is_finished = slots_of(kind), _namespace(owner), True
        for name, thing in [*namespace.items(), *dict.fromkeys(slots).items()]:
            if not isinstance(name, str) or name in _carried_by(kind) or name == _INPUT_RECORD:
                continue
            if name.startswith("__") and name not in mentioned:
                is_used = issubclass(kind, type) and isinstance(thing, FunctionType)
                if is_used and name in _GLANCES:
                    self._glanced.update(inspect.unwrap(namespace[name]).__code__.co_names)
                is_used = is_used and name not in _BYSTANDERS | _GLANCES
            elif words is not None:
                is_used = name in used or not is_code or name in words or isinstance(thing, DATA)
            else:
                is_used = name in used or (is_searched and not is_code and name not in mentioned)
            if uses := mentioned.get(name, set()) | ({READ} if is_used else set()):
                place = (Attribute if name in slots else Entry)(owner, name, f"{route}.{name}")
                self._use(place, uses)
            is_finished &= READ in uses
        return is_finished

    def _watch_what_is_glanced_at(self) -> None:
        """Only numbers and strings, so that a dataclass's log or table still costs nothing."""
        for owner, route, _ in self._owners.values():
            slots = slots_of(cast(Any, type(owner)))
            for name in self._glanced.intersection([*_namespace(owner), *slots]):
                place = (Attribute if name in slots else Entry)(owner, name, f"{route}.{name}")
                if isinstance(place.was, (*ATOMS, tuple)) and place.identity not in self.logs:
                    self.read.setdefault(place.identity, place)

    def _refuse_fresh_generators(self) -> None:
        """A generator that is made and dropped inside a call has no name to be watched by."""
        for name in self._makers:
            seeds = {x for found in self.code for x in found.first_arguments.get(name, ())}
            empty = {x.route.rpartition(".")[2] for x in self.read.values() if x.was is None}
            empty |= {LOCAL} if any(x is None for x in self.atoms()) else set()
            if not seeds or not seeds.isdisjoint({NOTHING, *empty}):
                self.obstacle = self.obstacle or RANDOM

    def _watch_for_new_attributes(self) -> None:
        """One may hide its class's, or be what the function stores or remembers."""
        read = {name for name, uses in self._attributes.items() if READ in uses}
        read |= self._words() if self.mentions(*_REFLECTION) else set()
        writes = {
            name: {x for x in uses if x.action in WRITES} for name, uses in self._attributes.items()
        }
        is_any = self.mentions("setattr", "vars", "__dict__", "__setattr__")
        for owner, route, in_primitive in self._owners.values():
            if type(owner).__dictoffset__ and not in_primitive:
                bases, own = _class_of(owner).__mro__, vars(owner).keys()
                inherited = {name for base in bases for name in writes if name in vars(base)}
                stored = {name for name, uses in writes.items() if Use("store") in uses} - own
                inherited = {name for name in inherited if name not in stored or name in read}
                place = NewNames(owner, frozenset((read | inherited) - own), route, is_any)
                self.read[place.identity] = place
                stored |= {name for name in writes.keys() & own if writes[name]}
                for name in stored - _carried_by(cast(Any, type(owner))):
                    entry = Entry(owner, name, f"{route}.{name}")
                    log = self.logs.setdefault(entry.identity, Log(entry, writes[name]))
                    log.is_read = name in read


def _name(thing: Any) -> str | None:
    """That of a module, a class or a function. An object's own `__getattr__` is not run."""
    is_code = isinstance(thing, ModuleType | type) or "function" in type(thing).__name__
    return getattr(thing, "__name__", None) if is_code else None


@lru_cache(maxsize=256)
def _carried_by(kind: Any) -> frozenset[str]:
    """Attributes that need no watch, since they tell a trace of each use: see steps/."""
    found = {name: x for base in kind.__mro__[::-1] for name, x in vars(base).items()}
    return frozenset(name for name, x in found.items() if "is_carried" in vars(type(x)))


def _class_of(owner: Any) -> Any:
    return owner if isinstance(owner, type) else type(owner)


def _namespace(owner: Any) -> Mapping[str, Any]:
    return vars(owner) if type(owner).__dictoffset__ else {}
