"""A stored vector may live in a result's cells, and a long result is never copied."""

import tracemalloc

import numpy as np
import pytest

from autograd_core import grad, jit, value_and_grad


def log_sum_exp(x):
    peak = np.max(x)
    return peak + np.log(np.sum(np.exp(x - peak)))


def read_again(x):
    e = np.exp(x)
    total = e.sum()
    return e / total, np.sum(np.sin(np.cos(np.sin(x * total))) * e), e * total


def read_backwards(x):
    e = np.exp(x)
    return (e + e[::-1]) / e.sum()


def read_by_index(x):
    e = np.exp(x)
    return (e + e[np.arange(len(x)) // 2]) / e.sum()


@pytest.mark.parametrize("f", [read_again, read_backwards, read_by_index])
def test_a_result_overwrites_nothing_that_is_still_needed(f):
    x = np.random.default_rng(0).normal(size=30_003) - 10
    np.testing.assert_allclose(np.hstack(jit(f)(x)), np.hstack(f(x)), rtol=1e-12)


def test_a_softmax_takes_one_number_a_row():
    def peak_bytes(rows):
        x = np.random.default_rng(0).normal(size=rows)
        (compiled := jit(value_and_grad(log_sum_exp)))(x)  # this call runs it on floats too
        tracemalloc.start()
        try:
            value, slope = compiled(x)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert value == pytest.approx(log_sum_exp(x), rel=1e-14)
        np.testing.assert_allclose(slope, np.exp(x - value), rtol=1e-9)
        return peak

    assert peak_bytes(1_000_000) < 1.5 * 8 * 1_000_000


def test_the_largest_entries_share_the_slope():
    x = np.zeros(2001)
    x[[3, 2000]] = 5.0
    np.testing.assert_array_equal(jit(grad(lambda x: x.max() ** 2))(x), x)
