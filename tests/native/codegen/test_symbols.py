import math
import re

import llvmlite.binding as llvm
import numpy as np
import pytest

import autograd_core as ag
from autograd_core.native.codegen import machine, symbols
from autograd_core.native.codegen.forms import FORMS
from autograd_core.native.codegen.ir import IRModule, Mode
from autograd_core.native.codegen.lowering import MathModule
from autograd_core.native.codegen.real import Real


def test_a_missing_function_is_named():
    module = IRModule()
    function = module.function("f")
    function.do(function.external("void", "no_such_function"))
    with pytest.raises(OSError, match="'no_such_function'"):
        machine.Code(module, machine.host())


def test_another_library_cannot_lend_its_exp():
    llvm.add_symbol("exp", symbols.addresses(["sin"])["sin"])
    points = np.linspace(-5, 5, 200).tolist()
    f = ag.jit(ag.exp)
    assert [f(x) for x in points] == [math.exp(x) for x in points]


@pytest.mark.parametrize("exact", [True, False])
def test_every_function_that_llvm_calls_is_registered(exact):
    """On the oldest x86-64, which has the fewest instructions of its own."""
    module = MathModule(lanes=2)
    function = module.function("f", "ptr")
    (cells,) = function.parameters
    with function.using(Mode(exact=exact)):
        for rule in FORMS:
            operands = [(cells + 2 * i).load(Real, 2) for i in range(len(rule.partials))]
            cells.store(module.lower(rule, operands))
    target = machine.Target("x86_64-unknown-linux-gnu", "x86-64", "", lanes=2, registers=16)
    called = set(re.findall(r"movabsq\s+\$([a-z_]\w*),", machine.assembly(module, target)))
    assert {"floor", "tan"} <= called <= symbols.addresses(module.externals).keys()


def test_a_frame_of_many_pages():
    module = IRModule()
    function = module.function("f")
    frame = function.emit("alloca [20000 x i64]")
    function.do(f"store volatile i64 7, ptr {frame}")
    function.do(f"ret i64 {function.emit(f'load volatile i64, ptr {frame}')}")
    function.enter(function.label())
    assert machine.Code(module, machine.host()).function("f")() == 7
