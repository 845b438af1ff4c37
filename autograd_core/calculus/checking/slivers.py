"""Notices when a function's branch holds only in a tiny range around the point.

A loop that stops on its value makes one. Finite differences inside the sliver agree with the
derivative of that branch, and both miss the slope of what the loop is there to compute.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from statistics import fmean

from ...backward import topological_order
from ...value import Value

_WIDEST = 2.0**-9  # of the input's size
_HALVINGS = 44  # from there to a rounding error


@dataclass(frozen=True)
class Sliver:
    width: float
    left: float  # the slopes outside it
    right: float
    tolerance: float


def branch_of(output: Value, variables: Collection[Value]) -> str:
    """The graph without the variables' numbers. It changes where Python takes another branch."""
    place = {node: i for i, node in enumerate(topological_order([output]))}
    varying = set(variables)
    return repr(
        [
            (node.op, [x if type(x) is float else place[x] for x in node._operands])  # type: ignore[index]
            if node.inputs or node in varying
            else node._number
            for node in place
        ]
    )


def find_sliver(
    value_at: Callable[[float], float],
    branch_at: Callable[[float], str],
    x: float,
    slope: float,
    noise: float,
) -> Sliver | None:
    """The sliver around `x`, if there is one and the slope on both sides of it is not `slope`."""
    scale, here = abs(x) or 1.0, branch_at(x)

    def leaves(distance: float, side: int) -> bool:
        return branch_at(x + side * distance) != here

    if not (math.isfinite(x) and leaves(scale * _WIDEST, 1) and leaves(scale * _WIDEST, -1)):
        return None
    width = scale * _WIDEST
    for halvings in (32, 16, 8, 4, 2, 1):
        narrower = width / 2**halvings
        if narrower >= scale * _WIDEST / 2**_HALVINGS and all(leaves(narrower, s) for s in (-1, 1)):
            width = narrower
    # Far enough to dwarf the sliver, and near enough for the curve to be almost straight.
    step = math.sqrt(width) * math.sqrt(scale) / 2
    if not step:
        return None

    def secant(start: float) -> float:
        return (value_at(x + 2 * start) - value_at(x + start)) / start

    sides = [(secant(side * step), secant(2 * side * step)) for side in (-1, 1)]
    secants = [one for pair in sides if math.isfinite(sum(pair)) for one in pair]
    if not secants:
        return None
    outside, spread = fmean(secants), max(secants) - min(secants)
    tolerance = 4 * (spread + (width * abs(outside) + noise) / step) + 1e-7 * abs(slope)
    is_steady = len(secants) == 4 or spread < 0.01 * abs(outside)
    if not (is_steady and abs(slope - outside) > tolerance):
        return None
    left, right = (2 * near - far if math.isfinite(near + far) else math.nan for near, far in sides)
    return Sliver(width, left, right, tolerance)
