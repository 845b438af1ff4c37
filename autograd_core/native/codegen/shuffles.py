"""Moving numbers between the lanes of several registers."""

from __future__ import annotations

from collections.abc import Sequence

from .real import Real


def joined(vectors: Sequence[Real]) -> Real:
    """One long vector, whose arithmetic LLVM interleaves."""
    lanes = len(vectors) * vectors[0].lanes
    while len(vectors) > 1:
        pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
        vectors = [a.shuffle(b, range(min(2 * a.lanes, lanes))) for a, b in pairs]
    return vectors[0]


def transposed(vectors: Sequence[Real]) -> list[Real]:
    """As many vectors as each has lanes, with rows and columns exchanged."""
    lanes, result, run = len(vectors), list(vectors), 1
    while run < lanes:
        low = [lanes + i - run if i & run else i for i in range(lanes)]
        high = [i + run for i in low]
        result = [
            result[i & ~run].shuffle(result[i | run], high if i & run else low)
            for i in range(lanes)
        ]
        run *= 2
    return result


def sums_of_lanes(vectors: Sequence[Real]) -> Real:
    """Lane `i` of the result is the sum of `vectors[i]`: a transpose and its adds in one."""
    lanes, vectors = vectors[0].lanes, list(vectors)
    run = 1
    while run < lanes:
        # Take alternate runs of lanes from each of a pair, so that both are halved at once.
        low = [i if i // run % 2 == 0 else lanes + i - run for i in range(lanes)]
        high = [i + run for i in low]
        pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
        vectors = [a.shuffle(b, low) + a.shuffle(b, high) for a, b in pairs]
        run *= 2
    return vectors[0]
