"""Deciding which tasks run together."""

from autograd_core.native.training.structure.batching import find_batches


def test_a_kind_waits_for_its_deepest_task():
    assert list(find_batches([0, 1, 2, 0], [[], [2], [3], []])) == [[1], [2], [0, 3]]


def test_a_recurrence_runs_before_what_reads_it():
    kinds, readers = [0, 1, 0, 1, 0, 1], [[1, 2], [], [3, 4], [], [5], []]
    assert list(find_batches(kinds, readers)) == [[0], [2], [4], [1, 3, 5]]
