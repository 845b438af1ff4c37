"""Code for other machines."""

from dataclasses import replace

import autograd_core as ag
import nn
from autograd_core import jit
from autograd_core.native.codegen import machine
from autograd_core.native.scalar.emit import emit_straight_line
from autograd_core.native.training.driver import emit_program
from tests.native.descents import descent_for


def test_emitting_for_aarch64():
    arm = machine.Target("aarch64-unknown-linux-gnu", "generic", "+neon", lanes=2, registers=32)
    program = descent_for(nn.MLP(40, [16, 2], "tanh"), 40, 2).program
    program = replace(program, layout=replace(program.layout, target=arm))
    assert "fmla" in machine.assembly(emit_program(program), arm)
    f = jit(ag.grad(ag.softplus))
    f(1.0)
    (path,) = next(iter(f._cache.signatures.values())).compiled
    assert "fmla" in machine.assembly(emit_straight_line(path.bytecode, [], 2, False, arm), arm)
