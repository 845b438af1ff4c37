"""Buffers that touch a forbidden page, so that native code which strays is killed at once."""

import ctypes
import mmap
import types

import numpy as np

from autograd_core.native.scalar import path, tiers
from autograd_core.native.training import runner
from nn.training import validation


def between_guard_pages(count, dtype, at_end):
    """Zeroed cells that touch a page which cannot be read or written."""
    page = mmap.PAGESIZE
    size = -(-count * 8 // page) * page
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * page), np.uint8)
    for start in (0, page + size):
        address = ctypes.c_void_p(memory.ctypes.data + start)
        assert ctypes.CDLL(None).mprotect(address, page, 0) == 0
    first = page + (size - count * 8) * at_end
    return memory[first : first + count * 8].view(dtype)


def guard_every_buffer(patch, at_end):
    def empty(shape, dtype=np.float64):
        return between_guard_pages(int(np.prod(shape)), dtype, at_end).reshape(shape)

    def guarded(array):
        array = np.asarray(array)
        twin = empty(array.shape, array.dtype)
        twin[...] = array
        return twin

    replaced = {
        "empty": empty,
        "arange": lambda *a, **k: guarded(np.arange(*a, **k)),
        "array": lambda *a: guarded(np.array(*a)),
    }
    for module in (runner, path, validation):
        patch.setattr(module, "np", types.SimpleNamespace(**vars(np) | replaced))
        patch.setattr(module, "allocate", empty, raising=False)
    encode_calls = runner.encode_calls

    def encode_guarded_calls(*arguments):
        table, ends = encode_calls(*arguments)
        return guarded(table), ends

    patch.setattr(runner, "encode_calls", encode_guarded_calls)
    patch.setattr(tiers, "allocate", empty)
    return guarded
