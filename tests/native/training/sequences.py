"""Random models of sequences, which share weights, look up rows and multiply activations.

A `Recipe` is plain data, so one that fails can be pasted into a test and cut down by hand.
"""

import math
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, chain
from random import Random

import numpy as np

import autograd_core as ag
import nn
from autograd_core import Value, dot, take, total

# The ways in which people write a weighted sum.
SUMS = {
    "dot": dot,
    "swapped": lambda ws, xs, bias=0.0: dot(xs, ws, bias),
    "sum": lambda ws, xs, bias=0: sum(w * x for w, x in zip(ws, xs, strict=True)) + bias,
    "sum from the bias": lambda ws, xs, bias=0: sum(map(lambda w, x: x * w, ws, xs), bias),
    "total": lambda ws, xs, bias=0.0: total([bias, *[w * x for w, x in zip(ws, xs, strict=True)]]),
}
ACTIVATIONS = {
    "identity": lambda u: u,
    "tanh": ag.tanh,
    "relu": ag.relu,
    "sigmoid": ag.sigmoid,
    "swish": lambda u: u * ag.sigmoid(u),
}


def plus(xs, ys):
    return [x + y for x, y in zip(xs, ys, strict=True)]


def transposed(rows):
    return [list(column) for column in zip(*rows, strict=True)]


