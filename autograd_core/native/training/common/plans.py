"""What either layout hands to the driver: lists of kernel calls, and where the weights are."""

from __future__ import annotations

from dataclasses import dataclass

from ....tape.structure import Slots
from .context import Kernel, KernelCall, Layout


@dataclass(frozen=True)
class TrainingPlan:
    layout: Layout
    forward: list[KernelCall]
    backward: list[KernelCall]
    update: list[KernelCall]
    leaves: Slots  # the live Value or constant in each cell of the weights, or PADDING
    homes: Slots  # the cell of each trained leaf; any other cell of that leaf is a copy
    output: int  # the offset of the outputs in a row
    output_adjoint: int  # and of their gradient, or 0 if none reaches a trained leaf
    cost: float  # rough cycles for one sample's forward pass

    def __str__(self) -> str:
        lines = [f"tiles of {self.layout.tile} samples, {self.layout.target.lanes} lanes"]
        for title, calls in [
            ("forward", self.forward),
            ("backward", self.backward),
            ("update", self.update),
        ]:
            lines += [f"{title}:", *[f"  {describe(call.kernel)}" for call in calls]] * bool(calls)
        return "\n".join(lines)


def reuses_weights(cycles: float, cells: int) -> bool:
    """Whether one sample's forward pass takes long beside a pass over the weights."""
    return cycles > cells


def describe(kernel: Kernel) -> str:
    if type(kernel).__str__ is not object.__str__:
        return str(kernel)
    settings = [f"{name}={x!r}" for name, x in vars(kernel).items() if not isinstance(x, bool)]
    return f"{type(kernel).__name__}({', '.join(settings)})"
