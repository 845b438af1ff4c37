"""A tanh recurrent net, written from `dot`, that tells four rhythms apart through noise."""

import numpy as np

import nn
from autograd_core import Value, dot, tanh

STEPS, SENSORS, RHYTHMS = 50, 3, 4


class Recurrent(nn.Module):
    def __init__(self, width=32, seed=0):
        random = np.random.default_rng(seed)
        rows = random.normal(0, 0.5 * width**-0.5, (width, SENSORS + width))
        self.weight = [[Value(w) for w in row] for row in rows]
        self.bias = [Value(b) for b in random.normal(0, 0.5, width)]
        self.output = nn.Layer(width, RHYTHMS, "identity", seed=seed)

    def forward(self, readings):
        state = [0.0] * len(self.bias)
        for reading in readings:  # the same weights at every step
            inputs = [*reading, *state]
            state = [tanh(dot(w, inputs, b)) for w, b in zip(self.weight, self.bias, strict=True)]
        return self.output(state)


def recordings(count, random):
    """Noisy waves of shape (count, STEPS, SENSORS), and the number of each one's rhythm."""
    rhythms = random.integers(RHYTHMS, size=count)
    angles = np.outer(0.2 + 0.3 * rhythms, np.arange(STEPS)) + random.uniform(0, 7, (count, 1))
    waves = np.sin(angles[:, :, None] + np.arange(SENSORS))
    return waves + random.normal(0, 0.5, waves.shape), rhythms


if __name__ == "__main__":
    random = np.random.default_rng(0)
    X, y = recordings(2000, random)
    model = Recurrent()
    optimizer = nn.Adam(model.parameters(), lr=0.003)
    # A recurrent net's loss can leap back up, so patience keeps the best epoch's weights.
    stopping = {"epochs": 20, "validation": 0.2, "patience": 10}
    nn.fit(model, X, y, loss=nn.cross_entropy, optimizer=optimizer, seed=0, **stopping)

    X, y = recordings(500, random)
    accuracy = np.mean(model.predict(X).argmax(axis=1) == y)
    print(f"{accuracy:.1%} of new recordings are told right")

    # One reading says nothing of the rhythm, so a net with no memory would get a quarter.
    np.testing.assert_array_less(0.9, accuracy)
