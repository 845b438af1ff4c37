"""A convolutional net, written from `dot`, that reads the slant of a stroke in a noisy picture."""

from functools import reduce

import numpy as np

import nn
from autograd_core import Value, dot, maximum, relu

SIDE, SLANTS = 28, 10


def windows(image, size, stride):
    """The pixels of each square of `size` × `size`, in a grid like the image's."""
    corners = range(0, len(image) - size + 1, stride)
    return [
        [[pixel for row in image[i : i + size] for pixel in row[j : j + size]] for j in corners]
        for i in corners
    ]


class Convolutional(nn.Module):
    """Filters of 3 × 3, ReLU, 2 × 2 max pooling and a dense layer."""

    def __init__(self, filters=8, seed=0):
        random = np.random.default_rng(seed)
        self.filters = [[Value(w) for w in row] for row in random.normal(0, 1 / 3, (filters, 9))]
        self.bias = [Value(0.0) for _ in range(filters)]
        self.output = nn.Layer(filters * ((SIDE - 2) // 2) ** 2, SLANTS, "identity", seed=seed)

    def forward(self, image):
        patches, features = windows(image, 3, stride=1), []
        for w, b in zip(self.filters, self.bias, strict=True):  # the same weights at every patch
            found = [[relu(dot(w, patch, b)) for patch in row] for row in patches]
            features += [reduce(maximum, four) for row in windows(found, 2, 2) for four in row]
        return self.output(features)


def pictures(count, random):
    """Noisy strokes of shape (count, SIDE, SIDE), and the number of each one's slant."""
    slants = random.integers(SLANTS, size=count)
    angles = (np.pi * slants / SLANTS)[:, None, None]
    down, right = np.indices((SIDE, SIDE))[:, None] - random.uniform(11, 17, (2, count, 1, 1))
    strokes = np.exp(-((down * np.cos(angles) + right * np.sin(angles)) ** 2))
    return strokes + random.normal(0, 0.2, strokes.shape), slants


if __name__ == "__main__":
    random = np.random.default_rng(0)
    X, y = pictures(2000, random)
    model = Convolutional()
    optimizer = nn.Adam(model.parameters(), lr=0.003)
    nn.fit(model, X, y, loss=nn.cross_entropy, optimizer=optimizer, batch_size=32, epochs=3, seed=0)

    X, y = pictures(500, random)
    accuracy = np.mean(model.predict(X).argmax(axis=1) == y)
    print(f"{accuracy:.1%} of new pictures are read right")

    # Guessing would get a tenth.
    np.testing.assert_array_less(0.9, accuracy)
