"""Whether a function's code could write into an array that was there before it was called."""

from __future__ import annotations

import dis
import functools
from itertools import pairwise
from types import CodeType

# Functions, methods, attributes and keywords by which NumPy and pandas write in place.
_WRITERS = {
    *("out", "output", "inplace", "overwrite_a", "overwrite_b", "overwrite_input"),
    *("at", "copyto", "fill", "fill_diagonal", "nan_to_num", "partition", "place", "put"),
    *("put_along_axis", "putmask", "resize", "setfield", "shuffle", "sort", "update", "insert"),
    *("pop", "setitem", "__setitem__", "iadd", "isub", "imul", "itruediv"),
}
_STORES = {"STORE_SUBSCR", "STORE_SLICE", "STORE_ATTR", "DELETE_SUBSCR"}
_CONSTANTS = {"LOAD_CONST", "LOAD_SMALL_INT"}


@functools.lru_cache(maxsize=1024)
def may_edit_an_array(code: CodeType) -> bool:
    """It errs towards yes. But `total += x` is harmless if `total` began as a number or a sum.

    >>> [may_edit_an_array(f.__code__) for f in (lambda a: a[0] + 1, lambda a: a.fill(0))]
    [False, True]
    """
    keywords = {x for names in code.co_consts if type(names) is tuple for x in names}
    if not _WRITERS.isdisjoint([*code.co_names, *keywords]):
        return True
    updated: set[str] = set()
    borrowed = set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    instructions = [x for x in dis.get_instructions(code) if x.opname != "EXTENDED_ARG"]
    for maker, x in pairwise(instructions):
        is_operator = maker.opname == "BINARY_OP" and maker.argrepr != "[]"
        is_update = is_operator and maker.argrepr.endswith("=")
        is_local = x.opname.startswith("STORE_FAST")
        if x.opname in _STORES or (is_update and not is_local):
            return True
        if is_local:
            # From Python 3.13 on, one instruction may name two variables.
            name, *others = x.argval if type(x.argval) is tuple else [x.argval]
            borrowed.update(others if x.opname.endswith("STORE_FAST") else ())
            if is_update:
                updated.add(name)
            elif x.is_jump_target or not (is_operator or maker.opname in _CONSTANTS):
                borrowed.add(name)
    inner = [x for x in code.co_consts if isinstance(x, CodeType)]
    return not updated.isdisjoint(borrowed) or any(map(may_edit_an_array, inner))
