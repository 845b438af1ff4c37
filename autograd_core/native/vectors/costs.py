"""Estimates of what each step costs, in vector instructions, and the sizes chosen from them.

None depends on the number of threads, so the order of a sum does not.
"""

from __future__ import annotations

from ... import ops
from ...rule import Primitive
from ..codegen.lowering import is_quick, needs_python
from .care import PLAIN_CHAIN
from .unread import BOUNDS

CHEAP_TO_REPEAT = 24  # row work that takes about as long as writing a vector and reading it back
FEW_VECTORS = 4  # that a pass may have earlier ones store for it

SHORTEST_PHRASE, LONGEST_PHRASE = 24, 64
MOST_COMPILED = 2500  # in all the phrases of a program, for about a quarter of a second in LLVM

WORK_A_PREFETCH, MOST_PREFETCHES = 16, 4
CACHED_CELLS = 32_768  # a vector no longer than this is likely to be near at hand
TILE_CELLS = 3000  # so that a tile's vectors stay in the first cache
FEWEST_TILE_ROWS, MOST_TILE_ROWS = 64, 256

# These count rows times instructions, of which a core does some ten to the nanosecond.
CHUNK_WORK = 800_000
LEAST_SHARED_WORK = 1_500_000
PIECE_WORK = 100_000_000  # between looks for Ctrl-C
MOST_CHUNK_ROWS = 8192  # so that a sum's rounding errors stay small
LOAD_OR_STORE = 4
SCALAR_STEP = 30
PYTHON_CALL = 5000

_ALSO_QUICK = {PLAIN_CHAIN, ops.chain, *BOUNDS.values()}


def size_of(rule: Primitive) -> int:
    return 1 if is_quick(rule) or rule in _ALSO_QUICK else 25


def weight_of(rule: Primitive) -> int:
    """`size_of` is for the compiler's time, and this for the code's. A move is a few steps."""
    if hasattr(rule, "kind"):
        return 10
    return PYTHON_CALL if needs_python(rule) else size_of(rule)
