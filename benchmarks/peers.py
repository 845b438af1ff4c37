"""The same training job in JAX, PyTorch and scikit-learn."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from sklearn.neural_network import MLPRegressor

import nn

jax.config.update("jax_enable_x64", True)
SEED = 0
TRIAL_SECONDS = 0.15  # for each of JAX's forms


@dataclass(frozen=True)
class Job:
    """Sigmoid layers, MSE and plain descent; or, with `adam`, logits, cross-entropy and Adam."""

    sizes: tuple[int, ...]
    X: Any
    Y: Any
    batch: int
    epochs: int
    lr: float = 0.5
    activation: str = "sigmoid"
    adam: bool = False

    @property
    def samples(self) -> int:
        return len(self.X) * self.epochs

    @property
    def name(self) -> str:
        batch = "all" if self.batch == len(self.X) else self.batch
        return f"{'-'.join(map(str, self.sizes))}, {batch}"

    def shortened(self, updates: int) -> Job:
        """The first `updates` of the job, for a peer that would take minutes over all of it."""
        rows = min(len(self.X), updates * self.batch)
        epochs = min(self.epochs, max(1, updates * self.batch // rows))
        return replace(self, X=self.X[:rows], Y=self.Y[:rows], epochs=epochs)

    def model(self) -> nn.MLP:
        output = "identity" if self.adam else "sigmoid"
        return nn.MLP(self.sizes[0], self.sizes[1:], self.activation, output, seed=SEED)

    def fit(self, model: nn.Module, **options: Any) -> list[float]:
        if self.adam:
            options |= {"loss": nn.cross_entropy, "optimizer": nn.Adam(model.parameters())}
        else:
            options |= {"lr": self.lr}
        return nn.fit(
            model,
            self.X,
            self.Y,
            batch_size=self.batch,
            epochs=self.epochs,
            seed=SEED,
            progress=False,
            dtype=self.X.dtype,
            **options,
        ).loss

    def orders(self) -> Any:
        """The order in which `fit` takes the rows in each epoch."""
        random, rows, orders = np.random.default_rng(SEED), np.arange(len(self.X)), []
        for _ in range(self.epochs):
            if self.batch < len(rows):
                random.shuffle(rows)
            orders.append(rows.copy())
        return np.array(orders)

    def layers(self) -> list[tuple[Any, Any]]:
        state = self.model().state_dict()
        count = len(self.sizes) - 1
        return [(state[f"layers.{i}.weight"], state[f"layers.{i}.bias"]) for i in range(count)]


def with_jax(job: Job, dtype: Any = np.float64) -> Callable[[], Any]:
    """The quickest of four forms. Compiling, shuffling and moving the data are not timed."""
    gathers = [False, True] if job.batch < len(job.X) else [False]
    trial = replace(job, epochs=max(1, job.epochs // 5))

    def seconds(form: tuple[bool, bool]) -> float:
        run = _jax_form(trial, dtype, *form)
        times: list[float] = []
        while sum(times) < TRIAL_SECONDS:
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
        return min(times)

    return _jax_form(job, dtype, *min(product(gathers, (False, True)), key=seconds))


def _jax_form(job: Job, dtype: Any, gather_first: bool, transposed: bool) -> Callable[[], Any]:
    activation = getattr(jax.nn, job.activation)

    def loss(layers: Any, x: Any, y: Any) -> Any:
        for weight, bias in layers:
            u = x @ (weight if transposed else weight.T) + bias
            x = activation(u)
        if job.adam:
            return -jnp.mean(jnp.sum(y * jax.nn.log_softmax(u), axis=1))
        return jnp.mean((x - y) ** 2)

    def update(state: Any, x: Any, y: Any) -> Any:
        layers, mean, square, step = state
        value, grads = jax.value_and_grad(loss)(layers, x, y)
        if not job.adam:
            return (jax.tree.map(lambda w, g: w - job.lr * g, layers, grads), (), (), step), value
        step += 1
        mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, grads)
        square = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, square, grads)
        rate, scale = 1e-3 / (1 - 0.9**step), 1 / jnp.sqrt(1 - 0.999**step)
        layers = jax.tree.map(
            lambda w, m, v: w - rate * m / (jnp.sqrt(v) * scale + 1e-8), layers, mean, square
        )
        return (layers, mean, square, step), value

    @jax.jit
    def train(state: Any, X: Any, Y: Any, orders: Any) -> Any:
        def epoch(state: Any, batches: Any) -> Any:
            if job.batch == len(X):
                return update(state, X, Y)
            if gather_first:
                state, losses = jax.lax.scan(
                    lambda state, xy: update(state, *xy), state, (X[batches], Y[batches])
                )
            else:
                state, losses = jax.lax.scan(
                    lambda state, rows: update(state, X[rows], Y[rows]), state, batches
                )
            return state, losses.mean()

        return jax.lax.scan(epoch, state, orders)

    layers = [
        (jnp.asarray(weight.T if transposed else weight, dtype), jnp.asarray(bias, dtype))
        for weight, bias in job.layers()
    ]
    zeros = jax.tree.map(jnp.zeros_like, layers) if job.adam else ()
    orders = jnp.asarray(job.orders().reshape(job.epochs, -1, job.batch), jnp.int32)
    data = jnp.asarray(job.X, dtype), jnp.asarray(job.Y, dtype)
    state = (layers, zeros, zeros, jnp.zeros((), dtype))
    compiled = train.lower(state, *jax.block_until_ready(data), orders).compile()
    return lambda: np.asarray(jax.block_until_ready(compiled(state, *data, orders))[1])


def with_torch(job: Job) -> Callable[[], Any]:
    """Bare tensors and one fused update, which is quicker than `torch.nn` and `torch.optim`."""
    X, Y = torch.tensor(job.X), torch.tensor(job.Y)
    orders, initial = torch.tensor(job.orders()), job.layers()

    def run() -> list[float]:
        layers = [[torch.tensor(a, requires_grad=True) for a in x] for x in initial]
        parameters, history = [a for layer in layers for a in layer], []
        for order in orders:
            inputs, targets = (X, Y) if job.batch == len(X) else (X[order], Y[order])
            losses = []
            for x, y in zip(inputs.split(job.batch), targets.split(job.batch), strict=True):
                for weight, bias in layers:
                    x = torch.sigmoid(torch.nn.functional.linear(x, weight, bias))
                loss = torch.nn.functional.mse_loss(x, y)
                grads = torch.autograd.grad(loss, parameters)
                with torch.no_grad():
                    torch._foreach_add_(parameters, grads, alpha=-job.lr)
                losses.append(loss.item())
            history.append(sum(losses) / len(losses))
        return history

    return run


def with_sklearn(job: Job) -> Callable[[], Any]:
    """`MLPRegressor` has no output activation, so it does a little less work than the rest."""
    regressor = MLPRegressor(
        hidden_layer_sizes=job.sizes[1:-1],
        activation="logistic",
        solver="sgd",
        alpha=0.0,
        batch_size=job.batch,
        momentum=0.0,
        learning_rate_init=0.01,
        max_iter=job.epochs,
        n_iter_no_change=job.epochs,
        shuffle=job.batch < len(job.X),
        random_state=SEED,
    )

    def run() -> None:
        with warnings.catch_warnings(action="ignore"):  # that it has not converged
            regressor.fit(job.X, job.Y.squeeze())

    return run
