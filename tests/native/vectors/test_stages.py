"""Guards, statuses, bad indices, rounding and threads, on tapes written by hand."""

import math
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from autograd_core import ops
from autograd_core.native.runtime.status import AT_A_POLE, GUARD_FAILED, NOT_FINITE, OK
from autograd_core.native.vectors import costs
from autograd_core.native.vectors.unread import BOUNDS
from autograd_core.rule import Primitive
from tests.native.vectors.graphs import Sheet


def noting(seen):
    """A user's primitive that doubles its operand."""
    return Primitive("noted", lambda x: seen.append(x) or 2.0 * x, (lambda x, out: 2.0,))


def test_what_feeds_a_jump_has_eager_bits(target):
    sheet, rng = Sheet(), np.random.default_rng(0)
    edges = [0.0, -0.0, 1e-300, 699.9, 709.7, -708.5, -745.0, -1e300, -math.inf, math.nan]
    numbers = np.concatenate([rng.normal(size=60_001), rng.uniform(-709, 709, 60_000), edges])
    x = sheet.array(numbers)
    grown = ops.exp(x)
    results = sheet.run(sheet.compile(grown, ops.tanh(x) < grown, ops.tanh(x)))[1].reshape(3, -1)
    np.testing.assert_array_equal(results[0], list(map(math.exp, numbers.tolist())))
    np.testing.assert_array_equal(results[2], list(map(math.tanh, numbers.tolist())))


@pytest.mark.parametrize("rows", [1, 9, 1003])
def test_spare_lanes_add_nothing_and_call_no_python(target, rows):
    sheet, seen = Sheet(), []
    x = sheet.array(-1.0 - np.arange(rows))
    status, results = sheet.run(sheet.compile(noting(seen)(x).sum(), x.peak(), (x / x).sum()))
    assert (status, results.tolist()) == (OK, [-rows * (rows + 1), -1, rows])
    assert seen == sheet.arrays[0].tolist()


def test_an_error_in_a_users_primitive_comes_through():
    sheet = Sheet()
    root = Primitive("root", math.sqrt, (lambda x, out: 0.5 / out,))
    stages = sheet.compile(root(sheet.array(500.0 - np.arange(1000))).sum())
    with pytest.raises(ValueError, match=r"math domain error|nonnegative"):
        sheet.run(stages)


@pytest.mark.parametrize("at", [0, 500, 1002])
def test_a_peak_is_nan_if_any_row_is(at):
    sheet = Sheet()
    stages = sheet.compile(sheet.array(np.where(np.arange(1003) == at, np.nan, 1.0)).peak())
    status, results = sheet.run(stages)
    assert status == NOT_FINITE and np.isnan(results[0])


@pytest.mark.parametrize("scatters", [False, True])
@pytest.mark.parametrize("bad", [7, -8, 2**40, -(2**63), 7.0, -8.0, 1e300, -math.inf, math.nan])
def test_a_bad_index_is_named(bad, scatters):
    sheet, indices = Sheet(), np.zeros(300_001, type(bad))
    index, table = sheet.array(indices), sheet.array(np.arange(7.0))
    stages = sheet.compile((index + 1.0).put(7, index) if scatters else table[index].sum())
    sheet.arrays[0][[150_000, 160_000, -1]] = bad, 99, 99
    with pytest.raises(IndexError, match="size 7") as caught:
        sheet.run(stages)
    np.testing.assert_equal(float(str(caught.value).split()[1]), float(bad))
    sheet.arrays[0][:] = -7
    assert sheet.run(stages)[1][0] == (-6.0 * 300_001 if scatters else 0.0)


def test_nothing_that_can_raise_runs_past_a_failed_guard():
    sheet, seen = Sheet(), []
    index = sheet.array(np.arange(100))
    is_in_range = index.peak() < 10.0
    picked = sheet.array(np.ones(10))[index] + noting(seen)(index)
    stages = sheet.compile(picked, noting(seen)(sheet.number(1.0)), is_in_range, outcomes=[True])
    assert (sheet.run(stages)[0], seen) == (GUARD_FAILED, [])
    sheet.arrays[0][:] = 3
    status, results = sheet.run(stages)
    assert (status, results.tolist()) == (OK, [7.0] * 100 + [2.0])


