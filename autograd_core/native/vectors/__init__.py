"""Compiling a tape whose long arrays are rolled, as passes over their rows.

The steps, in order:

    graph.py     drops repeats, and the moves that need not be made
    care.py      finds what must round as eager code does, and adds the status
    unread.py    spares work on a value that need only be finite
    staging.py   orders the work in stages, and chooses the vectors to store
    phrasing.py  cuts a pass's row work into short loops
    tiles.py     adds the loads and writes around those
    chunks.py    divides a pass's rows among threads
    program.py   lists it all as scripts, at the places that memory.py gives
    kernels.py   compiles the loops, and what they need of routines.py and driver.py
    stages.py    runs the scripts

A loop is one routine, which loop_plans.py plans and loop_code.py writes. The passes in its body,
and those over wide arrays, are written whole by nests.py. A body is made quicker by stencils.py,
and by turn_lanes.py with loop_tiles.py.

costs.py has the estimates that guide them, and exact_exp.py an `exp` that rounds as libm's does.
"""

from ...tracing.vectors.replay import COMPILED_LOOPS
from .lone_loop import run_alone
from .stages import Stages

COMPILED_LOOPS.append(run_alone)

__all__ = ["Stages"]
