"""Giving equal constants one slot."""

import math

import numpy as np

from autograd_core.tape.constants import merge_constants
from autograd_core.tracing.checking.rehearsal import trace


def merged(*constants):
    return merge_constants(trace(lambda x: ([x[0] * c for c in constants], None), [1.0]).tape)


def test_each_step_reads_the_number_that_it_read_before():
    given = [3.0, 0.0, math.nan, -0.0, 3.0, math.nan, 0.0]
    tape = merged(*given)
    read = tape.constants[tape.structure.operands[1::2] - 1]
    assert read.tobytes() == np.array(given).tobytes()
    assert (len(tape.constants), tape.structure.zero) == (4, 2)


def test_other_numbers_give_the_same_structure_unless_one_is_zero():
    assert merged(1.0, 2.0, 1.0).structure == merged(7.0, 5.0, 7.0).structure
    assert merged(1.0, 2.0).structure != merged(1.0, 0.0).structure
