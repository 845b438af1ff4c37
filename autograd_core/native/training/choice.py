"""Choosing between the two layouts, from shapes alone."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Literal

chosen_layout: ContextVar[Literal["rows", "across"] | None] = ContextVar(
    "chosen_layout", default=None
)
