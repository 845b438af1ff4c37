"""A way to write a loop once, and run it on floats or as machine code.

A *routine* is a function `(loop, operands) -> results` with no `if`. Each kind of number brings
its own `loop`: Python's for floats, and a machine loop for registers.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

# state -> the next state, whose first number is 1 if it is the last, and otherwise 0.
Turn = Callable[[list[Any]], list[Any]]
Loop = Callable[[Turn, list[Any], int], list[Any]]  # (turn, state, most turns) -> the last state
Routine = Callable[[Loop, Sequence[Any]], list[Any]]


def loop_on_floats(turn: Turn, state: list[Any], most: int) -> list[Any]:
    for _ in range(most):
        if state[0]:
            break
        state = turn(state)
    return state
