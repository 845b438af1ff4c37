import pytest

import nn


@pytest.mark.parametrize("model", [nn.Neuron(1), nn.Layer(1, 1), nn.MLP(1, [2, 1], "tanh")])
def test_a_plain_network_with_no_y(model):
    with pytest.warns(UserWarning, match="fit was given no y"):
        nn.fit(model, [[0.5], [1.0]], epochs=1)


@pytest.mark.parametrize("padding", [-1, -100])
def test_padding_with_no_ignore(padding):
    with pytest.raises(ValueError, match="ignore="):
        nn.cross_entropy([0.0, 1.0], padding)
    with pytest.raises(ValueError, match=r"row 1.*ignore="):
        nn.fit(nn.MLP(1, [2]), [[0], [1]], [0, padding], loss=nn.cross_entropy)
