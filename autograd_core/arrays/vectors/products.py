"""Matrix products with a long array. The long axis is either kept or summed over."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...functions import dot
from ...support.value_array import adopted
from .. import reductions
from .dispatch import rolls
from .lifting import kind_of, lifted, operand, row_of, unrolled
from .single import FLOAT, each, need, summed
from .standin import Rolled


def _floating(*things: Any) -> list[Any]:
    arrays = list(map(operand, things))
    need(np.result_type(*map(kind_of, arrays)) == FLOAT and all(x.size for x in arrays))
    return arrays


def matmul(a: Any, b: Any) -> Any:
    a, b = _floating(a, b)
    need(a.ndim and b.ndim in (1, 2) and a.shape[-1] == b.shape[0])
    shape, inner = a.shape[:-1] + b.shape[1:], a.shape[-1]
    if inner > max(shape, default=0):
        left, right = row_of(a, a.ndim - 1, inner), row_of(b, 0, inner)
        products = each(lambda x, y: summed(x * y, inner), left, right)
        return unrolled(products.reshape(shape), FLOAT)
    axis = shape.index(length := max(shape))
    is_left = axis < a.ndim - 1
    left = row_of(a, axis if is_left else None, length)
    right = row_of(b, None if is_left else 1, length)
    return Rolled(reductions.matmul(left, right), axis, length)


@rolls(np.dot, starts=True)
def _dot(a: Any, b: Any) -> Any:
    if not operand(a).ndim:
        return a * lifted(b)
    return matmul(a, b) if operand(b).ndim else lifted(a) * b


@rolls(np.inner, np.vdot, starts=True)
def _inner(a: Any, b: Any) -> Any:
    need(operand(a).ndim == operand(b).ndim == 1)
    return matmul(a, b)


@rolls(dot, starts=True)
def _own_dot(ws: Any, xs: Any, bias: Any) -> Any:
    need(operand(bias).ndim == 0)
    return _inner(ws, xs) + bias


@rolls(np.outer, starts=True)
def _outer(a: Any, b: Any) -> Any:
    return matmul(operand(a).reshape(-1, 1), operand(b).reshape(1, -1))


def terms_of(subscripts: str) -> tuple[list[str], str]:
    """The letters of each of `einsum`'s operands, and of its result."""
    given, arrow, result = subscripts.replace(" ", "").partition("->")
    if not arrow:
        result = "".join(sorted(x for x in given if x != "," and given.count(x) == 1))
    return given.split(","), result


@rolls(np.einsum, starts=True)
def _einsum(subscripts: str, *operands: Any, optimize: Any = False) -> Any:
    arrays = _floating(*operands)
    terms, result = terms_of(subscripts)
    given = ",".join(terms)
    sizes: dict[str, int] = {}
    for term, array in zip(terms, arrays, strict=True):
        need(len(set(term)) == len(term) and "." not in term)
        for letter, size in zip(term, array.shape, strict=True):
            need(sizes.setdefault(letter, size) == size)
    if len(arrays) == 1 and sorted(result) == sorted(given):  # NumPy gives a view
        return np.transpose(arrays[0], [given.index(x) for x in result])
    long = max(sizes, key=sizes.__getitem__)
    length = sizes[long]
    rows = [
        row_of(array, term.index(long) if long in term else None, length)
        for term, array in zip(terms, arrays, strict=True)
    ]
    row = np.einsum(f"{given}->{result}", *map(adopted, rows))
    if long in result:
        return Rolled(row, result.index(long), length)
    return unrolled(each(lambda x: summed(x, length), row), FLOAT)
