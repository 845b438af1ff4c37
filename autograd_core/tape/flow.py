"""Which slots depend on which, on a tape that may have millions of steps."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import compress

import numpy as np

from .structure import Marks, Slots, Structure


def spread(marks: Marks, sources: Slots, targets: Slots) -> Marks:
    """Go through the edges in order, and mark the target of each whose source is marked."""
    found = marks.tolist()
    # `compress` reads each mark only when it gets there, and so sees those made on the way.
    for target in compress(targets.data, map(found.__getitem__, sources.data)):
        found[target] = True
    return np.frombuffer(bytearray(found), bool)


def behind(structure: Structure, slots: Iterable[int], edges: Marks | slice = np.s_[:]) -> Marks:
    """These slots, and all that they are computed from by way of `edges`."""
    users, operands = structure.users[edges], structure.operands[edges]
    return spread(structure.marks(slots), users[::-1], operands[::-1])


def after(structure: Structure, slots: Iterable[int]) -> Marks:
    """These slots, and all that are computed from them."""
    return spread(structure.marks(slots), structure.operands, structure.users)
