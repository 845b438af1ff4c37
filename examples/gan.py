"""A generative adversarial net, in one compiled step, that learns to draw from N(3, 0.5²)."""

import random

import numpy as np

import nn
from autograd_core import jit, softplus

forger = nn.MLP(1, [8, 1], "tanh", seed=0)
critic = nn.MLP(1, [16, 1], "tanh", seed=1)  # it gives the logit that a number is real
forger_optimizer = nn.Adam(forger.parameters(), lr=0.001, betas=(0.5, 0.999))
critic_optimizer = nn.Adam(critic.parameters(), lr=0.01, betas=(0.5, 0.999))


def descend(optimizer, losses):
    loss = sum(losses) / len(losses)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss


@jit
def step(real):
    fake = [forger([nn.normal()]) for _ in real]
    misses = [softplus(-critic([x])) for x in real] + [softplus(critic([x.data])) for x in fake]
    critic_loss = descend(critic_optimizer, misses)  # `.data` kept its gradient from the forger
    descend(forger_optimizer, [softplus(-critic([x])) for x in fake])
    return critic_loss


if __name__ == "__main__":
    random.seed(0)  # nn.normal follows it
    data = np.random.default_rng(0)
    for _ in range(6000):
        loss = step(data.normal(3.0, 0.5, size=32))
        forger_optimizer.lr *= 0.9997

    drawn = forger.predict(data.normal(size=5000))
    print(f"mean {drawn.mean():.2f}, spread {drawn.std():.2f}; the critic's loss is {loss:.2f}")

    np.testing.assert_allclose([drawn.mean(), drawn.std()], [3.0, 0.5], atol=0.1)
    np.testing.assert_allclose(loss, np.log(2), atol=0.05)  # the critic can only guess
