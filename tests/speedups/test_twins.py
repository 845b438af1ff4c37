"""Each quick twin against the plain code that it stands in for."""

import gc
import math
import os
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import autograd_core as ag
from autograd_core import Value
from autograd_core.backward import backward, topological_order
from autograd_core.rule import TABLE
from autograd_core.testing import expressions
from autograd_core.value import record

NUMBERS = [0.0, -0.0, 0.3, -0.7, 1.0, 2.0, -3.0, 800.0, -800.0, 1e300, math.inf, math.nan]
METHODS = [name for name, method in vars(Value).items() if hasattr(method, "rule")]


def contents(node):
    """As text, so that nan equals nan and 0.0 differs from -0.0."""
    operands = [x if type(x) is float else id(x) for x in node._operands]
    fields = (node.data, node.grad, node.label, node.op, node.partials)
    return repr([type(node), *fields, operands, list(map(id, node.inputs))])


@pytest.mark.parametrize("name", METHODS)
def test_a_method_records_what_the_plain_one_does(name):
    quick = getattr(Value, name)
    others = [*NUMBERS, *map(Value, NUMBERS), 3, True, np.float64(0.5), np.float32(2)]
    for operands in product(map(Value, NUMBERS), *[others] * (len(quick.rule.partials) - 1)):
        assert contents(quick(*operands)) == contents(quick.__wrapped__(*operands))


@pytest.mark.parametrize("name", [name for name in TABLE if len(TABLE[name].partials) in (1, 2)])
def test_a_function_records_what_record_does(name):
    rule = TABLE[name]
    for operands in product([*NUMBERS, *map(Value, NUMBERS)], repeat=len(rule.partials)):
        if Value in map(type, operands):
            assert contents(rule(*operands)) == contents(record(rule, operands))


@pytest.mark.parametrize("make", [lambda x: x * x, lambda x: 2 - x, ag.tanh, Value.exp])
def test_a_node_is_one_object_for_the_collector(make):
    held = gc.get_referents(make(Value(0.5)))
    assert [x for x in held if isinstance(x, tuple | list | dict)] == []


@given(expressions(3, max_steps=12, branches=True), st.tuples(*[st.sampled_from(NUMBERS)] * 3))
@pytest.mark.filterwarnings("ignore::autograd_core.NonFiniteWarning")
def test_backward_gives_the_plain_ones_bits(program, point):
    def grads(differentiate):
        y = program(list(map(Value, point))) + Value(0.0)
        interior = [node for node in topological_order([y]) if node.inputs]
        for node in interior:
            node.grad = 0.0 if node is y else 7.0  # as an earlier pass leaves them
        differentiate(y)
        return repr([node.grad for node in topological_order([y])])

    assert Value.backward is not backward
    assert grads(Value.backward) == grads(backward)


def test_the_plain_engine_can_be_asked_for():
    script = "from autograd_core import Value; print(Value.backward.__code__.co_filename)"
    plain = os.environ | {"AUTOGRAD_CORE_PLAIN": "1"}
    assert "speedups" not in subprocess.check_output(
        [sys.executable, "-c", script], env=plain, text=True
    )
