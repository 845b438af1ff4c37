"""Finding the stretches of bytecode that repeat."""

import numpy as np
import pytest

from autograd_core.native.scalar.phrases import cut_into_pieces, find_repeats


def loop(turns, length=20, start=0):
    """Each instruction reads the one before and cell 0."""
    opcodes = np.random.default_rng(length).integers(0, 3, length)
    slots = start + 2 + np.arange(turns * length)
    return np.column_stack([np.tile(opcodes, turns), slots, slots - 1, 0 * slots])


@pytest.mark.parametrize(
    ("turns", "length", "lengths"), [(50, 20, [20]), (3, 20, []), (20, 3001, [3001])]
)
def test_a_turn_becomes_one_phrase_if_it_repeats_enough(turns, length, lengths):
    assert [rows.shape[1] for rows in find_repeats(loop(turns, length))] == lengths


def test_each_of_two_loops_gets_its_phrase():
    found = find_repeats(np.concatenate([loop(300, 23), loop(200, 31, start=10_000)]))
    assert sorted(rows.shape[1] for rows in found) == [23, 31]
    rows = np.concatenate(found, axis=None)
    assert len(set(rows)) == len(rows) > 300 * 23 + 200 * 31 - 100


@pytest.mark.parametrize(("column", "entry"), [(0, 7), (3, 1), (2, 0)])
def test_a_turn_that_is_unlike_the_rest_is_left_out(column, entry):
    table = loop(50)
    table[333, column] = entry
    (rows,) = find_repeats(table)
    assert 333 not in rows
    assert len(rows) >= 48


def test_pieces_cover_what_is_left_in_order():
    is_left = np.arange(1000) % 450 > 9
    pieces = cut_into_pieces(is_left)
    assert np.array_equal(np.concatenate(pieces, axis=None), np.flatnonzero(is_left))
    assert all((np.diff(piece) == 1).all() for piece in pieces)
