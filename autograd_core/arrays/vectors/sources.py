"""A trace reads a plain long array without copying it. This checks that nobody wrote to it."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...tracing.vectors.rolling import Rolling
from .single import BOOL, FLOAT, INTEGER, Row, memory, need, objects, once, pick, trace, unroll

_WRITTEN = "a write to an array that is still in use"
_NARROW = 8  # a strided view with less than this share of its base is checked by itself


def row_of_plain(array: NDArray[Any], axis: int) -> Row:
    """The vectors that run along `axis`, as picks from the block of memory that `array` views."""
    need(array.dtype.kind in "biuf" and array.dtype.itemsize <= 8)
    length = array.shape[axis]
    if not array.strides[axis]:  # broadcast
        return array[(*[slice(None)] * axis, slice(1))].astype(float).astype(object)
    if (block := _block_of(array)) is None:
        array = array.copy()
        block = array.reshape(-1)
    _watch(array, block, length)
    source = once(("source", *_identity(block)), lambda: trace().source(_readable(block)))
    steps = [stride // array.itemsize for stride in array.strides]
    shape = (*array.shape[:axis], 1, *array.shape[axis + 1 :])
    offset = (_address(array) - _address(block)) // array.itemsize
    starts = offset + np.tensordot(steps, np.indices(shape), 1).ravel()
    spans = [range(x, x + length * steps[axis], steps[axis]) for x in starts.tolist()]
    return objects([pick(source, len(block), rows) for rows in spans], shape)


def check_sources(rolling: Rolling) -> None:
    """Call this when the function has ended. It raises `Unroll` if the trace cannot stand."""
    kept = memory(rolling)
    if kept.unrolled:
        raise kept.unrolled
    for holds, length, cause in kept.promises:
        if not holds():
            unroll(rolling, length, cause)
    kept.promises.clear()
    kept.made.clear()


def _address(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])


def _identity(array: NDArray[Any]) -> tuple[Any, ...]:
    """An address is not used again while a promise holds its array."""
    return _address(array), array.shape, array.strides, array.dtype


def _block_of(array: NDArray[Any]) -> NDArray[Any] | None:
    """The largest contiguous array of which `array` is a view, made flat."""
    block, base = None, array
    while isinstance(base, np.ndarray):
        if base.dtype == array.dtype and base.flags.forc and base.flags.aligned:
            block = np.asarray(base).ravel("K")
        base = base.base  # type: ignore[assignment]
    if block is None:
        return None
    distances = (_address(array) - _address(block), *array.strides)
    return None if any(x % array.itemsize for x in distances) else block


def _readable(block: NDArray[Any]) -> NDArray[Any]:
    return block if block.dtype in (FLOAT, INTEGER, BOOL) else block.astype(float)


def _watch(array: NDArray[Any], block: NDArray[Any], length: int) -> None:
    """What is read now must be there at the end. The cost is in proportion to what is read."""
    is_converted = block.dtype not in (FLOAT, INTEGER, BOOL)  # once, so its copy may grow stale
    if array.flags.forc:
        _promise(array.ravel("K"), length)
    elif array.size * _NARROW >= block.size:
        return _promise(block, length)
    else:
        _promise(array, length)
    if is_converted or not array.flags.forc:
        if ("checksum", *_identity(block)) not in memory().made:
            _promise(block, length)


def _promise(array: NDArray[Any], length: int) -> None:
    def checksum() -> int:
        return zlib.crc32(np.ascontiguousarray(array).data)

    def first_time() -> int:
        memory().promises.append((lambda: checksum() == now, length, _WRITTEN))
        return now

    now = checksum()
    if once(("checksum", *_identity(array)), first_time) != now:
        unroll(trace(), length, _WRITTEN)
