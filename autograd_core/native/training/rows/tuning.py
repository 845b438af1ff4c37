"""Estimates of what is quickest for a dense block of a given shape."""

from __future__ import annotations

_LONGEST_EARLY_PREFETCH = 32  # a longer row would stall, if asked for all at once
_SHORTEST_SHARED_BLOCK = 12_000  # cycles


def is_better_by_output(n_in: int, n_out: int, lanes: int, needs_input_gradient: bool) -> bool:
    """Whether a matrix with a row for each output takes fewer vector operations."""
    products = 3 if needs_input_gradient else 2
    summing_lanes = 3  # the extra operations for each result of `Dots`
    by_input = products * n_in * -(-n_out // lanes) + needs_input_gradient * summing_lanes * n_in
    by_output = products * n_out * -(-n_in // lanes) + summing_lanes * n_out
    return by_output < 0.85 * by_input  # Product is the more efficient kernel


def thread_cuts(n_out: int, cycles: float, whole_batch: int, line: int) -> list[int]:
    """Where each thread's neurons start and stop, for a batch too small to share by rows."""
    is_long = whole_batch > 1 and cycles * whole_batch > _SHORTEST_SHARED_BLOCK
    if is_long and n_out > 2 * line:  # at the cache line nearest to the middle
        return [0, round(n_out / 2 / line) * line, n_out]
    return [0, n_out]


def is_worth_prefetching(offset: int, n_in: int, row_width: int) -> bool:
    """Whether a block reads whole rows of the data, and they are too long to ask for at once."""
    return (offset, n_in) == (0, row_width) and n_in > _LONGEST_EARLY_PREFETCH
