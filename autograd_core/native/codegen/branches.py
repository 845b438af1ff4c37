"""Skipping work that no lane needs. A lane's result never depends on what its neighbours hold."""

from __future__ import annotations

from collections.abc import Callable

from .real import Real
from .registers import Mask


def any_lane(mask: Mask) -> Mask:
    if mask.lanes == 1:
        return mask
    function, packed = mask.function, f"i{mask.lanes}"
    bits = function.pure(f"bitcast {mask} to {packed}")
    return Mask(function, function.pure(f"icmp ne {packed} {bits}, 0"))


def patched(usual: Real, is_rare: Mask, rare: Callable[[], Real | float]) -> Real:
    """`usual`, with `rare()` in the lanes where `is_rare`. That runs only if there is one."""
    return usual.function.conditional(
        any_lane(is_rare), lambda: usual.like(is_rare.choose(rare(), usual)), usual
    )


def either(condition: Real, then: Callable[[], Real], otherwise: Callable[[], Real]) -> Real:
    """`select`, which works out a side only if some lane takes it."""
    second = condition.function.conditional(
        any_lane(condition.equals(0.0)), lambda: condition.like(otherwise()), condition
    )
    return patched(second, condition.differs(0.0), then)