@pytest.mark.parametrize(
    ("weight", "x", "status", "total"),
    [
        (1.0, 2.0, OK, 10.0),
        (0.0, math.nan, OK, 9.5),
        (0.0, 1e-320, AT_A_POLE, 9.5),  # the diagnosis tells an overflow from a pole
        (0.0, 0.0, AT_A_POLE, 9.5),
        (1.0, 0.0, NOT_FINITE, math.inf),
    ],
)
def test_zero_times_infinity_in_the_chain_rule(weight, x, status, total):
    sheet = Sheet()
    weights, xs = sheet.array([weight] + [1.0] * 19), sheet.array([x] + [2.0] * 19)
    found, results = sheet.run(sheet.compile(ops.chain(weights, 1.0 / xs).sum()))
    assert (found, results[0]) == (status, total)


def test_a_comparison_does_not_hide_zero_times_infinity():
    sheet = Sheet()
    product = ops.chain(sheet.array(np.zeros(9)), sheet.array(np.full(9, np.inf)))
    assert sheet.run(sheet.compile(product.sum() < 1.0))[1].tolist() == [1.0]


def test_one_infinite_row_of_a_result_is_reported():
    sheet = Sheet()
    x = sheet.array(np.arange(50.0))
    assert sheet.run(sheet.compile((1.0 / (x - 49.0)).put(60, slice(5, 55))))[0] == NOT_FINITE


def test_an_array_of_another_size_is_refused():
    sheet = Sheet()
    stages = sheet.compile(sheet.array(np.ones(50)).sum())
    with pytest.raises(ValueError, match="400 bytes, got 392"):
        stages.run(np.empty(0), [np.ones(49)])


def test_a_sum_of_a_million_rows_stays_accurate():
    sheet = Sheet()
    total = sheet.run(sheet.compile(sheet.array(np.full(10**6, 0.1)).sum()))[1][0]
    assert total == pytest.approx(1e5, rel=1e-13)


def test_calls_from_several_threads_at_once():
    sheet = Sheet()
    y = ops.sin(sheet.number(0.0) * sheet.array(np.linspace(0, 1, 100_000)))
    stages = sheet.compile((y[1:] * y[:-1]).sum())

    def call(x):
        return stages.run(np.array([x]), sheet.arrays)[1][0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(call, np.arange(40.0))) == list(map(call, np.arange(40.0)))


@pytest.mark.skipif(os.name != "posix", reason="this sends a signal")
def test_ctrl_c_ends_a_long_pass():
    sheet = Sheet()
    x = sheet.array(np.ones(10**6))
    for _ in range(300):
        x = ops.sin(x)
    stages = sheet.compile(x.sum())
    assert max(piece.work for piece in stages.variant.program.pieces) <= costs.PIECE_WORK
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT)).start()
        sheet.run(stages)


@pytest.mark.parametrize("rule", BOUNDS)
def test_an_unread_value_gives_the_status_that_it_would_if_read(rule):
    sheet = Sheet()
    x = sheet.array(np.full(9, 2.0))
    value = (rule(*[x] * len(rule.partials)) * x).sum() / 9.0
    stages = sheet.compile(value, x.peak() < 1.0, n_unread=1)
    hasty = stages.variant
    assert sheet.run(stages)[0] == OK and stages.variant is hasty and hasty.has_short_cuts
    for last in (5e-324, 0.0, -0.5, -1.0, -3.0, 1e29, 1e200, 1e308, -math.inf, math.nan):
        sheet.arrays[0][-1] = last
        wanted = OK if np.isfinite(sheet.expected(value)[0]) else NOT_FINITE
        assert hasty.run(np.empty(0), sheet.arrays)[0] in (wanted, NOT_FINITE)
        assert sheet.run(stages)[0] == wanted


def test_what_an_unread_value_shares_with_a_result_is_worked_out():
    sheet = Sheet()
    x = sheet.array(np.arange(2.0, 11.0))
    shared = ops.log(x)
    value = (shared + ops.log(ops.log1p(x) - 1.0)).sum() / ops.softplus(x).sum()
    stages = sheet.compile(value, shared * x, n_unread=1)
    np.testing.assert_allclose(sheet.run(stages)[1][1:], sheet.expected(shared * x), 1e-15)
    sheet.arrays[0][0] = 1.0  # log(log1p(1) - 1) is nan
    assert sheet.run(stages)[0] == NOT_FINITE
