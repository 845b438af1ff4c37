"""The names that a function's code mentions, and what it does with each."""

from __future__ import annotations

import dis
import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from types import CodeType
from typing import Any, NamedTuple


class Use(NamedTuple):
    """`d["k"] += 1` is `Use("add", ("k",))`. A key that is no constant is `...`."""

    action: str
    keys: tuple[Any, ...] = ()


READ = Use("read")
CALL = Use("call")  # `x.log()` and `np.log` cannot be reading a list that is called `log`
NOTHING, LOCAL, SOMETHING = "(none)", "(a local)", "(a number)"
# A "tally" appends a constant. An "edit" is any other change in place.
WRITES = {"store", "add", "append", "tally", "edit"}
Uses = defaultdict[str, set[Use]]

_EDITS = {"add", "appendleft", "clear", "discard", "fill", "insert", "pop", "popitem", "popleft"}
_EDITS |= {"remove", "reverse", "rotate", "setdefault", "sort", "update"}
_METHODS = dict.fromkeys(_EDITS, "edit") | {"append": "append", "extend": "append"}
_ATTRIBUTES = {"LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM"}
_GLOBALS = {"LOAD_GLOBAL", "LOAD_NAME"}
_CELLS = {"LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF"}
_STORES = {f"{verb}_{x}" for verb in ("STORE", "DELETE") for x in ("ATTR", "GLOBAL", "DEREF")}
_ITEM_STORES = {"STORE_SUBSCR", "STORE_SLICE", "DELETE_SUBSCR"}
_CONSTANTS = {"LOAD_CONST", "LOAD_SMALL_INT"}
_SHUFFLES = {"COPY", "SWAP", "PUSH_NULL", "EXTENDED_ARG"}


@dataclass
class Mentions:
    globals: Uses = field(default_factory=lambda: defaultdict(set))
    cells: Uses = field(default_factory=lambda: defaultdict(set))
    # Each attribute, by the variable before its dots: "np" in `np.random.rand`, "" in `f(x).log`.
    attributes: dict[str, Uses] = field(default_factory=dict)
    words: set[str] = field(default_factory=set)  # in its strings, which may serve as names
    constants: list[Any] = field(default_factory=list)
    imports: set[str] = field(default_factory=set)
    # For each name, where a None that it is called with would come from: see `_first_argument`.
    first_arguments: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    keys: set[tuple[str, Any]] = field(default_factory=set)  # of each read: "k" in d["k"], or ...
    asks_for_bools: bool = False  # as `x is True` and `case True` do
    asks_for_identity: bool = False  # as `a is b` does


@functools.lru_cache(maxsize=1024)
def mentions_in(code: CodeType) -> Mentions:
    """
    >>> found = mentions_in((lambda self: self.log["a"].append(k)).__code__)
    >>> found.globals["k"], found.attributes["self"]["log"]
    ({Use(action='read', keys=())}, {Use(action='append', keys=('a',))})
    """
    _scan(code, found := Mentions(), set())
    return found


def words_in(text: str) -> list[str]:
    return re.findall(r"[^\W\d]\w*", text[:2000])


def _scan(code: CodeType, found: Mentions, stored: set[tuple[str, str]]) -> None:
    steps = [x for x in dis.get_instructions(code) if x.opname not in _SHUFFLES]
    writes, owner = dict(_writes(steps)), ""
    for i, (x, known) in enumerate(zip(steps, _already_stored(steps, stored), strict=True)):
        if _is_name(x):
            is_attribute = x.opname in _ATTRIBUTES or x.opname.endswith("_ATTR")
            is_cell = "DEREF" in x.opname
            names = found.cells if is_cell else found.globals
            if is_attribute:
                names = found.attributes.setdefault(owner, defaultdict(set))
            is_called = x.opname == "LOAD_METHOD" or "|self" in x.argrepr
            uses = writes.get(i) or {CALL if is_called and is_attribute else READ}
            # Reading back what this call has stored says nothing of what was there before.
            names[x.argval] |= {Use("store")} if _target(steps, i) in known else uses
            if i not in writes:
                is_item = steps[i + 1].opname in _CONSTANTS and _is_subscript(steps[i + 2])
                key = steps[i + 1].argval if is_item else ...
                found.keys.add((x.argval, key if type(key) is str else ...))
            found.first_arguments[x.argval].add(_first_argument(steps[i + 1 : i + 8]))
        elif x.opname == "MATCH_CLASS":  # a pattern reads attributes as `getattr` does
            found.globals["getattr"].add(READ)
        elif x.opname == "IMPORT_NAME":
            found.imports.update([x.argval, x.argval.partition(".")[0]])
        elif x.opname == "IS_OP":
            is_setting = _is_name(steps[i - 2]) and "DEREF" not in steps[i - 2].opname
            found.asks_for_bools |= type(steps[i - 1].argval) is bool and not is_setting
            found.asks_for_identity |= steps[i - 1].opname not in _CONSTANTS
        elif isinstance(x.argval, CodeType):  # a lambda, a comprehension or a class
            _scan(x.argval, found, {y for y in known if y[0] not in x.argval.co_varnames})
        owner = owner if x.opname in _ATTRIBUTES else _variable(x)
    found.asks_for_bools |= "bool" in code.co_names and not {"isinstance", "type"}.isdisjoint(
        code.co_names
    )
    found.asks_for_identity |= "id" in found.globals
    constants = list(code.co_consts)
    for constant in constants:  # grows as it goes
        if isinstance(constant, tuple | frozenset):
            constants += constant
        elif isinstance(constant, str):
            found.words.update(words_in(constant))
    found.constants += constants


