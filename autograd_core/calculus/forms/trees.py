"""A *tree* is None, a leaf such as a number or an array, or a tuple, list or dict of trees."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import Container, is_record, items_of


def _is_branch(tree: Any) -> bool:
    return isinstance(tree, tuple | list | Mapping) or is_record(tree)


def leaves_of(tree: Any) -> list[Any]:
    if _is_branch(tree):
        return [leaf for part in items_of(tree).values() for leaf in leaves_of(part)]
    return [] if tree is None else [tree]


def map_leaves(function: Callable[..., Any], *trees: Any, name: str = "trees") -> Any:
    """A tree like the first, of `function` of the leaves that lie in one place in each."""
    first = trees[0]
    is_branch, examples = _is_branch(first), {type(tree): tree for tree in trees}.values()
    parts = list(map(items_of, filter(_is_branch, trees))) if is_branch else []
    odd = [x for x in examples if (x is None, _is_branch(x)) != (first is None, is_branch)]
    if odd := odd or [
        x for x, own in zip(trees, parts, strict=False) if own.keys() != parts[0].keys()
    ]:
        shown = f"{reprlib.repr(first)} and then {reprlib.repr(odd[0])}"
        raise ValueError(f"{name} must keep one structure, got {shown}")
    if not is_branch:
        return None if first is None else function(*trees)
    items = [map_leaves(function, *[x[key] for x in parts], name=name) for key in parts[0]]
    kind = dict if isinstance(first, Mapping) else type(first)
    return Container(kind, (), tuple(parts[0])).holding(items)


def with_leaves(tree: Any, leaves: Iterable[Any]) -> Any:
    rest = iter(leaves)
    return map_leaves(lambda _: next(rest), tree)
