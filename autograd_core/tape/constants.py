"""Gives equal constants one slot, so that the structure alone shows which steps share them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .builder import with_leaves
from .structure import Tape


def merge_constants(tape: Tape) -> Tape:
    """The same computation, with each constant once and with its structure's `zero` known."""
    old = tape.structure
    # By their bits, which tell 0.0 from -0.0 and match a nan.
    bits, firsts, which = np.unique(
        tape.constants.view(np.int64), return_index=True, return_inverse=True
    )
    order = np.argsort(firsts)  # by first use, so that other numbers give the same structure
    live = old.n_inputs + np.arange(old.n_live)
    slots = old.n_inputs + old.n_live + np.argsort(order)
    structure = with_leaves(old, np.append(live, slots[which]), old.n_live, len(bits))
    structure = replace(structure, zero=int(slots[bits == 0].max(initial=-1)))
    return replace(tape, structure=structure, constants=tape.constants[firsts[order]])
