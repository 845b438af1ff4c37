"""A user's training step under `jit`, beside micrograd, PyTorch and our eager loop."""

import copy
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import nn
from autograd_core import jit

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.normal(size=(100, 2))
SIGNS = np.where(POINTS[:, 0] * POINTS[:, 1] > 0, 1, -1)


def demo_step(model: Any) -> Callable[..., Any]:
    """That of micrograd's demo: a hinge loss with an L2 penalty. It runs on either engine."""

    def step(X: Any, y: Any, lr: float) -> Any:
        losses = [(1 + -t * model(x)).relu() for x, t in zip(X, y, strict=True)]
        loss = sum(losses) * (1.0 / len(y)) + 1e-4 * sum(p * p for p in model.parameters())
        model.zero_grad()
        loss.backward()
        for p in model.parameters():
            p.data -= lr * p.grad
        return loss

    return step


def hundred_steps() -> None:
    step = jit(demo_step(nn.MLP(2, [16, 16, 1], seed=0)))
    for k in range(100):
        step(POINTS, SIGNS, 1.0 - 0.009 * k)


def in_turns(calls: dict[str, tuple[Callable[[], Any], int]]) -> dict[str, float]:
    """The median seconds for one call. Each is made that many times in a round."""
    rounds: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(5):
        for name, (call, count) in calls.items():
            start = time.perf_counter()
            for _ in range(count):
                call()
            rounds[name].append((time.perf_counter() - start) / count)
    return {name: float(np.median(times)) for name, times in rounds.items()}


def torch_step(model: nn.MLP) -> tuple[Callable[[], None], Callable[[], Any]]:
    import torch

    state = [torch.tensor(x, requires_grad=True) for x in model.state_dict().values()]
    X, y = torch.tensor(POINTS), torch.tensor(SIGNS)

    def step() -> None:
        h = X
        for i in range(0, len(state), 2):
            h = torch.addmm(state[i + 1], h.relu() if i else h, state[i].T)
        loss = (1 - y * h[:, 0]).relu().mean() + 1e-4 * sum((p * p).sum() for p in state)
        grads = torch.autograd.grad(loss, state)
        with torch.no_grad():
            torch._foreach_add_(state, grads, alpha=-0.1)

    return step, lambda: np.concatenate([p.detach().numpy().ravel() for p in state])


def demo() -> None:
    from micrograd.nn import MLP

    ours, theirs = nn.MLP(2, [16, 16, 1], seed=0), MLP(2, [16, 16, 1])
    for p, number in zip(theirs.parameters(), ours.to_vector().tolist(), strict=True):
        p.data = number
    compiled, plain, (in_torch, torch_weights) = (
        jit(demo_step(ours)),
        demo_step(theirs),
        torch_step(ours),
    )
    calls = {
        "ours": (lambda: compiled(POINTS, SIGNS, 0.1), 300),
        "micrograd": (lambda: plain(POINTS.tolist(), SIGNS.tolist(), 0.1), 1),
        "PyTorch": (in_torch, 300),
    }
    for call, _ in [*calls.values()] * 3:
        call()
    np.testing.assert_allclose(ours.to_vector(), [p.data for p in theirs.parameters()], atol=1e-12)
    by_layer = np.concatenate(list(ours.state_dict().values()), axis=None)
    np.testing.assert_allclose(by_layer, torch_weights(), atol=1e-12)
    took = in_turns(calls)
    report("micrograd's demo step", took["ours"], "micrograd", took["micrograd"])
    report("the same", took["ours"], "PyTorch", took["PyTorch"])
    fresh = in_turns({"": (lambda: subprocess.run([sys.executable, __file__, "-"], check=True), 1)})
    report("100 steps from a new process", fresh[""], "micrograd", 100 * took["micrograd"])


class Characters(nn.Module):
    def __init__(self) -> None:
        self.embedding, self.net = (
            nn.Embedding(27, 10, seed=0),
            nn.MLP(30, [200, 27], "tanh", seed=0),
        )

    def forward(self, x: Any) -> Any:
        return self.net([h for row in self.embedding(x) for h in row])


def characters() -> None:
    def step_of(model: Characters) -> Callable[..., Any]:
        optimizer = nn.Adam(model.parameters())

        def step(X: Any, y: Any) -> Any:
            loss = sum(nn.cross_entropy(model(x), t) for x, t in zip(X, y, strict=True)) / len(y)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            return loss

        return step

    ours, theirs = Characters(), Characters()
    compiled, plain = jit(step_of(ours)), step_of(theirs)
    for _ in range(3):
        batch = RANDOM.integers(27, size=(32, 3)), RANDOM.integers(27, size=32)
        compiled(*batch), plain(*batch)
    np.testing.assert_allclose(ours.to_vector(), theirs.to_vector(), atol=1e-9)
    took = in_turns({"ours": (lambda: compiled(*batch), 30), "eager": (lambda: plain(*batch), 1)})
    report("11,897 weights, batches of 32, Adam", took["ours"], "our eager loop", took["eager"])


class Dropping(nn.Module):
    def __init__(self, net: nn.MLP) -> None:
        (self.hidden, self.out), self.dropout = net.layers, nn.Dropout(0.2)

    def forward(self, x: Any) -> Any:
        return self.out(self.dropout(self.hidden(x)))


def regularised() -> None:
    X, y = RANDOM.random((60_000, 784)), RANDOM.integers(10, size=60_000)
    plain = nn.MLP(784, [100, 10], seed=0)

    def fitting(model: nn.Module, kind: Any, **options: Any) -> tuple[Callable[[], Any], int]:
        options |= {"loss": nn.cross_entropy, "epochs": 3, "progress": False}
        return lambda: nn.fit(model, X, y, optimizer=kind(model.parameters()), **options), 1

    both = fitting(Dropping(copy.deepcopy(plain)), nn.AdamW, clip_norm=1.0)
    took = in_turns({"both": both, "plain": fitting(plain, nn.Adam)})
    report("fit with dropout, clipping and AdamW", took["both"], "Adam alone", took["plain"])


def report(work: str, ours: float, peer: str, theirs: float) -> None:
    print(f"| {work} | {1e3 * ours:,.4g} | {peer} | {theirs / ours:,.2f}x |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:] == ["-"]:
        hundred_steps()
    else:
        print("| Work | Our ms | Peer | Ratio |\n|---|---|---|---|")
        demo(), characters(), regularised()
