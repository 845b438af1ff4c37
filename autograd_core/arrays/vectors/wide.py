"""NumPy's functions on wide arrays, and on those whose broadcast or product would be wide.

These handlers are tried first. One that gives up leaves the call to those for long arrays.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ...support.elementwise import elementwise
from ...support.sizes import MAX_ENTRIES
from ...tracing.vectors import rolling
from . import composites, functions, products, reductions, shapes, ufuncs  # noqa: F401
from .dispatch import HANDLERS, rolls_first
from .indexing import count_read, parts_of
from .lifting import kind_of, operand, unrolled
from .single import (
    BOOL,
    FEW,
    FLOAT,
    SMALL_MATRIX,
    entry,
    gather,
    is_whole,
    need,
    objects,
    overlaid,
    trace,
)
from .slabs import WIDE, Order, Slab, as_slab, order_by_size, order_of_axes, stand_in_for
from .standin import Rolled

_WIDEST_ROW = 1024  # beside a long axis, fewer entries than this are quicker spelled out
_LANES = 8


def rolls_by_size() -> bool:
    return trace().shortest == rolling.SHORTEST


def _need_width(arrays: Sequence[Any], shape: Sequence[int], is_product: bool = False) -> None:
    """Go on only if work of this shape is best done on slabs."""
    need(math.prod(shape) <= MAX_ENTRIES)
    if any(type(x) is Slab for x in arrays):
        return
    *_, second, longest = sorted([1, 1, *shape])
    size, largest = math.prod(shape), max(x.size for x in arrays)
    need(rolls_by_size())
    if longest >= trace().shortest:
        need(size > largest and (second > FEW or size // longest > _WIDEST_ROW))
    elif trace().open_turns:
        few = min(SMALL_MATRIX if second > 1 else FEW, trace().most_unrolled)
        need(size >= WIDE or (largest if is_product else size) > few)
        need(second > 1 or not any(type(x) is Rolled for x in arrays))
    else:
        singles = [x.size for x in arrays if type(x) is not Rolled and x.dtype == object]
        is_rolled = any(type(x) is Rolled for x in arrays)
        need(size >= WIDE and (is_rolled or is_product or 4 * max(singles, default=0) <= size))


def _order_for(arrays: Sequence[Any], shape: tuple[int, ...]) -> Order:
    """That of an operand, unless broadcasting would then work along a short axis."""
    is_broadcast = any(x.size not in (1, math.prod(shape)) for x in arrays)
    for array in arrays:
        if type(array) is Slab and array.shape == shape:
            if shape[(order := order_of_axes(array))[-1]] >= _LANES or not is_broadcast:
                return order
    return order_by_size(shape)


def _entrywise(function: Callable[..., Any], *things: Any, is_product: bool = False) -> Any:
    """Broadcast the arrays, and apply `function` to them as vectors."""
    arrays = [operand(x) for x in things if x is not None]
    _need_width(arrays, shape := np.broadcast_shapes(*[x.shape for x in arrays]), is_product)
    order, size = _order_for(arrays, shape), math.prod(shape)

    def flat(thing: Any) -> Any:
        if thing is None or not operand(thing).ndim:
            return thing
        slab = as_slab(thing)
        return stand_in_for(slab.vector(shape, order), (size,), slab._kind, (0,))

    result = function(*map(flat, things))
    return stand_in_for(result._row[0], shape, result._kind, order)


@rolls_first(np.ufunc, starts=True)
def _ufunc(ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **options: Any) -> Any:
    if out is not None:
        (target,) = out
        need(type(target) is Slab)
        target[...] = _ufunc(ufunc, method, *inputs, **options)
        return target
    if method == "reduce":
        need(ufunc is np.add)
        return _sum(inputs[0], options.pop("axis", 0), **options)
    need(method in ("__call__", "outer") and not options)
    if ufunc is np.matmul:
        return _matmul(*inputs)
    if method == "outer":
        a, b = map(operand, inputs)
        inputs = a[(..., *[None] * b.ndim)], b
    return _entrywise(partial(ufuncs.call, ufunc), *inputs)


@rolls_first(elementwise, starts=True)
def _mapped(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    return _entrywise(lambda *flat: ufuncs.mapped(function, flat), *operands)


def _with_settings(function: Any, a: Any, *settings: Any, **options: Any) -> Any:
    need(not any(map(np.ndim, [*settings, *options.values()])))
    return _entrywise(lambda flat: HANDLERS[function](flat, *settings, **options), a)


_function: Any
for _function in (np.where, np.clip):
    rolls_first(_function, starts=True)(partial(_entrywise, HANDLERS[_function]))
for _function in (np.copy, np.astype, np.round, np.around, np.nan_to_num, np.sinc, np.full_like):
    rolls_first(_function)(partial(_with_settings, _function))
for _function in (np.zeros_like, np.ones_like, np.empty_like):
    rolls_first(_function)(partial(_with_settings, _function))


@rolls_first(np.sum)
def _sum(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    need(type(a) is Slab)
    axes, order = (
        normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim),
        order_of_axes(a),
    )
    vector, kept = a.vector(a.shape, order), [1 if i in axes else n for i, n in enumerate(a.shape)]
    if math.prod(kept) == 1:
        whole = np.sum(stand_in_for(vector, (a.size,), a._kind, (0,)), None, dtype, keepdims=True)
        return whole.reshape([n for i, n in enumerate(kept) if keepdims or i not in axes])[()]
    need(not is_whole(a._kind) and (dtype is None or np.dtype(dtype) == FLOAT))
    blank = Slab.holding(0.0, kept, FLOAT, order)
    sums = blank.through(np.broadcast_to(blank._outline, a.shape)).placed(vector, order)
    kind = FLOAT if a._kind == FLOAT or dtype is not None else np.int64
    if not keepdims:
        left = [i for i in range(a.ndim) if i not in axes]
        kept, order = [kept[i] for i in left], tuple([left.index(i) for i in order if i in left])
    return stand_in_for(sums, kept, kind, order)


def _contracted(arrays: Sequence[Any], terms: Sequence[str], result: str) -> Any:
    """As `einsum`: give each operand every axis, multiply them, and sum over those not wanted."""
    need(np.result_type(*map(kind_of, arrays)) == FLOAT)
    sizes = {
        x: n
        for term, a in zip(terms, arrays, strict=True)
        for x, n in zip(term, a.shape, strict=True)
    }
    letters = [*result, *[x for x in sizes if x not in result]]
    _need_width(arrays, [sizes[x] for x in letters], is_product=True)
    factors = []
    for term, slab in zip(terms, map(as_slab, arrays), strict=True):
        need(len(set(term)) == len(term) and slab.shape == tuple([sizes[x] for x in term]))
        outline = slab._outline.transpose([term.index(x) for x in letters if x in term])
        factors.append(
            slab.through(outline[(*[slice(None) if x in term else None for x in letters], ...)])
        )
    product = as_slab(reduce(operator.mul, factors))
    return _sum(product, tuple(range(len(result), len(letters))))


def _matmul(a: Any, b: Any) -> Any:
    a, b = operand(a), operand(b)
    need(a.ndim and b.ndim)
    stack = "abcdef"[: max(a.ndim, b.ndim, 2) - 2]
    left, right = (stack + "ik")[-a.ndim :], (stack + "kj")[-b.ndim :] if b.ndim > 1 else "k"
    return _contracted([a, b], [left, right], stack + "i" * (a.ndim > 1) + "j" * (b.ndim > 1))


@rolls_first(np.dot, starts=True)
def _dot(a: Any, b: Any) -> Any:
    need(operand(b).ndim <= 2)
    return _matmul(a, b)


@rolls_first(np.outer, starts=True)
def _outer(a: Any, b: Any) -> Any:
    return _ufunc(np.multiply, "outer", operand(a).reshape(-1), operand(b).reshape(-1))


@rolls_first(np.einsum, starts=True)
def _einsum(subscripts: str, *operands: Any, optimize: Any = False) -> Any:
    terms, result = products.terms_of(subscripts)
    need(len(operands) > 1)
    return _contracted(list(map(operand, operands)), terms, result)


def _viewed(function: Any, a: Any, *arguments: Any, **options: Any) -> Any:
    need(type(a) is Slab)
    return a.through(function(a._outline, *arguments, **options))


for _function in (np.transpose, np.swapaxes, np.moveaxis, np.expand_dims, np.squeeze, np.flip):
    rolls_first(_function)(partial(_viewed, _function))
for _function in (np.broadcast_to, np.diagonal):
    rolls_first(_function)(partial(_viewed, _function))


@rolls_first(np.reshape)
def _reshape(a: Any, shape: Any, order: str = "C") -> Any:
    shape = np.broadcast_to(0, a.shape).reshape(shape).shape
    need(order == "C")
    if type(a) is Slab and [n for n in shape if n > 1] == [n for n in a.shape if n > 1]:
        return a.through(a._outline.reshape(shape))
    is_wide = rolls_by_size() and sum(n > 1 for n in shape) > 1 and max(shape) < trace().shortest
    need(type(a) is Slab or (is_wide and a.size > FEW))
    result = stand_in_for(a.flat_node(), shape, a._kind, tuple(range(len(shape))))
    # Whether NumPy gives a view depends on a layout that we do not track.
    a._storage.root.is_frozen = result._storage.is_frozen = True
    return result


rolls_first(np.ravel)(lambda a: _reshape(a, -1))


def _rearranged(function: Any, a: Any, *arguments: Any, **options: Any) -> Any:
    """A copy of some entries, in any arrangement. NumPy says which, from their positions."""
    need(type(a) is Slab)
    positions = np.arange(a._slab_cells.length)
    start, strides = 8 * a._grid(a._outline)[0], np.multiply(a._outline.strides, 8)
    chosen = function(
        np.ndarray(a.shape, np.int64, positions, start, strides), *arguments, **options
    )
    need(chosen.ndim and chosen.size > 1)
    index = trace().source(chosen.flatten())
    vector = gather(a._slab_cells.vector, len(positions), index, chosen.size)
    return stand_in_for(vector, chosen.shape, a._kind, tuple(range(chosen.ndim)))


for _function in (np.tile, np.repeat):
    rolls_first(_function)(partial(_rearranged, _function))


@rolls_first(operator.getitem)
def _getitem(a: Any, index: Any) -> Any:
    need(type(a) is Slab)
    parts = index if type(index) is tuple else (index,)
    if any(isinstance(x, np.ndarray | list) for x in parts):
        need(all(type(x) is np.ndarray for x in parts if isinstance(x, np.ndarray)))
        return _rearranged(operator.getitem, a, index)
    view = a.seen(tuple(parts_of(index, a.ndim)))
    if 100 * view.size < a.size:
        count_read(a)
    if view.ndim:
        return view
    need(not is_whole(a._kind))
    return unrolled(objects([entry(view.vector((1,), (0,)), 1, 0)], ()), a._kind)


@rolls_first(operator.setitem)
def _setitem(a: Any, index: Any, item: Any) -> None:
    need(type(a) is Slab and np.can_cast(kind_of(operand(item)), a._kind))
    if isinstance(index, np.ndarray) and index.dtype == BOOL:
        need(index.shape == a.shape and operand(item).ndim == 0)
        index, item = ..., np.where(index, item, a)
    need(not any(isinstance(x, np.ndarray) for x in parts_of(index, a.ndim)))
    if 100 * (target := a.seen(tuple(parts_of(index, a.ndim)))).size < a.size:
        count_read(a)
    target.assign(as_slab(item))


@rolls_first(np.fill_diagonal)
def _fill_diagonal(a: Any, val: Any) -> None:
    need(type(a) is Slab and a.ndim == 2 and operand(val).ndim == 0)
    a[np.eye(*a.shape) == 1.0] = val


@rolls_first(np.concatenate)
def _concatenate(arrays: Any, axis: int = 0) -> Any:
    pieces = [x for x in map(operand, arrays) if x.size]
    model = max([x for x in pieces if type(x) is Slab], key=lambda x: x.size)
    axis, order = normalize_axis_index(axis, model.ndim), order_of_axes(model)
    need(len({(x.ndim, x.shape[:axis], x.shape[axis + 1 :]) for x in pieces}) == 1)
    need((kind := np.result_type(*map(kind_of, pieces))) in (FLOAT, BOOL))
    shape = (*model.shape[:axis], sum(x.shape[axis] for x in pieces), *model.shape[axis + 1 :])
    blank, start, parts = Slab.holding(0.0, shape, kind, order), 0, []
    for piece in pieces:
        span = slice(start, start := start + piece.shape[axis])
        where = blank.seen((*[slice(None)] * axis, span))
        parts.append(where.placed(as_slab(piece).vector(piece.shape, order), order))
    return stand_in_for(overlaid(parts), shape, kind, order)


def _on_slabs(handler: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    need(
        any(
            type(x) is Slab
            for x in (arguments[0] if type(arguments[0]) in (list, tuple) else arguments)
        )
    )
    return handler(*arguments, **options)


def _below(matrix: Any, diagonal: int) -> Any:
    return np.tri(matrix.shape[-2], matrix.shape[-1], diagonal, bool)


# These are written with the functions above, and so serve slabs as they are.
_COMPOSITES: dict[Any, Callable[..., Any]] = {
    **{
        x: HANDLERS[x]
        for x in (np.shape, np.ndim, np.size, np.mean, np.var, np.std, np.linalg.norm)
    },
    **{x: HANDLERS[x] for x in (np.nansum, np.nanmean, np.diff, np.roll, np.pad, np.gradient)},
    **{x: HANDLERS[x] for x in (np.stack, np.vstack, np.hstack, np.isclose, np.atleast_2d)},
    np.triu: lambda m, k=0: np.where(_below(m, k - 1), m._kind.type(0), m),
    np.tril: lambda m, k=0: np.where(_below(m, k), m, m._kind.type(0)),
    np.trace: lambda a: np.diagonal(a).sum(-1),
    np.diag: lambda v, k=0: np.diagonal(v, k) if v.ndim == 2 else need(False),
}
for _function, _handler in _COMPOSITES.items():
    rolls_first(_function)(partial(_on_slabs, _handler))
