"""A transformer that invents words, written from `dot`. Its sizes are those of Karpathy's microgpt.

python examples/transformer.py [a file of names, one a line]
"""

import re
import sys
from pathlib import Path
from pydoc_data.topics import topics
from string import ascii_lowercase

import numpy as np

import nn
from autograd_core import Value, dot, relu, total

ALPHABET = "." + ascii_lowercase  # the full stop marks both ends of a word
POSITIONS = 16
PADDING = -1


def matrix(n_out, n_in, random):
    return [[Value(w) for w in row] for row in random.normal(0, 0.08, (n_out, n_in))]


def linear(rows, x):
    return [dot(row, x) for row in rows]


def add(xs, ys):
    return [x + y for x, y in zip(xs, ys, strict=True)]


def rms_norm(x):
    scale = (dot(x, x) / len(x) + 1e-5) ** -0.5
    return [entry * scale for entry in x]


def attend(query, keys, values):
    """An average of the values, in which those whose keys resemble the query count most."""
    shares = nn.softmax([dot(query, key) * len(query) ** -0.5 for key in keys])
    return [dot(shares, column) for column in zip(*values, strict=True)]


class Block(nn.Module):
    """Each position gathers from itself and the earlier ones, then works on what it has."""

    def __init__(self, width, heads, random):
        self.heads = [slice(i, i + width // heads) for i in range(0, width, width // heads)]
        self.query, self.key, self.value, self.mix = [matrix(width, width, random) for _ in "qkvm"]
        self.up, self.down = matrix(4 * width, width, random), matrix(width, 4 * width, random)

    def forward(self, xs):
        keys, values, outputs = [], [], []
        for x in xs:
            normed, gathered = rms_norm(x), []
            query = linear(self.query, normed)
            keys.append(linear(self.key, normed))
            values.append(linear(self.value, normed))
            for head in self.heads:
                gathered += attend(query[head], [k[head] for k in keys], [v[head] for v in values])
            x = add(x, linear(self.mix, gathered))
            hidden = [relu(u) for u in linear(self.up, rms_norm(x))]
            outputs.append(add(x, linear(self.down, hidden)))
        return outputs


class Transformer(nn.Module):
    def __init__(self, width=16, heads=4, blocks=1, seed=0):
        random = np.random.default_rng(seed)
        self.token = nn.Embedding(len(ALPHABET), width)
        self.token.load_vector(random.normal(0, 0.08, len(ALPHABET) * width))
        self.position = matrix(POSITIONS, width, random)
        self.blocks = [Block(width, heads, random) for _ in range(blocks)]
        self.output = matrix(len(ALPHABET), width, random)

    def logits(self, tokens):
        """For each position, a score for each token that might come next."""
        xs = [rms_norm(add(self.token(t), self.position[i])) for i, t in enumerate(tokens)]
        for block in self.blocks:
            xs = block(xs)
        return [linear(self.output, x) for x in xs]

    def forward(self, tokens):
        """The loss: the surprise, in nats, at a word's letters and at its end."""
        guesses = zip(self.logits(tokens[:-1]), tokens[1:], strict=True)
        return total(nn.cross_entropy(z, following, ignore=PADDING) for z, following in guesses)

    def sample(self, random):
        tokens = [0]
        while len(tokens) < POSITIONS and 0 not in tokens[1:]:
            chances = [p.data for p in nn.softmax(self.logits(tokens)[-1])]
            tokens.append(random.choice(len(ALPHABET), p=chances))
        return "".join(ALPHABET[t] for t in tokens).strip(".")


def encode(text):
    """A padded row of tokens for each word that is short enough and spelt from a to z."""
    words = [word for word in re.findall(r"\w+", text.lower()) if re.fullmatch("[a-z]{1,15}", word)]
    rows = [[ALPHABET.index(letter) for letter in f".{word}."] for word in words]
    return np.array([row + [PADDING] * (POSITIONS + 1 - len(row)) for row in rows])


if __name__ == "__main__":
    if len(sys.argv) > 1:
        rows = encode(Path(sys.argv[1]).read_text("utf-8"))
    else:  # each word of Python's own help, once
        rows = np.unique(encode(" ".join(topics.values())), axis=0)
    random = np.random.default_rng(0)
    held_out, training = np.split(random.permutation(rows), [len(rows) // 10])

    model = Transformer()
    optimizer = nn.Adam(model.parameters(), lr=0.003)
    nn.fit(model, training, optimizer=optimizer, batch_size=32, epochs=10, seed=0)
    letters = held_out[:, 1:][held_out[:, 1:] != PADDING]
    nats = model.predict(held_out).sum() / len(letters)
    print(f"{nats:.3f} nats a character on {len(held_out):,} held-out words")
    print(*[model.sample(random) for _ in range(8)])

    # No model that ignores the earlier letters can do better than the letters' own entropy.
    frequencies = np.unique(letters, return_counts=True)[1] / len(letters)
    np.testing.assert_array_less(nats, -frequencies @ np.log(frequencies) - 0.3)
