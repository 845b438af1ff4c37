"""Where `nn.uniform()` and `nn.normal()` get their numbers. A trace can make them inputs."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .per_thread import PerThread

_source: PerThread[Callable[[], Any] | None] = PerThread("noise", default=None)


def draw() -> Any:
    """A number from 0 up to 1."""
    return (_source.get() or random.random)()


@contextmanager
def noise_from(source: Callable[[], Any]) -> Iterator[None]:
    token = _source.set(source)
    try:
        yield
    finally:
        _source.reset(token)
