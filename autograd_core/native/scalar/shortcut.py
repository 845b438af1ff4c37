"""A quicker way to call a short path with one float or one float64 vector, as SciPy does.

Checking the argument in Python and calling through ctypes would take longer than hundreds of
operations. So that part is a built-in function, which gives None for whatever is not routine.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache, partial
from itertools import repeat, starmap
from typing import Any

import numpy as np

from ...calculus.forms import Array, Container, Form, reader, size_of
from ...tape.structure import Floats
from ..codegen.ir import IRModule
from ..codegen.machine import Code, address_of, entry_of, host
from ..codegen.real import Real
from ..codegen.registers import Int, Pointer
from ..runtime.objects import DATA, DTYPE, NDIM, SHAPE, STRIDES, TYPE

_RUN, _FRAME, _INPUTS, _LENGTH, _READ, _BUSY = range(6)  # the cells of a shortcut's state
_METH_O = 8
_INFINITY_BITS = 0x7FF << 52


def make_shortcut(
    run: Callable[..., int], cells: Floats, first_input: int, length: int, form: Form, start: int
) -> Callable[[Any], Any]:
    """Run on the frame `cells`, and read `form` from it. A `length` of 0 means a bare float."""
    read, inputs = _quick_reader(form, cells, start), address_of(cells[first_input:])
    state = np.array([entry_of(run), address_of(cells), inputs, length, id(read), 0], np.int64)
    signature = ctypes.PYFUNCTYPE(
        ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
    )
    new_builtin = signature(("PyCFunction_NewEx", ctypes.pythonapi))
    # The built-in holds this tuple, and so everything that the addresses point at.
    shortcut: Callable[[Any], Any] = new_builtin(
        address_of(_definition()[0]), (state, run, cells, read, _definition()), None
    )
    return shortcut


def _quick_reader(form: Form, cells: Floats, start: int) -> Callable[[], Any]:
    """`forms.reader` bound to a frame, and made of built-ins where it can be."""
    if isinstance(form, Array) and form.kind is float and not form.order:
        view = cells[start : start + size_of(form)].reshape(form.shape)
        return view.copy if form.shape else view.item
    if isinstance(form, Container) and form.kind is tuple and form.parts:
        starts = np.cumsum([start, *map(size_of, form.parts)]).tolist()
        readers = map(_quick_reader, form.parts, repeat(cells), starts)
        return zip(*[starmap(read, repeat(())) for read in readers], strict=True).__next__
    return partial(reader(form, start), cells)


@cache
def _definition() -> tuple[Any, ...]:
    """CPython's `PyMethodDef`, and then what it points at."""
    function, name = Code(_emit(), host()).function("shortcut"), np.frombuffer(b"shortcut\0", "B")
    return np.array([address_of(name), entry_of(function), _METH_O, 0], np.int64), function, name


def _emit() -> IRModule:
    module = IRModule()
    function = module.function("shortcut", "ptr", "ptr")
    held, x = function.parameters

    def api(name: str, *arguments: object) -> Pointer:
        return Pointer(function, function.emit(function.external("ptr", name, *arguments)))

    state = (api("PyTuple_GetItem", held, function.integer(0)) + DATA).load(Pointer)
    inputs, length = (state + _INPUTS).load(Pointer), state[_LENGTH]

    def finish() -> None:
        status = function.emit(f"call i64 {(state + _RUN).load(Pointer).name}({state[_FRAME]})")
        with function.when(Int(function, status).equals(0)):
            (state + _BUSY).store(function.integer(1))  # copying may let another thread in
            result = api("PyObject_CallNoArgs", (state + _READ).load(Pointer))
            (state + _BUSY).store(function.integer(0))
            function.leave(result.cast("ptrtoint", Int))

    is_free = state[_BUSY].equals(0)
    with function.when(is_free & length.equals(0) & x[TYPE].equals(id(float))):
        inputs.store((x + DATA).load(Real))
        # nan has a signature of its own. Its bits, less the sign, are above infinity's.
        with function.when(x[DATA].binary("and", 2**63 - 1) < _INFINITY_BITS + 1):
            finish()
    with function.when(is_free & (length > 0) & x[TYPE].equals(id(np.ndarray))):
        is_vector = x[NDIM].binary("and", 2**32 - 1).equals(1)
        with function.when(is_vector & x[DTYPE].equals(id(np.dtype(np.float64)))):
            shape, strides, data = ((x + field).load(Pointer) for field in (SHAPE, STRIDES, DATA))
            with function.when(shape[0].equals(length) & strides[0].equals(8)):
                with function.loop(length) as i:
                    (inputs + i).store((data + i).load(Real))
                finish()
    function.do(function.external("void", "Py_IncRef", function.integer(id(None))))
    function.leave(id(None))
    return module
