import math

import numpy as np
import pandas as pd
import pytest

from autograd_core import Value, grad, hessian, jit, take


def paths(compiled):
    return sum(len(x.compiled) for x in compiled._cache.signatures.values())


def test_it_is_indexing():
    table = [Value(1.0), Value(2.0), Value(3.0)]
    assert take(table, 1) is take(table, -2.0) is take(table, Value(1.0)) is table[1]
    assert take(table, [2, Value(0.0)]) == [3, 1]
    assert take(np.eye(2), np.array([[1, 0]])).tolist() == [[[0, 1], [1, 0]]]
    assert take(pd.Series([5.0, 6.0], index=[1, 0]), 0) == 5


def test_every_index_shares_a_path():
    table = np.array([[1.0, 2.0], [3.0, math.inf], [5.0, 6.0], [7.0, 8.0], [9.0, 1.0]])
    compiled = jit(grad(lambda table, i: np.prod(take(table, i))))
    for i in (0, 2, 3, 4, -1, -5):
        expected = np.zeros((5, 2))
        expected[i] = table[i][::-1]
        assert compiled(table, float(i)).tolist() == expected.tolist()
    assert paths(compiled) == 1


def test_integer_arguments_share_a_path():
    compiled = jit(hessian(lambda p, groups: (take(p, groups) ** 2).sum()))
    for groups in ([0, 0, 1], [1, 1, 1], [0, -1, 0]):
        found = compiled(np.ones(2), np.array(groups))
        assert found.tolist() == np.diag(2 * np.bincount(np.mod(groups, 2))).tolist()
    assert paths(compiled) == 1


@pytest.mark.parametrize("index", [3.0, -4.0, 0.5, math.nan, math.inf])
def test_a_bad_index_is_refused_on_every_path(index):
    def f(i):
        return take([10.0, 20.0, 30.0], i)

    compiled = jit(f)
    assert compiled.map(np.array([2.0, -3.0, 1.0])).tolist() == [30, 10, 20]
    for call in (f, grad(f), compiled, lambda i: compiled.map(np.array([0.0, i]))):
        with pytest.raises(IndexError, match=f"whole index from -3 to 2, got {index}"):
            call(index)


def test_rows_that_cannot_be_blended_are_branches():
    ragged = jit(lambda x, i: x * sum(take([[1.0], [2.0, 3.0]], i)))
    functions = jit(lambda x, i: take([np.negative, np.square], i)(x))
    assert [ragged(3.0, 0.0), ragged(3.0, 1.0)] == [3, 15]
    assert [functions(3.0, 0.0), functions(3.0, 1.0)] == [-3, 9]


def test_a_table_must_be_a_sequence():
    with pytest.raises(TypeError, match="got dict"):
        take({0: 1.0}, 0)
    with pytest.raises(IndexError, match="an entry to index"):
        take([], 0)


@pytest.mark.parametrize("mask", [[True, False], np.array([True, False])])
def test_a_mask_is_not_taken_for_positions(mask):
    with pytest.raises(TypeError, match=r"table\[mask\]"):
        take([1.0, 2.0], mask)


@pytest.mark.parametrize("kind", [list, np.array])
def test_editing_a_row_leaves_the_table_alone(wrap, kind):
    def f(x, i):
        table = kind([[x, 2 * x], [3 * x, 4 * x]])
        row = take(table, i)
        row[0] += 10 * x
        return row[0] + take(table, i)[0]

    assert wrap(grad(f))(1.0, 1.0) == 16
