"""A variational autoencoder that learns pictures of a spot, and then dreams up new ones."""

import numpy as np

import nn
from autograd_core import exp

SIDE, CODE = 6, 2


class Autoencoder(nn.Module):
    def __init__(self):
        self.encoder = nn.MLP(SIDE**2, [32, 2 * CODE], "tanh", seed=0)
        self.decoder = nn.MLP(CODE, [32, SIDE**2], "tanh", seed=1)

    def forward(self, x):
        """One picture's loss: how badly it is rebuilt, and how far its code is from N(0, 1)."""
        out = self.encoder(x)
        normals = list(zip(out[:CODE], out[CODE:], strict=True))  # a mean and a log spread each
        code = [mean + exp(log) * nn.normal() for mean, log in normals]
        divergence = sum((mean**2 + exp(2 * log) - 1) / 2 - log for mean, log in normals)
        return len(x) * nn.binary_cross_entropy_with_logits(self.decoder(code), x) + divergence


def spots(centres):
    pixels = np.indices((SIDE, SIDE)).reshape(2, -1).T
    return np.exp(-((((pixels - centres[:, None]) ** 2).sum(axis=2) / 4) ** 2))


if __name__ == "__main__":
    random = np.random.default_rng(0)
    X = spots(random.uniform(0, SIDE - 1, (2000, 2)))
    model = Autoencoder()
    nn.fit(model, X, optimizer=nn.Adam(model.parameters(), lr=0.005), epochs=60, seed=0)

    dreams = 1 / (1 + np.exp(-model.decoder.predict(random.normal(size=(200, CODE)))))
    distances = ((dreams[:, None] - X) ** 2).sum(axis=2)
    blur = ((X.mean(axis=0) - X) ** 2).sum(axis=1).min()
    error = distances.min(axis=1).mean()
    print(f"a dream is {error:.2f} from the nearest real picture, and their mean is {blur:.2f}")

    np.testing.assert_array_less(error, blur / 4)
    np.testing.assert_array_less(100, len(set(distances.argmin(axis=1))))  # and the dreams vary
