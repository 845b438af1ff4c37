import numpy as np
import pytest

import autograd_core as ag
from autograd_core import ops
from autograd_core.tape.lookups import without_lookups
from autograd_core.tape.on_arrays import take_on_arrays
from autograd_core.tape.passes import evaluate
from autograd_core.tracing.checking.rehearsal import trace


@pytest.mark.parametrize("count", [2, 3, 4, 5, 13])
def test_choices_pick_what_the_look_up_does(count):
    def function(x):
        return ag.take([[a, -a] for a in x[1:]], x[0]), None

    entries = [10.0 + i for i in range(count)]
    tape = trace(function, [0.0, *entries]).tape
    assert tape.structure.rules.count(ops.TAKE) == 2
    plain = without_lookups(tape.structure)
    assert ops.TAKE not in plain.rules
    for i, entry in enumerate(entries):
        values = evaluate(list(plain.steps()), [float(i), *entries, *tape.constants].__getitem__)
        assert [values[slot] for slot in plain.outputs[:2]] == [entry, -entry]


def test_arrays_stay_in_bounds():
    at = np.array([1.0, 0.0, np.nan, 1e300, -3.0])
    assert take_on_arrays(at, 7.0, 8.0).tolist() == [8, 7, 7, 8, 7]
    assert take_on_arrays(at, 7.0, np.arange(5.0)).tolist() == [0, 7, 7, 3, 7]


@pytest.mark.parametrize("derivative", [ag.jacobian, ag.hessian])
@pytest.mark.parametrize("size", [3, 40])
def test_compiled_derivatives_follow_the_index(derivative, size):
    def function(x, i):
        mixed = np.sin(x * x.sum())
        rows = [[a, a * a] for a in mixed]
        first, second = ag.take(rows, i)
        return first * second * (mixed if derivative is ag.jacobian else (mixed**2).sum())

    compiled, x = ag.jit(derivative(function)), np.linspace(0.1, 0.4, size)
    for i in (0.0, 2.0):
        assert compiled(x, i) == pytest.approx(derivative(function)(x, i), rel=1e-9, abs=1e-9)


def test_a_table_that_is_edited_between_look_ups_is_read_again():
    def function(x, i):
        table = [[x, x * 2], [x * 3, x * 4]]
        before = ag.take(table, i)[1]
        table[1][1] = x * 50
        return before + ag.take(table, i)[1]

    compiled = ag.jit(function)
    assert [compiled(1.0, 0.0), compiled(1.0, 1.0)] == [4, 54]
