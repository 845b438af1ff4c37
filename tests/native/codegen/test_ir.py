"""The writer of IR."""

from autograd_core.native.codegen.ir import IRModule, Mode
from autograd_core.native.codegen.machine import Code, host


def test_conditionals_nest_and_give_results():
    module = IRModule()
    f = module.function("f", "i64")
    (n,) = f.parameters
    result = f.conditional(n > 1, lambda: f.conditional(n > 5, lambda: n * 10, n * 2), n + 100)
    f.leave(result + n * 2)  # computed again: the branch may not have run
    assert list(map(Code(module, host()).function("f"), (1, 3, 7))) == [103, 12, 84]


def test_a_mode_ends_with_its_block():
    f = IRModule().function("f")
    with f.using(Mode(exact=True)):
        assert f.mode.exact
    assert f.mode == Mode()