def _is_name(x: dis.Instruction) -> bool:
    return any(x.opname in kind for kind in (_ATTRIBUTES, _GLOBALS, _CELLS, _STORES))


def _variable(x: dis.Instruction) -> str:
    """The variable that `x` loads, if any. From Python 3.13, one instruction may name two."""
    if x.opname in _GLOBALS or x.opname in _CELLS or "LOAD_FAST" in x.opname:
        return str(x.argval[-1] if type(x.argval) is tuple else x.argval)
    return ""


def _first_argument(following: list[dis.Instruction]) -> str:
    """`NOTHING` for `rng()`, "seed" for `rng(self.seed)`, and `SOMETHING` for `rng(i + 1)`."""
    given = list(takewhile(lambda x: "CALL" not in x.opname and x.opname != "KW_NAMES", following))
    if not given or (len(given) == 1 and given[0].argval is None):
        return NOTHING
    if given[-1].opname in (*_CONSTANTS, "BINARY_OP") and given[-1].argrepr != "[]":
        return SOMETHING
    return str(given[-1].argval) if _is_name(given[-1]) else LOCAL


def _writes(steps: list[dis.Instruction]) -> Iterator[tuple[int, set[Use]]]:
    """The position of each name that is written through, with the write.

    In `self.log[key].append(x)`, all that leads to the list starts at one column of the source.
    """
    chains: defaultdict[Any, list[int]] = defaultdict(list)
    for i, x in enumerate(steps):
        positions = x.positions or dis.Positions()
        start = positions.lineno, positions.col_offset
        is_method = x.opname in _ATTRIBUTES and x.argval in _METHODS
        if not (is_method or x.opname in _STORES or x.opname in _ITEM_STORES):
            chains[start].append(i)
            continue
        chain = [] if None in start else chains.pop(start, [])
        operator = steps[chain.pop()].argrepr if chain and _is_update(steps[chain[-1]]) else None
        if is_method:
            is_constant = x.argval == "append" and steps[i + 1].opname in _CONSTANTS
            action = "tally" if is_constant else _METHODS[x.argval]
        elif operator:
            action = "add" if operator in ("+=", "-=") else "edit"
        else:
            action = "store" if x.opname.startswith("STORE") and "SLICE" not in x.opname else "edit"
        if x.opname in _STORES:
            yield i, {Use(action)}
        elif x.opname in _ITEM_STORES and not operator:
            chain.append(i)
        if x.opname not in _STORES or operator:
            keys: tuple[Any, ...] = ()
            while chain and _is_subscript(steps[chain[-1]]):
                key = steps[(at := chain.pop()) - 1]
                is_constant = key.opname in _CONSTANTS and not steps[at].is_jump_target
                keys = (
                    key.argval if is_constant and type(key.argval) in (str, int) else ...,
                ) + keys
            if chain and _is_name(steps[chain[-1]]):
                yield chain[-1], {Use(action, keys)}


def _is_update(x: dis.Instruction) -> bool:
    return x.opname == "BINARY_OP" and x.argrepr.endswith("=")


def _is_subscript(x: dis.Instruction) -> bool:
    return x.opname == "BINARY_SUBSCR" or x.argrepr == "[]" or x.opname in _ITEM_STORES


def _target(steps: list[dis.Instruction], i: int) -> tuple[str, str]:
    """`("self", "h")` for `self.h`, and `(".", "h")` for a global or a cell."""
    x = steps[i]
    is_attribute = x.opname.endswith(("_ATTR", "_METHOD"))
    is_certain = not x.is_jump_target  # as it is not in `(a if c else b).h`
    return (_variable(steps[i - 1]) * is_certain if is_attribute else "."), x.argval


def _already_stored(
    steps: list[dis.Instruction], known: set[tuple[str, str]]
) -> Iterator[set[tuple[str, str]]]:
    """For each step, the targets that every way to it has stored to."""
    rebound = {""}
    for x in steps:
        if x.opname.startswith("STORE_") and x.opname != "STORE_ATTR":
            rebound.update(x.argval if type(x.argval) is tuple else [x.argval])
    catches = any(x.opname == "PUSH_EXC_INFO" for x in steps)  # then a store may be skipped
    jumps: list[tuple[int, set[tuple[str, str]]]] = []
    for i, x in enumerate(steps):
        while jumps and jumps[-1][0] <= x.offset:
            known = known & jumps.pop()[1]
        yield known
        if x.opcode in dis.hasjrel and x.argval > x.offset:
            jumps = sorted([*jumps, (x.argval, known)], key=lambda jump: -jump[0])
        elif x.opname in _STORES and x.opname.startswith("STORE") and not catches:
            if (target := _target(steps, i))[0] not in rebound:
                known = known | {target}
