"""The examples' three architectures in JAX, each in the forms that can be its quickest.

As a script, it trains for one epoch in a process that has imported nothing of ours.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from architectures_job import HEADS, LR, Job, run_first_epoch


def cross_entropies(logits: Any, classes: Any) -> Any:
    """0 for padding, which is no class."""
    return -jnp.sum(
        jax.nn.log_softmax(logits) * (classes[..., None] == np.arange(logits.shape[-1]))
    )


def rms_norm(x: Any) -> Any:
    return x * jax.lax.rsqrt(jnp.mean(x * x, axis=-1, keepdims=True) + 1e-5)


def transformer(W: Any, tokens: Any, _: None) -> Any:
    rows, positions = tokens[:, 1:].shape
    x = rms_norm(W["token.weight"][tokens[:, :-1]] + W["position"]).reshape(rows * positions, -1)
    for block in [name.removesuffix("query") for name in sorted(W) if name.endswith("query")]:
        normed = rms_norm(x)
        q, k, v = [
            (normed @ W[block + name].T).reshape(rows, positions, HEADS, -1).swapaxes(1, 2)
            for name in ("query", "key", "value")
        ]
        scores = jnp.where(np.tri(positions, dtype=bool), q @ k.mT * q.shape[-1] ** -0.5, -np.inf)
        x += (jax.nn.softmax(scores) @ v).swapaxes(1, 2).reshape(x.shape) @ W[block + "mix"].T
        x += jax.nn.relu(rms_norm(x) @ W[block + "up"].T) @ W[block + "down"].T
    return cross_entropies(x @ W["output"].T, tokens[:, 1:].ravel())


def recurrent(W: Any, readings: Any, classes: Any) -> Any:
    from_reading, from_state = jnp.split(W["weight"].T, [readings.shape[-1]])
    state, _ = jax.lax.scan(
        lambda state, drive: (jnp.tanh(drive + state @ from_state), None),
        jnp.zeros((len(readings), len(from_state))),
        readings.swapaxes(0, 1) @ from_reading + W["bias"],
    )
    return cross_entropies(state @ W["output.weight"].T + W["output.bias"], classes)


def convolutional(W: Any, images: Any, classes: Any, patches: bool) -> Any:
    rows, side = len(images), images.shape[1] - 2
    if patches:
        shifted = [images[:, i : i + side, j : j + side] for i, j in np.ndindex(3, 3)]
        found = jnp.stack(shifted, axis=-1) @ W["filters"].T
    else:
        found = jax.lax.conv_general_dilated(
            images[..., None],
            W["filters"].T.reshape(3, 3, 1, -1),
            window_strides=(1, 1),
            padding="VALID",
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
        )
    # Pooling first leaves a quarter of the work for the bias and ReLU, and changes no result.
    # Its gradient is quicker with `where` than with `max` or `reduce_window`.
    pooled = found.reshape(rows, side // 2, 2, side // 2, 2, -1)
    for axis in (2, 3):
        a, b = jnp.unstack(pooled, axis=axis)
        pooled = jnp.where(a > b, a, b)
    features = jax.nn.relu(pooled + W["bias"]).transpose(0, 3, 1, 2).reshape(rows, -1)
    return cross_entropies(features @ W["output.weight"].T + W["output.bias"], classes)


LOSSES = {
    "transformer": transformer,
    "recurrent": recurrent,
    "conv": partial(convolutional, patches=False),
    "patches": partial(convolutional, patches=True),
}


def _flattened(W: dict[str, Any]) -> tuple[Any, Callable[[Any], dict[str, Any]]]:
    """As `ravel_pytree`, which would spend time compiling steps of its own."""
    ends = np.cumsum([w.size for w in W.values()])

    def unravel(vector: Any) -> dict[str, Any]:
        parts = zip(W, jnp.split(vector, ends[:-1]), strict=True)
        return {name: part.reshape(W[name].shape) for name, part in parts}

    return np.concatenate(list(W.values()), axis=None), unravel


def with_jax(job: Job, form: str) -> Callable[[], float]:
    """Each call trains for an epoch from the first weights. Moving the data is not timed.

    `form` names a loss. With " flat" after it, Adam works on one vector of all the weights.
    """
    jax.config.update("jax_enable_x64", job.dtype == "float64")
    name, _, flat = form.partition(" ")
    loss = LOSSES[name]
    weights, unravel = _flattened(job.weights) if flat else (job.weights, lambda W: W)

    def update(state: Any, batch: Any) -> Any:
        weights, mean, square, step = state
        value, grads = jax.value_and_grad(lambda W: loss(unravel(W), *batch) / job.batch)(weights)
        step += 1
        mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, grads)
        square = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, square, grads)
        rate, scale = LR / (1 - 0.9**step), 1 / jnp.sqrt(1 - 0.999**step)
        weights = jax.tree.map(
            lambda w, m, v: w - rate * m / (jnp.sqrt(v) * scale + 1e-8), weights, mean, square
        )
        return (weights, mean, square, step), value

    @jax.jit
    def epoch(weights: Any, batches: Any) -> Any:
        zeros = jax.tree.map(jnp.zeros_like, weights)
        state, losses = jax.lax.scan(update, (weights, zeros, zeros, 0.0), batches)
        return state, losses.mean()

    arguments = jax.device_put((weights, job.batches()))
    return lambda: float(jax.block_until_ready(epoch(*arguments))[1])


if __name__ == "__main__":
    run_first_epoch(lambda job, form: with_jax(job, form)())
