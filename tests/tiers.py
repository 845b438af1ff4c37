"""Making every new path start in one tier, so that a single call tests it."""

from autograd_core.compiling import cache
from autograd_core.native.scalar import tiers

TIERS = ["first", "straight-line", "pieces", "phrases"]


def use_tier(patch, tier):
    if tier == "first":
        patch.setattr(cache, "_EARLY_COMPILES", 0)
    else:
        patch.setattr(tiers, "COMPILED_INSTRUCTION", 0)
    if tier == "pieces":
        patch.setattr(tiers, "_MOST_CROWDING", -1)
    if tier == "phrases":
        patch.setattr(cache, "STRAIGHT_LINE_INSTRUCTIONS", 0)
