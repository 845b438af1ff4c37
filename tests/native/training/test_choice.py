"""Which layout a graph gets."""

import pytest

import nn
from autograd_core.native.training.across.samples import AcrossLayout
from tests.models import Custom
from tests.native.descents import descent_for
from tests.native.training.across.test_plan import matrix, pooling


@pytest.mark.parametrize(
    ("model", "n_in", "batch_size", "is_across"),
    [
        (nn.MLP(11, [1]), 11, 1000, True),
        (nn.MLP(11, [1]), 11, 1, False),
        (nn.MLP(64, [64, 1]), 64, 32, False),
        (Custom(pooling, w=matrix(3, 3), out=matrix(1, 6)), 10, 32, True),
    ],
)
def test_narrow_or_irregular_graphs_in_batches_go_across(model, n_in, batch_size, is_across):
    layout = descent_for(model, n_in, 1, batch_size).plan.layout
    assert isinstance(layout, AcrossLayout) == is_across