class Stages:
    """Each public method takes `H[position][feature]`, and gives the next signal in that shape."""

    def __init__(self, model, which, tokens):
        self.W, self.U = model.matrices[which], model.matrices[1 - which]
        self.gain, self.bias = model.vectors[which], model.vectors[1 - which]
        self.table, self.tokens = model.embedding.weight, tokens
        self.dot, self.width = SUMS[model.recipe.sums], len(self.W)
        self.seed = model.recipe.seed

    def _apply(self, W, h, biases=None):
        if biases is None:
            return [self.dot(row, h) for row in W]
        return [self.dot(row, h, b) for row, b in zip(W, biases, strict=True)]

    def layer(self, H):
        return [self._apply(self.W, h, self.bias) for h in H]

    def transposed(self, H):
        return [self._apply(transposed(self.W), h) for h in H]

    def sliced(self, H):
        """Each position uses less of the matrix."""
        ends = [max(1, self.width - t) for t in range(len(H))]
        return [self._apply([w[:n] for w in self.W], h[:n]) for h, n in zip(H, ends, strict=True)]

    def some_rows(self, H):
        return [self._apply(self.W[t:], h, self.bias[t:]) + h[:t] for t, h in enumerate(H)]

    def other_biases(self, H):
        """One matrix, with a bias that is a weight, a constant, missing or computed."""
        kinds = [self.bias, self.gain, [0.25] * self.width, None, H[0], self.bias[:1] * self.width]
        return [self._apply(self.W, h, kinds[t % len(kinds)]) for t, h in enumerate(H)]

    def circulant(self, H):
        """One matrix holds each weight many times."""
        rows = [self.gain[i:] + self.gain[:i] for i in range(self.width)]
        return [self._apply(rows, h) for h in H]

    def pruned(self, H):
        rows = [[w if j <= i else 0.0 for j, w in enumerate(row)] for i, row in enumerate(self.W)]
        return [self._apply(rows, h) for h in H]

    def twice(self, H):
        """The same sums are made again, and an input is read twice in each."""
        H = [[h[i // 2] for i in range(self.width)] for h in H]
        return [plus(self._apply(self.W, h), self._apply(self.W, H[0])) for h in H]

    def weights_as_inputs(self, H):
        return [plus(h, self._apply(self.W, self.W[t % self.width])) for t, h in enumerate(H)]

    def recurrence(self, H, first=None):
        states = [first or [0.0] * self.width]
        for h in H:
            both = plus(self._apply(self.W, states[-1], self.bias), self._apply(self.U, h))
            states.append(list(map(ag.tanh, both)))
        return states[1:]

    def backward_recurrence(self, H):
        return self.recurrence(H[::-1], first=self.gain)[::-1]

    def gated_recurrence(self, H):
        states, joined = [[0.0] * self.width], [w + u for w, u in zip(self.W, self.U, strict=True)]
        for h in H:
            gates = map(ag.sigmoid, self._apply(joined, states[-1] + h, self.bias))
            cells = zip(gates, states[-1], h, strict=True)
            states.append([z * old + (1 - z) * new for z, old, new in cells])
        return states[1:]

    def _patches(self, H, size, stride, padding):
        """A patch of the image `H` for each pixel. Those within a stride get the same one."""

        def patch(top, left):
            cells = [(top + i - 1, left + j - 1) for i in range(size) for j in range(size)]
            inside = [0 <= i < len(H) and 0 <= j < self.width for i, j in cells]
            return [H[i][j] if ok else padding for (i, j), ok in zip(cells, inside, strict=True)]

        return [
            [patch(t - t % stride, j - j % stride) for j in range(self.width)]
            for t in range(len(H))
        ]

    def convolution(self, H, stride=1):
        weights = [w for row in self.W for w in row] * 9 * stride
        return [
            [self.dot(weights[j % stride * 9 :][:9], x, self.bias[0]) for j, x in enumerate(row)]
            for row in self._patches(H, 3, stride, 0.0)
        ]

    def strided_filters(self, H):
        return self.convolution(H, stride=2)

    def max_pooling(self, H):
        return [[reduce(ag.maximum, x) for x in row] for row in self._patches(H, 2, 2, -1.0)]

    def attention(self, H, heads=2):
        keys, values = [self._apply(self.W, h) for h in H], [self._apply(self.U, h) for h in H]
        size, result = math.ceil(self.width / heads), [[] for _ in H]
        for t, query in enumerate(H):
            for start in range(0, self.width, size):
                head = slice(start, start + size)
                shares = nn.softmax([self.dot(query[head], k[head]) / 2 for k in keys[: t + 1]])
                result[t] += [self.dot(shares, v) for v in transposed(values[: t + 1])[head]]
        return result

    def gram(self, H):
        """Every factor is read by many products, and by some twice."""
        return [self._apply(transposed(H), [ag.tanh(self.dot(h, g)) for g in H]) for h in H]

    def rms_norm(self, H):
        scales = [(self.dot(h, h) / self.width + 0.1) ** -0.5 for h in H]
        return [[x * scale for x in h] for h, scale in zip(H, scales, strict=True)]

    def layer_norm(self, H):
        H = self.rms_norm([[x - mean for mean in [total(h) / len(h)] for x in h] for h in H])
        return [plus([g * x for g, x in zip(self.gain, h, strict=True)], self.bias) for h in H]

    def running_total(self, H):
        return [[total(x) / len(x) for x in transposed(H[: t + 1])] for t in range(len(H))]

    def mixing(self, H):
        """Weights multiply across positions."""
        rows = [(self.W[t % self.width] * len(H))[: len(H)] for t in range(len(H))]
        return transposed([self._apply(rows, column) for column in transposed(H)])

    def _added_to(self, H, rows):
        return [plus(h, row) for h, row in zip(H, rows, strict=True)]

    def same_table(self, H):
        return self._added_to(H, [take(self.table, token) for token in self.tokens[::-1]])

    def row_of_a_matrix(self, H):
        return self._added_to(H, [take(self.W, token % self.width) for token in self.tokens])

    def column_of_a_matrix(self, H):
        rows = [take(transposed(self.W), token % self.width) for token in self.tokens]
        return [self._apply(self.W, h, row) for h, row in zip(H, rows, strict=True)]

    def constant_table(self, H):
        table = np.sin(np.arange(len(self.table) * self.width)).reshape(-1, self.width).tolist()
        return self._added_to(H, [take(table, token) for token in self.tokens])

    def mixed_table(self, H):
        table = [self.gain, [0.0] * self.width, H[-1], self.gain, [H[0][0]] * self.width]
        return self._added_to(H, [take(table, token % 5) for token in self.tokens])

    def row_of_the_signal(self, H):
        return self._added_to(H, [take(H, token % len(H)) for token in self.tokens])

    def computed_index(self, H):
        """The row depends on weights, and changes as they do."""
        rows = [take(self.table, (3.3 * h[0] + 0.123) // 1 % len(self.table)) for h in H]
        return self._added_to(H, rows)

    def index_from_weights_alone(self, H):
        at = 50 * self.gain[0] // 1 % self.width
        return [[x + take(h, at) * take(self.bias, at) for x in h] for h in H]

    def experts(self, H):
        """The token chooses the matrix."""
        chosen = [take([self.W, self.U], token % 2) for token in self.tokens]
        return [self._apply(W, h) for W, h in zip(chosen, H, strict=True)]

    def masked_root(self, H):
        """Where the root is not chosen, an adjoint of 0 meets a slope of inf."""
        return [[ag.where(x > 0.1, ag.sqrt(ag.relu(x)), x) for x in h] for h in H]

    def masked_layer(self, H):
        """For token 0, a layer's inputs are inf and its outputs are not chosen."""
        rows = zip(H, self.tokens, strict=True)
        return [
            [ag.where(token == 0, 0.5, u) for u in self._apply(self.W, [x / token for x in h])]
            for h, token in rows
        ]

    def masked_attention(self, H):
        """Every position sees every key, and the later ones score -inf."""
        scores = [[self.dot(h, k) for k in H] for h in H]
        scores = [
            [s + (-math.inf if j > t else 0.0) for j, s in enumerate(row)]
            for t, row in enumerate(scores)
        ]
        return [self._apply(transposed(H), nn.softmax(row)) for row in scores]

    def inner_gradient(self, H):
        def energy(h):
            return total(map(ag.softplus, self._apply(self.W, list(h), self.bias)))

        return [list(ag.grad(energy)(h)) for h in H]

    def partial_sums(self, H):
        """Products and partial sums that the whole sum would swallow are read again."""
        terms = [[[w * x for w, x in zip(row, h, strict=True)] for row in self.W] for h in H]
        return [[sum(x) + x[0] * list(accumulate(x))[len(x) // 2] for x in rows] for rows in terms]

    def tangle(self, H):
        """Sums and look-ups of anything at all, some of which share a factor."""
        random = Random(self.seed)
        weights, signal = [*chain(*self.W)], [*chain(*H)]
        kinds = [weights, signal, signal, [*weights, *signal, *self.tokens, 0.0, 1.0, -0.5]]
        size = random.choice([1, 2, 3, 5, 9])
        lists = [random.choices(kind, k=size) for kind in kinds * 2]
        for _ in range(2 * len(signal)):
            a, b = random.choices(lists, k=2)
            new = random.choice([
                lambda a, b: self.dot(a, b, random.choice(random.choice(kinds))),
                lambda a, b: self.dot(a, b),
                lambda a, b: self.dot(a, b) - self.dot(b[1:], a[:-1], a[0]),
                lambda a, b: total(a + b[: random.randrange(size)]),
                lambda a, b: ag.logsumexp(a),
                lambda a, b: take(a, random.choice(self.tokens) % size),
            ])(a, b)  # fmt: skip
            signal.append(ag.tanh(new + signal[0]))
            lists[random.randrange(len(lists))] = random.choices(random.choice(kinds), k=size)
        return [[signal.pop() + signal.pop() for _ in h] for h in H]


STAGES = [name for name in vars(Stages) if not name.startswith("_")]
LOSSES = ["squares", "last position", "classes", "tied classes", "own"]
TRAINED = {
    "all": lambda m: m.parameters(),
    "every other": lambda m: m.parameters()[::2],
    "all but the embedding": lambda m: m.parameters()[len(m.embedding.parameters()) :],
    "the embedding": lambda m: m.embedding.parameters(),
    "a row and the head": lambda m: m.matrices[0][-1] + m.head.parameters(),
}
OPTIMIZERS = {
    "plain": lambda parameters: nn.SGD(parameters, 0.01),
    "momentum": lambda parameters: nn.SGD(parameters, 0.005, momentum=0.8, weight_decay=0.1),
    "adam": lambda parameters: nn.Adam(parameters, 0.005, eps=1e-3),
}


@dataclass(frozen=True)
class Recipe:
    stages: tuple = ()  # of (a name in STAGES, which matrix, an activation, whether it is added)
    width: int = 5
    positions: int = 3
    tokens: int = 4
    sums: str = "dot"
    loss: str = "squares"
    trained: str = "all"
    optimizer: str = "plain"
    rows: int = 11
    batch_size: int = 9
    is_weighted: bool = False
    seed: int = 0

    @classmethod
    def draw(cls, random, names=None):
        pick = random.choice
        names = names or random.choices(STAGES, k=random.randint(1, 3))
        width, positions = pick(
            [(1, 4), (2, 9), (3, 5), (4, 4), (5, 3), (7, 2), (8, 3), (9, 2), (9, 1), (17, 2)]
        )
        batch_size = pick([1, 1, 2, 3, 4, 7, 8, 9, 16, 17, 33])
        return cls(
            tuple((x, pick([0, 1]), pick([*ACTIVATIONS]), pick([False, True])) for x in names),
            width,
            positions,
            tokens=pick([2, 3, 8, 9]),
            sums=pick(["dot", *SUMS]),
            loss=pick(LOSSES),
            trained=pick(["all", "all", *TRAINED]),
            optimizer=pick([*OPTIMIZERS]),
            rows=max(2, batch_size + pick([-1, 0, 1, 2, 7])),
            batch_size=batch_size,
            is_weighted=pick([False, True]),
            seed=random.randrange(100),
        )

    def data(self):
        """`X[row, position]` is a token and a measurement. Gives it, `y` and the rows' weights."""
        random, shape = np.random.default_rng(self.seed), (self.rows, self.positions)
        tokens = random.integers(-self.tokens, self.tokens, shape)
        X = np.stack([tokens, random.normal(size=shape)], axis=-1)
        y = {
            "squares": random.normal(size=(*shape, self.tokens)),
            "last position": random.integers(self.tokens, size=self.rows),
            "own": None,
        }.get(self.loss, random.integers(-1, self.tokens, shape))
        weights = random.random(self.rows) * (np.arange(self.rows) % 3 != 1)
        return X, y, weights if self.is_weighted else None

    def fit(self, model, X, y, sample_weight, **options):
        if y is not None:
            losses = {"squares": nn.mse, "last position": nn.cross_entropy}
            options["loss"] = losses.get(self.loss, padded_loss)
        optimizer = OPTIMIZERS[self.optimizer](TRAINED[self.trained](model))
        options = {"batch_size": self.batch_size, "epochs": 2, "seed": 0} | options
        return nn.fit(model, X, y, sample_weight=sample_weight, optimizer=optimizer, **options)


def padded_loss(logits, targets):
    return total(nn.cross_entropy(z, t, ignore=-1) for z, t in zip(logits, targets, strict=True))


class SequenceModel(nn.Module):
    def __init__(self, recipe):
        random, width = np.random.default_rng(recipe.seed), recipe.width
        values = np.vectorize(Value, otypes=[object])
        self.recipe = recipe
        self.embedding = nn.Embedding(recipe.tokens, width, seed=recipe.seed)
        self.matrices = values(random.normal(0, 0.6 / width**0.5, (2, width, width))).tolist()
        self.vectors = values(random.normal(0, 0.5, (2, width))).tolist()
        self.head = nn.Layer(width, recipe.tokens, "identity", seed=recipe.seed)

    def forward(self, x):
        tokens, loss = [token for token, _ in x], self.recipe.loss
        H = [[0.5 * e + 0.2 * measured for e in self.embedding(token)] for token, measured in x]
        for name, which, activation, is_added in self.recipe.stages:
            new = getattr(Stages(self, which, tokens), name)(H)
            new = [list(map(ACTIVATIONS[activation], h)) for h in new]
            H = list(map(plus, H, new)) if is_added else new
        if loss == "tied classes":
            return [[SUMS[self.recipe.sums](row, h) for row in self.embedding.weight] for h in H]
        logits = list(map(self.head, H))
        if loss == "own":
            return padded_loss(logits, [ag.maximum(token, -1) for token in tokens[::-1]])
        return logits[-1] if loss == "last position" else logits
