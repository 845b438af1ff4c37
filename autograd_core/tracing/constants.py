"""Giving equal constants one slot, so that the structure alone shows what they share."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .tape import Tape


def merge_constants(tape: Tape) -> Tape:
    """The same computation, with each constant once and with its structure's `zero` known."""
    old = tape.structure
    # By their bits, which tell 0.0 from -0.0 and match a nan.
    bits, firsts, which = np.unique(
        tape.constants.view(np.int64), return_index=True, return_inverse=True
    )
    order = np.argsort(firsts)  # by first use, so that other numbers give the same structure
    first = old.n_inputs + old.n_live
    slots = first + np.argsort(order)
    steps = first + len(bits) + np.arange(len(old.rules))
    moved = np.concatenate([np.arange(first), slots[which], steps])
    structure = replace(
        old,
        n_constants=len(bits),
        operands=moved[old.operands],
        outputs=tuple(moved[list(old.outputs)].tolist()),
        zero=int(slots[bits == 0].max(initial=-1)),
    )
    return replace(tape, structure=structure, constants=tape.constants[firsts[order]])
