import numpy as np
import pytest

import autograd_core as ag
from autograd_core import grad, jit


@pytest.mark.parametrize(
    "kink",
    [
        lambda a, b: ag.relu(a - b),
        lambda a, b: abs(a - b),
        ag.maximum,
        ag.minimum,
    ],
)
def test_map_takes_the_side_of_a_kink_that_eager_code_does(kink):
    slope = grad(lambda p: kink(ag.log(ag.exp(p[0])), p[1]))
    rows = np.random.default_rng(0).uniform(-2, 2, (500, 1)).repeat(2, axis=1)
    np.testing.assert_allclose(jit(slope).map(rows), [slope(row) for row in rows], atol=1e-12)
