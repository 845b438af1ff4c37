"""What a tape must hold for a call's answer, and which kind of path works it out."""

from __future__ import annotations

from collections.abc import Sequence

from ...calculus.derivatives import Differentiation
from ...tracing.trace import Trace
from ...value import Value
from .bytecode import OutputCounts
from .path import Path, ResultLayout


def lay_out(built: Differentiation) -> tuple[list[Value], ResultLayout]:
    """The tape's outputs, and how to read them."""
    built = built.first_order()
    counts = OutputCounts(len(built.values), len(built.targets), len(built.variables))
    outputs = [*built.values, *built.targets, *built.variables]
    return outputs, ResultLayout(counts, built.form, built.start)


def new_path(traced: Trace, input_sizes: Sequence[int | None], budget: int) -> Path:
    return Path(traced, input_sizes, budget)
