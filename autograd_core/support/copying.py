"""Pickling and copying a graph of any depth, which Python would do by recursion."""

from __future__ import annotations

import operator
import threading
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..value import Value

_thread = threading.local()


def ancestors(node: Value, is_done: Callable[[Value], bool]) -> list[Value]:
    """The operations behind `node`, oldest first. Taken in that order, none needs recursion."""
    found: dict[int, Value] = {}
    stack = list(node.inputs)
    while stack:
        if (x := stack.pop())._rule and x._serial not in found and not is_done(x):
            found[x._serial] = x
            stack += x.inputs
    return [found[serial] for serial in sorted(found)]


class _Dump:
    """The nodes that one pickler has met. That pickler's memo is all that keeps this alive."""

    def __init__(self) -> None:
        self.met: set[int] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, ()


class _Last(tuple[Any, ...]):
    """Pickles all its items, and unpickles as the last."""

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, (tuple(self), -1)


def number_after_ancestors(node: Value) -> Any:
    """What to pickle for `node`'s number, so that the nodes behind it are pickled first."""
    if not node._rule:
        return node._number
    dump = getattr(_thread, "dump", lambda: None)()
    if is_new := dump is None or node._serial in dump.met:  # no pickler asks twice
        _thread.dump = weakref.ref(dump := _Dump())
    dump.met.add(node._serial)
    earlier = ancestors(node, lambda x: x._serial in dump.met)
    return _Last([dump, *earlier, node._number]) if earlier or is_new else node._number
