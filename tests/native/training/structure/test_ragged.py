"""Rows of different lengths in one array."""

import numpy as np

from autograd_core.native.training.structure.ragged import Ragged

ROWS = Ragged.by_owner(np.array([3, 0, 2, 0, 3]), np.array([7, 7, 5, 8, 8]), 5)


def test_rows_keep_their_items_in_order():
    assert ROWS.lists() == [[7, 8], [], [5], [7, 8], []]
    assert ROWS.owners.tolist() == [0, 0, 2, 3, 3]


def test_rows_are_taken_and_stacked():
    both = Ragged.stack([ROWS.take(np.array([2, 1, 0])), Ragged.of_table(np.array([[1], [2]]))])
    assert both.lists() == [[5], [], [7, 8], [1], [2]]


def test_equal_rows_share_a_number():
    assert ROWS.numbered().tolist() == [0, 1, 2, 0, 1]
