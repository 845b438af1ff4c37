"""Lanes across samples give what the eager engine gives."""

import copy
import math
from dataclasses import replace
from functools import reduce

import numpy as np
import pytest

import autograd_core as ag
import nn
from autograd_core import Value, dot
from autograd_core.native.codegen import machine
from autograd_core.native.training.runner import Descent, Evaluator
from autograd_core.tape.checks import split_checks
from autograd_core.tracing.checking.rehearsal import trace
from tests.models import Custom, assert_engines_agree, data, weights_of
from tests.native.descents import descent_for


def matrix(rows, columns, seed=0):
    numbers = np.random.default_rng(seed).normal(0, 0.5, (rows, columns))
    return [list(map(Value, row)) for row in numbers]


def attention(m, tokens):
    """A table that is a matrix too, a causal softmax, and a look-up among activations."""
    xs = [
        [a + b for a, b in zip(ag.take(m.table, token), place, strict=True)]
        for token, place in zip(tokens, m.places, strict=True)
    ]
    keys, loss = [[dot(row, x) for row in m.key] for x in xs], 0.0
    for i, x in enumerate(xs):
        shares = nn.softmax([dot(x, key) for key in keys[: i + 1]])
        mixed = [dot(shares, column) for column in zip(*xs[: i + 1], strict=True)]
        loss += nn.cross_entropy([dot(row, mixed) for row in m.table], tokens[i - 1])
    return loss


def attention_model():
    return Custom(attention, table=matrix(7, 5), places=matrix(4, 5, 1), key=matrix(5, 5, 2))


def tokens(rows):
    return np.random.default_rng(0).integers(0, 7, (rows, 4))


def recurrence(m, x):
    state = [0.0] * len(m.w)
    for reading in x:
        state = [ag.tanh(dot(row[1:], [reading, *state], row[0])) for row in m.w]
    return state[:2]


def pooling(m, x):
    found = [[ag.relu(dot(row, x[i : i + 3])) for i in range(8)] for row in m.w]
    return dot(m.out[0], [reduce(ag.maximum, row[i : i + 4]) for row in found for i in (0, 4)])


def test_attention_on_each_target(target):
    assert_engines_agree(attention_model(), tokens(21), None, batch_size=19, epochs=1)


def test_eight_lanes():
    """LLVM splits vectors that are longer than the machine's. No step here needs AVX-512."""
    token = machine.chosen_target.set(replace(machine.host(), lanes=8, registers=32))
    try:
        model = Custom(
            lambda m, x: pooling(m, x[1:]) * ag.total(ag.take(m.w, x[0])),
            w=matrix(3, 3),
            out=matrix(1, 6),
        )
        X, y = data(37, 11, 1)
        X[:, 0] = np.arange(37) % 3
        assert_engines_agree(model, X, y, batch_size=35, epochs=1)
    finally:
        machine.chosen_target.reset(token)


def test_a_recurrence_has_one_cell_for_each_weight_and_no_more_code_for_more_steps():
    model = Custom(recurrence, w=matrix(6, 8))
    assert_engines_agree(model, *data(35, 11, 2), batch_size=32, epochs=1)
    short, long = (descent_for(model, steps, 2, 32).plan for steps in (11, 44))
    assert np.bincount(long.leaves[long.leaves >= 0])[:48].tolist() == [1] * 48
    kernels = [{call.kernel for call in plan.forward + plan.backward} for plan in (short, long)]
    assert kernels[0] == kernels[1]


def test_a_relu_joins_the_pooling_after_it():
    model = Custom(pooling, w=matrix(3, 3), out=matrix(1, 6))
    assert_engines_agree(model, *data(13, 10, 1), batch_size=10)
    assert "relu, relu, relu, relu, maximum" in str(descent_for(model, 10, 1).plan)


def test_a_zero_cancels_an_infinite_slope():
    model = Custom(lambda m, x: ag.sqrt(ag.relu(dot(m.w[0], x))), w=matrix(1, 3))
    assert_engines_agree(model, *data(11, 3, 1), batch_size=9)


def test_python_is_not_called_for_spare_lanes():
    seen = []
    cube = ag.primitive(lambda x: seen.append(x) or x**3, lambda x, out: 3 * math.pow(x, 2))
    model = Custom(lambda m, x: dot(m.w[0], [cube(dot(m.w[0], x)), x[0]]), w=matrix(1, 2))
    X, y = data(5, 2, 1)
    assert_engines_agree(model, X, y, batch_size=5, epochs=1)
    evaluator = Evaluator(trace(lambda x: ([cube(x[0])], None), [1.0]).tape, [1], threads=1)
    seen.clear()
    evaluator.evaluate([np.array([[1.0], [2.0], [3.0]])])
    assert seen == [1.0, 2.0, 3.0]


@pytest.mark.parametrize("scaled", [False, True])
def test_any_position_stays_inside_the_table(scaled):
    table = [Value(1.0), Value(2.0), Value(3.0)]

    def look_up(x):
        return [ag.take([w * x[1] for w in table] if scaled else table, x[0])], None

    tape, _ = split_checks(trace(look_up, [0.0, 1.0]).tape)
    X = np.column_stack([[math.nan, -1e300, math.inf, 2.0**40, 1.0], np.ones(5)])
    assert Evaluator(tape, [2], threads=1).evaluate([X])[:, 0].tolist() == [1, 1, 3, 3, 2]


def test_threads_leave_the_bits_alone(monkeypatch):
    run_batches, shards = Descent._run_batches, set()

    def spy(descent, start, stop, pool):
        shards.add((descent.shards, bool(pool)))
        run_batches(descent, start, stop, pool)

    monkeypatch.setattr(Descent, "_run_batches", spy)
    one = Custom(recurrence, w=matrix(48, 50))
    two, (X, y) = copy.deepcopy(one), data(150, 3, 2)
    for threads, model in enumerate((one, two), 1):
        # A batch long enough to be worth two shards with eight lanes too.
        nn.fit(model, X, y, batch_size=64, epochs=3, lr=0.001, seed=0, threads=threads)
    assert shards == {(2, False), (2, True)}
    assert np.array_equal(weights_of(one), weights_of(two))
