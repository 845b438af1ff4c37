"""The examples' three architectures in PyTorch, on bare tensors with its fused operations."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from architectures_job import HEADS, LR, PADDING, Job
from torch.nn import functional as F

ADAM = {"lr": LR, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8}
ADAM |= {"weight_decay": 0.0, "amsgrad": False, "maximize": False}


def rms_norm(x: Any) -> Any:
    return F.rms_norm(x, x.shape[-1:], eps=1e-5)


def transformer(W: Any, tokens: Any) -> Any:
    x = rms_norm(W["token.weight"][tokens[:, :-1]] + W["position"])
    for block in [name.removesuffix("query") for name in sorted(W) if name.endswith("query")]:
        normed = rms_norm(x)
        q, k, v = [
            F.linear(normed, W[block + name]).unflatten(-1, (HEADS, -1)).transpose(1, 2)
            for name in ("query", "key", "value")
        ]
        gathered = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + F.linear(gathered.transpose(1, 2).flatten(2), W[block + "mix"])
        x = x + F.linear(F.linear(rms_norm(x), W[block + "up"]).relu(), W[block + "down"])
    logits, following = F.linear(x, W["output"]).flatten(0, 1), tokens[:, 1:].flatten()
    return F.cross_entropy(logits, following, ignore_index=PADDING, reduction="sum") / len(tokens)


def recurrent(W: Any, readings: Any, classes: Any) -> Any:
    from_reading, from_state = W["weight"].T.tensor_split([readings.shape[-1]])
    state = readings.new_zeros(len(readings), len(from_state))
    for drive in readings.transpose(0, 1) @ from_reading + W["bias"]:
        state = torch.addmm(drive, state, from_state).tanh()
    return F.cross_entropy(F.linear(state, W["output.weight"], W["output.bias"]), classes)


def convolutional(W: Any, images: Any, classes: Any) -> Any:
    found = F.conv2d(images[:, None], W["filters"].view(-1, 1, 3, 3), W["bias"])
    features = F.max_pool2d(found, 2).relu().flatten(1)
    return F.cross_entropy(F.linear(features, W["output.weight"], W["output.bias"]), classes)


LOSSES = {"transformer": transformer, "recurrent": recurrent, "convolutional": convolutional}


def with_torch(job: Job) -> Callable[[], float]:
    """Each call trains for an epoch from the first weights."""
    data = [torch.tensor(part) for part in job.batches() if part is not None]

    def run() -> float:
        W = {name: torch.tensor(w, requires_grad=True) for name, w in job.weights.items()}
        weights, step, losses = list(W.values()), torch.zeros(()), []
        mean, square = [[torch.zeros_like(w) for w in weights] for _ in range(2)]
        for batch in zip(*data, strict=True):
            loss = LOSSES[job.architecture](W, *batch)
            grads = [grad.contiguous() for grad in torch.autograd.grad(loss, weights)]
            step += 1
            with torch.no_grad():  # the kernel behind `optim.Adam(fused=True)`, less its overhead
                torch._fused_adam_(weights, grads, mean, square, [], [step] * len(W), **ADAM)
            losses.append(loss.item())
        return sum(losses) / len(losses)

    return run
