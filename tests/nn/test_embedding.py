import copy
import pickle

import numpy as np
import pytest

import autograd_core as ag
import nn


def test_it_starts_from_a_seeded_standard_normal():
    weight = nn.Embedding(100, 30, seed=0).state_dict()["weight"]
    assert weight.shape == (100, 30)
    assert abs(weight.mean()) < 0.06
    assert abs(weight.std() - 1) < 0.06
    assert np.array_equal(weight, nn.Embedding(100, 30, seed=0).state_dict()["weight"])


@pytest.mark.parametrize(
    "index",
    [2, 2.0, -1, np.int32(2), np.array(2), [2, 0.0], (1,), range(2), np.eye(2), [[0], [1]]],
    ids=repr,
)
def test_it_indexes_as_numpy_does(index):
    table = nn.Embedding(3, 2, seed=0)
    found = np.vectorize(lambda x: x.data)(np.array(table(index), object))
    assert np.array_equal(found, table.state_dict()["weight"][np.array(index, int)])


def test_changing_a_result_leaves_the_table_alone():
    table = nn.Embedding(3, 2, seed=0)
    before = table.parameters()
    table(1)[0] += 1.0
    table([1])[0].append(ag.Value(1.0))
    assert list(map(id, table.parameters())) == list(map(id, before))


def test_assigning_numbers_sets_the_same_weights_or_none():
    table = nn.Embedding(2, 2)
    weights = table.parameters()
    table.weight = np.arange(4).reshape(2, 2)
    table.weight[1] = [5, 6]
    table.weight[0][0] = 7
    with pytest.raises(ValueError, match="2 expected, 1 given"):
        table.weight = [[0, 0], [0]]
    assert [x.data for x in weights] == [7, 1, 5, 6]


def test_files_pickles_and_copies_keep_it(tmp_path):
    table = nn.Embedding(3, 2, seed=1)
    nn.save(table, tmp_path / "table")
    twins = [nn.load(tmp_path / "table"), pickle.loads(pickle.dumps(table)), copy.deepcopy(table)]
    for twin in [*twins, table.with_vector(table.to_vector())]:
        assert repr(twin) == "Embedding(3, 2)"
        assert np.array_equal(twin.predict([[0, 1, 2]])[0], table.state_dict()["weight"])


def test_a_gradient_reaches_each_row_once_for_each_use():
    table = nn.Embedding(3, 1)
    slopes = ag.grad(lambda w: table.with_vector(w).predict([[2, 0, 2]]).sum())
    assert slopes(table.to_vector()).tolist() == [1, 0, 2]


def test_labels_follow_the_attribute():
    class Model(nn.Module):
        def __init__(self):
            self.tokens = nn.Embedding(3, 2)

        def forward(self, x):
            return self.tokens(x)

    assert [x.label for x in Model()(2)] == ["tokens.row2.w0", "tokens.row2.w1"]


@pytest.mark.parametrize(
    ("sizes", "message"),
    [((0, 2), "n must be at least 1"), ((2, 1.5), "size must be a whole"), ((10**6, 6), "limit")],
)
def test_bad_sizes_are_refused(sizes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nn.Embedding(*sizes)
