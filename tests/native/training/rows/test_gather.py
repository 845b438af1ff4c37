"""Terms are covered exactly once, and by vectors wherever their cells allow."""

import numpy as np
import pytest

from autograd_core.native.training.rows.gather import bundles


def spelled_out(found):
    terms = []
    for lanes, firsts in found:
        steps = np.array(lanes) > 1
        terms += [tuple(first + i * steps) for first in firsts.T for i in range(max(lanes))]
    return sorted(terms)


@pytest.mark.parametrize("lanes", [2, 4, 8])
@pytest.mark.parametrize("rows", [2, 3])
def test_bundles_hold_each_term_once(lanes, rows):
    random = np.random.default_rng(0)
    runs = [
        random.integers(12, size=(rows, 1)) + np.outer(random.integers(2, size=rows), range(length))
        for length in random.integers(1, 20, size=80)
    ]
    terms = random.permutation(np.hstack(runs), axis=1)
    found = list(bundles(terms, lanes))
    assert spelled_out(found) == sorted(map(tuple, terms.T))
    assert any(max(widths) > 1 for widths, _ in found)


def test_a_matrix_of_activations_times_a_vector_is_all_vectors():
    i, j = np.indices((5, 8)).reshape(2, -1)
    cells = 100 + 8 * i + j
    assert [lanes for lanes, _ in bundles(np.stack([i, cells, 50 + j]), 4)] == [(1, 4, 4)]
    assert [lanes for lanes, _ in bundles(np.stack([j, cells, 50 + i]), 4)] == [(4, 4, 1)]
