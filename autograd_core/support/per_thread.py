"""A context variable that no other thread inherits."""

from __future__ import annotations

import threading
from contextvars import ContextVar
from typing import Generic, TypeVar

Content = TypeVar("Content")


class PerThread(threading.local, Generic[Content]):
    """On free-threaded Python, a new thread starts with a copy of its parent's context variables.

    A pool's worker that started during a trace would then record into that trace for ever.
    """

    def __init__(self, name: str, default: Content) -> None:  # it runs again in each thread
        variable = ContextVar(name, default=default)
        self.get, self.set, self.reset = variable.get, variable.set, variable.reset
