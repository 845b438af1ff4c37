import math

import pytest

import autograd_core as ag
from autograd_core import Value, grad, gradients, jit


def test_gradients_of_a_built_graph():
    x, unused = Value(3.0), Value(1.0)
    h = x * x
    assert gradients(h * x, (node for node in (x, h, unused))).tolist() == [27, 3, 0]
    assert grad(lambda x: gradients(x**3, x))(2.0) == 12
    with pytest.raises(TypeError, match="Values of y's graph"):
        gradients(h, [3.0])


def test_a_graph_of_slopes_warns_only_when_it_is_not_finite():
    x = Value(0.0)
    assert gradients(x.sin(), x, create_graph=True).data == 1
    with pytest.warns(ag.NonFiniteWarning, match="sqrt"):
        assert gradients(x.sqrt(), x, create_graph=True).data == math.inf


def test_a_trace_does_not_freeze_the_slope_of_an_older_graph():
    w = Value(3.0)
    built = [w * w]
    compiled = jit(lambda x: x * gradients(built[0], w))
    with pytest.warns(ag.EagerWarning, match="built before the call"):
        assert compiled(2.0) == 12
