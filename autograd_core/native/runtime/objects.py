"""Reading the fields of Python's and NumPy's objects directly, where a check finds that safe."""

from __future__ import annotations

import ctypes
import sys
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..codegen.machine import address_of

# Eight-byte fields of CPython's objects and NumPy's arrays, from their public C headers.
TYPE, DATA, NDIM, SHAPE, STRIDES, DTYPE = 1, 2, 3, 4, 5, 7


@cache
def layout_is_as_expected() -> bool:
    """Whether sample objects have their fields where the shortcut would read them.

    They do not on free-threaded CPython. No pointer is followed until it is known to be one.
    """
    if sys.implementation.name != "cpython" or ctypes.sizeof(ctypes.c_void_p) != 8:
        return False
    number, vector = 0.375, np.zeros(6)[::2]

    def field(address: int, index: int) -> int:
        return ctypes.c_int64.from_address(address + 8 * index).value

    return (
        field(id(number), TYPE) == id(float)
        and field(id(number), DATA) == np.float64(number).view(np.int64)
        and field(id(vector), TYPE) == id(np.ndarray)
        and field(id(vector), DATA) == address_of(vector)
        and field(id(vector), NDIM) % 2**32 == 1
        and field(id(vector), DTYPE) == id(vector.dtype)
        and field(id(vector), STRIDES) == field(id(vector), SHAPE) + 8  # one block holds both
        and field(field(id(vector), SHAPE), 0) == 3
        and field(field(id(vector), STRIDES), 0) == 16
    )


def _read_data_field(array: NDArray[Any]) -> int:
    return ctypes.c_size_t.from_address(id(array) + 8 * DATA).value


# As `address_of`, in a fifth of the time.
data_of = _read_data_field if layout_is_as_expected() else address_of
