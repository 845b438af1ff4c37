"""Choosing the kernel calls for a dense block, forward and backward."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from .... import ops
from ...codegen.machine import CACHE_LINE
from ..common.context import KernelCall
from ..structure.graph import NO_BIAS, Block
from .dense import Dots, Outer, Product
from .kernels import Accumulate
from .placement import Placement, is_run
from .tuning import is_better_by_output, is_worth_prefetching, thread_cuts
from .uses import over_uses


def add_dense(
    place: Placement, block: Block, row_width: int, whole_batch: int, is_only_block: bool
) -> tuple[int, int] | None:
    """A matrix product for sums that share their inputs or their weights.

    `row_width` is that of the data, and `whole_batch` the size of a batch that is too small to
    share between threads by rows, or else 0. A block that prefetches the data returns the offset
    of its lookahead cells and the index of its forward call.
    """
    weights, biases, inputs = block.matrix.weights, block.matrix.biases, block.inputs
    (n_out, n_in), count = weights.shape, len(inputs)
    order = np.argsort(place.offset_of[inputs[0]])
    if is_only_block and is_run(place.offset_of[inputs[:, order]]):
        weights, inputs = weights[:, order], inputs[:, order]  # so that the inputs need not move
    source = place.evenly_spaced(inputs)
    by_output = is_better_by_output(n_in, n_out, place.lanes, bool(source.adjoint))
    if place.has_region(weights) != place.has_region(weights.T):  # tied weights keep one cell
        by_output = place.has_region(weights)
    is_trained = place.is_active(weights) or place.is_active(biases[biases != NO_BIAS])
    result = place.define_rows(block.slots, bool(source.adjoint or is_trained), place.lanes)
    cycles = n_in * n_out / place.lanes / 2
    place.cost += cycles * count

    is_plain = is_only_block and count == 1
    cuts = (
        thread_cuts(n_out, cycles, whole_batch, place.line)
        if is_plain and not by_output
        else [0, n_out]
    )
    there, back = (Dots, Product) if by_output else (Product, Dots)
    zero_factors = block.product is ops.chain
    may_prefetch = is_worth_prefetching(source.offset, n_in, row_width)
    may_prefetch &= is_plain and not (by_output or zero_factors)
    prefetcher = None
    outers: list[KernelCall] = []
    to_inputs = []
    for start, stop in pairwise(cuts):
        sums, adjoints, width = result.offset + start, result.adjoint + start, stop - start
        matrix = place.region(weights[start:stop] if by_output else weights[start:stop].T)
        bias = place.region(biases[start:stop])
        kernel = over_uses(
            there(n_in, width, False, zero_factors), count, (source.pitch, result.pitch)
        )
        offsets = (source.offset, matrix.offset, sums, bias.offset)
        place.forward.append(KernelCall(kernel, offsets, start > 0))
        if bias.adjoint:
            place.is_read_alone[place.regions[bias.offset]] = True
            kernel = over_uses(Accumulate(width, "weights", False), count, (result.pitch, 0))
            place.backward.append(KernelCall(kernel, (adjoints, bias.offset, 0)))
        if matrix.adjoint:
            if prefetches := may_prefetch and not start:
                words = place.allocate(3 * place.line // CACHE_LINE, active=False)
                prefetcher = words.offset, len(place.forward) - 1
            factors, pitches = (source.offset, adjoints), (source.pitch, result.pitch)
            outer = Outer(n_in, width, False, prefetches)
            if by_output:
                outer = Outer(width, n_in, False, False)
                factors, pitches = factors[::-1], pitches[::-1]
            kernel = over_uses(outer, count, pitches)
            outers.append(KernelCall(kernel, (*factors, matrix.offset), bool(outers)))
        if source.adjoint:
            pitches = (result.pitch, source.adjoint_pitch)
            kernel = over_uses(back(width, n_in, backward=True), count, pitches)
            to_inputs.append(KernelCall(kernel, (adjoints, matrix.offset, source.adjoint, 0)))
    place.backward += outers[::-1] + to_inputs  # the inputs' run first: `outers` may update
    return prefetcher
