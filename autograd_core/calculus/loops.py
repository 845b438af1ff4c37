"""`scan` and `while_loop`. Each is a Python loop, which `jit` keeps rolled where it can."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice, repeat
from typing import Any

import numpy as np

from ..rule import REAL_TYPES
from ..support.labels import is_labelled
from ..support.observer import passes_check
from ..support.value_array import adopted
from ..support.vectors import StandIn
from ..tape.scalar import Scalar
from ..tracing.recorder import Unfinished
from ..tracing.vectors.replay import FIRST_TURNS, cut_short
from ..value import Value
from .forms.trees import leaves_of, map_leaves, with_leaves
from .vectors.rolled_loops import is_cut_short, pair_from, rolled_scan, rolled_while, stays_rolled

Step = Callable[[Any, Any], tuple[Any, Any]]


def scan(step: Step, state: Any, xs: Any = None, length: int | None = None) -> tuple[Any, Any]:
    """Loop over the rows of `xs`, carrying a state from each turn to the next.

    It gives the last state, and the outputs stacked along a new first axis. With no turns, the
    outputs are one empty array. States, rows and outputs may be numbers, arrays, None, or tuples,
    lists and dicts of them. Under `jit`, `step` is traced only once, however long the loop is.

    Args:
        step: The body of the loop. Each turn runs `state, output = step(state, x)`.
        state: The state before the first turn.
        xs: The data, with a row `x` for each turn. A list of numbers counts as one array.
        length: The number of turns, for a loop with no `xs`. Each `x` is then None.

    >>> from autograd_core import scan
    >>> total, running = scan(lambda total, x: (total + x, total + x), 0.0, [1.0, 2.0, 3.0])
    >>> float(total), running.tolist()
    (6.0, [1.0, 3.0, 6.0])
    """
    _refuse_unless_callable("scan's step", step)
    xs = _as_arrays(xs)
    length = _number_of_turns(xs, length)
    if length > 1 and stays_rolled(step):
        return rolled_scan(step, state, xs, length)
    turns = min(length, FIRST_TURNS) if is_cut_short(step) else length
    state, outputs = _copied(state), []
    for x in islice(_rows(xs), turns):
        state, output = pair_from(step(state, x))
        outputs.append(_copied(output))
    return state, _stacked(outputs, length) if outputs else np.empty(0)


def while_loop(
    condition: Callable[[Any], Any],
    step: Callable[[Any], Any],
    state: Any,
    max_steps: int = 1_000_000,
) -> Any:
    """Repeat `state = step(state)` while a condition holds, and give the last state.

    Under `jit` it is traced only once, however often it turns. Its derivatives are those of the
    turns that it made.

    Args:
        condition: A function of the state that says whether to go on.
        step: A function from one state to the next.
        state: The first state: a number, an array, None, or a tuple, list or dict of them.
        max_steps: The most turns to allow. A loop that needs more raises `ValueError`.

    >>> from autograd_core import while_loop
    >>> while_loop(lambda x: x < 100, lambda x: 2 * x, 3.0)
    192.0
    """
    _refuse_unless_callable("while_loop's condition", condition)
    _refuse_unless_callable("while_loop's step", step)
    max_steps = _count("while_loop's max_steps", max_steps)
    if type(state) is list and isinstance(last := state[-1] if state else None, Scalar):
        return last._while(condition, step, state, max_steps)  # in machine registers, for `root`
    if max_steps > 1 and stays_rolled(step):
        state, is_over = rolled_while(condition, step, state, max_steps)
    else:
        state, is_over = _copied(state), False
        for _ in range(min(max_steps, FIRST_TURNS) if is_cut_short(step) else max_steps):
            if is_over := not condition(state):
                break
            state = step(state)
        is_over = is_over or not condition(state)
    if not has_finished(is_over):
        raise Unfinished(
            f"while_loop's condition still holds after max_steps={max_steps:,} turns. Check that "
            "the loop can end, or allow it more steps."
        )
    return state


def has_finished(is_over: Any) -> bool:
    """For a caller that raises `Unfinished` if not. A loop that we cut short is excused."""
    return cut_short.get() is not None or passes_check(is_over)


def _refuse_unless_callable(name: str, function: object) -> None:
    if not callable(function):
        raise TypeError(f"{name} must be a function, got {function!r}")


def _count(name: str, number: Any) -> int:
    if isinstance(number, bool) or not isinstance(number, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, got {number!r}")
    if number < 0:
        raise ValueError(f"{name} must be at least 0, got {number}")
    return int(number)


def _holds_only_numbers(thing: Any) -> bool:
    if isinstance(thing, list | tuple):
        return all(type(x) is float or _holds_only_numbers(x) for x in thing)
    return isinstance(thing, (Value, *REAL_TYPES))


def _as_arrays(xs: Any) -> Any:
    """A list of numbers, or a list of such lists, is an array, whose rows the turns take."""
    if isinstance(xs, list | tuple):
        is_columns = isinstance(xs, tuple) and any(isinstance(x, list | tuple) for x in xs)
        if is_columns or not _holds_only_numbers(xs):
            return getattr(xs, "_make", type(xs))(map(_as_arrays, xs))
    elif isinstance(xs, Mapping):
        return {key: _as_arrays(x) for key, x in xs.items()}
    elif np.ma.is_masked(xs):
        raise TypeError("scan's xs has masked entries. Give them a value with .filled(value).")
    elif not (is_labelled(xs) or isinstance(xs, range | np.matrix | np.ma.MaskedArray)):
        return xs
    return adopted(np.asarray(xs))


def _number_of_turns(xs: Any, length: Any) -> int:
    arrays = leaves_of(xs)
    for array in arrays:
        if not (isinstance(array, np.ndarray) and array.ndim):
            raise TypeError(f"scan's xs must be arrays, with a row for each turn, got {array!r}")
    found = [len(array) for array in arrays]
    found += [] if length is None else [_count("scan's length", length)]
    if not found:
        raise TypeError("scan needs xs to go through, or else a length")
    if len(set(found)) > 1:
        named = "xs" if length is None else "xs and length"
        raise ValueError(f"scan's {named} must agree on the number of turns, got {found}")
    return found[0]


def _rows(xs: Any) -> Iterator[Any]:
    if xs is None:
        return repeat(None)
    if isinstance(xs, np.ndarray):
        return iter(xs)
    columns = zip(*leaves_of(xs), strict=True) if leaves_of(xs) else repeat(())
    return (with_leaves(xs, row) for row in columns)


def _copied(tree: Any) -> Any:
    """A step may update its state in place, which must change nothing else."""
    if tree is None or isinstance(tree, float | Value):
        return tree
    return map_leaves(lambda x: x.copy() if isinstance(x, np.ndarray) else x, tree)


def _stacked(outputs: Sequence[Any], length: int) -> Any:
    def stack(*pieces: Any) -> Any:
        if len(shapes := {getattr(x, "shape", ()) for x in pieces}) > 1:
            raise ValueError(f"scan's outputs must keep one shape, got {sorted(shapes)}")
        is_rolled = any(isinstance(x, StandIn) for x in pieces)
        made = np.stack(pieces) if is_rolled else np.array(pieces)
        if len(made) < length:  # cut short
            made = np.concatenate(
                [made, np.ones((length - len(made), *made.shape[1:]), made.dtype)]
            )
        return adopted(made)

    return map_leaves(stack, *outputs, name="scan's outputs")
