"""Finds the stretches of long bytecode that repeat, as the turns of a Python loop do.

Each distinct stretch is a *phrase*, which is compiled once and keeps its numbers in registers.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ...tape.structure import Slots

_SHORTEST, _LONGEST = 12, 4000  # instructions in a phrase
_LEAST_REPEATS = 8
_MOST_INSTRUCTIONS = 4500  # in the phrases of one pass, all of which must be compiled
_MOST_SEARCHES = 8
_PIECE = 200


def find_repeats(table: Slots) -> list[Slots]:
    """For each phrase of a pass, its rows of `table`: a line of them for each of its turns.

    A row is `[opcode, *cells]`. Turns have the same opcodes, and reuse cells in the same way.
    """
    found: list[Slots] = []
    is_searched, room = np.zeros(len(table), bool), _MOST_INSTRUCTIONS
    for _ in range(_MOST_SEARCHES):
        start, stop = max(_runs(~is_searched), key=lambda run: run[1] - run[0], default=(0, 0))
        if stop - start < _SHORTEST * _LEAST_REPEATS or room < _SHORTEST:
            break
        stretch, middle = table[start:stop], (start + stop) // 2
        length = _period(stretch, min(room, _LONGEST, len(stretch) // _LEAST_REPEATS))
        firsts = np.arange(start + _best_cut(stretch, length), stop - length + 1, length)
        turns = table[firsts[0] : firsts[-1] + length].reshape(len(firsts), length, -1)
        kinds = _kinds(turns, room // length)
        for kind in kinds:
            found.append(firsts[kind, None] + np.arange(length))
            is_searched[found[-1]] = True
            room -= length
        if not kinds:
            is_searched[middle - length // 2 : middle + length // 2] = True
    return found


def cut_into_pieces(is_left: NDArray[np.bool_]) -> list[Slots]:
    """Phrases of one turn each. They are short: LLVM's time grows faster than their length."""
    return [
        np.arange(first, min(first + _PIECE, stop))[None]
        for start, stop in _runs(is_left)
        for first in range(start, stop, _PIECE)
    ]


def _runs(mask: NDArray[np.bool_]) -> list[list[int]]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return list(edges.reshape(-1, 2).tolist())


def _period(stretch: Slots, longest: int) -> int:
    """The least shift at which the instructions in the middle best match themselves."""
    sample = stretch[max(0, len(stretch) // 2 - 2 * longest) :][: 4 * longest]
    # Operands are alike if they lie equally far back, or in the same place.
    features = np.hstack([sample[:, :1], sample[:, 1:2] - sample[:, 2:4], sample[:, 2:4]])
    # Each value gets a random direction, so that only equal ones add up in the autocorrelation.
    directions = np.exp(2j * np.pi * np.random.default_rng(0).random(4099))
    spectra = np.fft.fft(directions[features.T % 4099], 1 << (5 * longest).bit_length())
    shifts = np.arange(_SHORTEST, longest + 1)
    matches = np.fft.ifft((abs(spectra) ** 2).sum(axis=0)).real[shifts] / (len(sample) - shifts)
    noise = 0.02 + 3 / np.sqrt(len(sample))
    near_best = shifts[matches >= matches.max() - noise]
    agreement = [(sample[n:, 0] == sample[:-n, 0]).mean().round(2) for n in near_best[:200]]
    best = int(near_best[np.argmax(agreement)])
    # Where two loops meet, that is a multiple of both their periods.
    middle = len(sample) // 2
    for side in (sample[middle:][: 2 * best, 0], sample[:middle][-2 * best :, 0]):
        for n in shifts[(best % shifts == 0) & (shifts < best)].tolist():
            if (side[n:] == side[:-n]).all():
                return int(n)
    return best


def _best_cut(stretch: Slots, length: int) -> int:
    """Where to start a turn, so that the fewest numbers pass from one to the next."""
    start = (len(stretch) // 2 // length - 1) * length
    cells = stretch[start : start + 3 * length, 1:]
    _, firsts = np.unique(cells, return_index=True)
    _, from_end = np.unique(cells.ravel()[::-1], return_index=True)
    opened, closed = (
        np.bincount(places // cells.shape[1], minlength=len(cells))
        for places in (firsts, cells.size - 1 - from_end)
    )
    return int(np.cumsum(opened - closed)[length - 1 : 2 * length - 1].argmin())


def _kinds(turns: Slots, most: int) -> list[Slots]:
    """Groups of turns that are alike, and many enough to compile."""
    kinds: list[Slots] = []
    left, enough = np.arange(len(turns)), max(_LEAST_REPEATS, len(turns) // 20)
    for _ in range(_MOST_SEARCHES):
        if len(left) < enough or len(kinds) == most:
            break
        is_alike = _alike(turns if len(left) == len(turns) else turns[left], len(left) // 2)
        if is_alike.sum() >= enough:
            kinds.append(left[is_alike])
        left = left[~is_alike]
    return kinds


def _alike(turns: Slots, model: int) -> NDArray[np.bool_]:
    is_alike: NDArray[np.bool_] = (turns[:, :, 0] == turns[model, :, 0]).all(axis=1)
    cells = turns[is_alike, :, 1:].reshape(is_alike.sum(), -1)
    _, firsts, numbers = np.unique(turns[model, :, 1:], return_index=True, return_inverse=True)
    distinct = cells.take(firsts, axis=1)
    repeats_alike = (distinct.take(numbers.ravel(), axis=1) == cells).all(axis=1)
    distinct.sort(axis=1)
    is_alike[is_alike] = repeats_alike & (distinct[:, 1:] != distinct[:, :-1]).all(axis=1)
    return is_alike
