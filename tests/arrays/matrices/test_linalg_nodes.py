import numpy as np
import pytest

from autograd_core import Value, array, dot, grad, jit
from autograd_core.speedups.products import dots
from autograd_core.tracing.checking.rehearsal import trace


def likelihood(s):
    e = np.arange(3.0)
    sign, size = np.linalg.slogdet(s)
    return (
        sign * size + e @ np.linalg.solve(s, e) + np.linalg.inv(s)[0, 1] + np.linalg.inv(s.T)[0, 2]
    )


def test_shared_factors_give_the_eager_gradient_in_every_order_of_pivots():
    compiled = jit(grad(likelihood))
    for s in np.random.default_rng(0).normal(size=(20, 3, 3)):
        np.testing.assert_allclose(compiled(s), grad(likelihood)(s), rtol=1e-9)


def test_a_trace_pivots_once_for_each_matrix():
    def comparisons(f):
        traced = trace(lambda xs: ([f(array(xs).reshape(3, 3))], None), np.eye(3).ravel().tolist())
        return sum(rule.name == "lt" for rule in traced.tape.structure.rules)

    assert comparisons(lambda s: np.linalg.inv(s).sum() + np.linalg.slogdet(s)[1]) == 3
    assert comparisons(lambda s: np.linalg.inv(s).sum() + np.linalg.slogdet(s.T)[1]) == 6


@pytest.mark.parametrize("last", [Value(0.7), -0.0, 3])
def test_quick_products_make_the_nodes_that_dot_does(last):
    lines = [[Value(0.1), Value(-0.3)], [2.0, Value(0.9)], [0.5, -1.5], [-0.0, last]]

    def described(x):
        if type(x) is float:
            return x.hex()
        return x.data.hex(), repr(x._operands), list(map(id, x.inputs)), x.partials

    expected = [described(dot(row, column)) for row in lines for column in lines]
    assert list(map(described, dots(lines, lines))) == expected
