"""Traces a `scan` or a `while_loop` as one step of the tape.

Where that would not do what the Python loop does, it asks for a new trace with the loop unrolled.
"""

from __future__ import annotations

import operator
import reprlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any

import numpy as np

from ... import ops
from ...arrays.vectors import Rolled
from ...arrays.vectors.single import memory, trace
from ...support.callers import user_line
from ...support.observer import passes_check, report_escape
from ...support.origins import DOUBLE, NUMPY, VALUE
from ...support.sizes import TraceTooLarge
from ...tracing.nodes import condition
from ...tracing.recorder import Refused
from ...tracing.state.watch import Watch
from ...tracing.vectors.loop import Course, refuse_unless_it_fits
from ...tracing.vectors.replay import cut_short, unless_compared
from ...tracing.vectors.rolling import EVERY_LOOP, UnrollLoop, current_rolling
from ...tracing.vectors.turn import Turn, one_turn, parts_of_loop
from ...value import Value, numbers_of
from ..forms.trees import leaves_of, map_leaves, with_leaves
from .pieces import LeafType, row_type

_MOST_TRIES = 4  # for a state's types to settle


def _name_of(step: Any) -> tuple[Any, str]:
    """The same for a loop in each run of the function, although its step is a new closure."""
    return getattr(step, "__code__", type(step)), user_line()


def stays_rolled(step: Any) -> bool:
    rolling = current_rolling()
    return bool(
        rolling and not any(x in rolling.python_loops for x in (EVERY_LOOP, _name_of(step)))
    )


def is_cut_short(step: Any) -> bool:
    return (loops := cut_short.get()) is not None and _name_of(step) in loops


def pair_from(result: Any) -> Any:
    if not (isinstance(result, tuple | list) and len(result) == 2):
        raise TypeError(
            f"scan's step must return a pair, (state, output), got {reprlib.repr(result)}. If it "
            "has no output, return (state, None)."
        )
    return result


def rolled_scan(step: Callable[..., Any], state: Any, xs: Any, length: int) -> tuple[Any, Any]:
    with _or_else_unrolled(step):
        state, outputs, _ = _Tracer(step, xs).run(state, Course(length))
    return state, outputs


def rolled_while(
    test: Callable[[Any], Any], step: Callable[[Any], Any], state: Any, most: int
) -> tuple[Any, Any]:
    """The last state, and whether the loop came to its end."""
    with _or_else_unrolled(step, test):
        tracer = _Tracer(lambda state, _: (step(state), None), None, test, _name_of(step))
        state, _, goes_on = tracer.run(state, Course(most, is_open=True))
    return state, condition(ops.equal, (goes_on, 0.0))


@contextmanager
def _or_else_unrolled(step: Any, *others: Any) -> Iterator[None]:
    """An error may be the function's own. If so, the Python loop will raise it again."""
    rolling, name, watch = trace(), _name_of(step), Watch([step, *others])
    draws = rolling.step.n_draws if rolling.step else 0
    if watch.reach.obstacle:
        raise UnrollLoop(name)
    rolling.rolled_loops.add(name)
    try:
        yield
    except TraceTooLarge:
        raise
    except Exception:
        raise memory().unrolled or UnrollLoop(name) from None
    writes, places, _ = watch.changes()
    if writes or places or (rolling.step and rolling.step.n_draws > draws):
        raise UnrollLoop(name)


class _Tracer:
    """Before the user's states come two of ours: whether to go on, and whether all checks held."""

    def __init__(self, step: Any, xs: Any, test: Any = None, name: Hashable = None) -> None:
        self.step, self.xs, self.test, self.name = step, xs, test, name or _name_of(step)
        self.rolling, self.row_types = trace(), list(map(row_type, leaves_of(xs)))
        pairs = zip(self.row_types, leaves_of(xs), strict=True)
        self.stacks = [x for kind, array in pairs for x in kind.stacks_of(array)]

    def run(self, state: Any, course: Course) -> tuple[Any, Any, Any]:
        """The last state, the outputs, and whether the loop would go on."""
        rolling, types = self.rolling, list(map(LeafType.of, leaves_of(state)))
        goes_on = _truth(self.test(state)) if self.test else 1.0
        for _ in range(_MOST_TRIES):
            first, n_guards = [goes_on, 1.0, *_nodes_of(types, state)], len(rolling.guards)
            with one_turn(rolling, self.name) as turn:
                new, outputs = self._record(turn, state, types, first)
                new_goes_on = _truth(self.test(new)) if self.test else 1.0
                checks = _taken_checks(turn, n_guards)
                later = leaves_of(map_leaves(lambda _, x: x, state, new))  # in the state's order
                joined = list(map(LeafType.joined_with, types, map(LeafType.of, later)))
                if joined != types:
                    types = joined
                    continue
                all_hold = reduce(ops.minimum, checks, turn.inputs[1])
                if checks and self.test:  # or else a failure might go on for ever
                    new_goes_on = ops.select(unless_compared(1.0 - all_hold), 0.0, new_goes_on)
                made = [new_goes_on, all_hold, *_nodes_of(types, later)]
                output_types = list(map(LeafType.of, leaves_of(outputs)))
                made += _nodes_of(output_types, outputs)
                if course.is_open:
                    course = course._replace(
                        width=sum(rolling.length_of(x) or 1 for x in turn.inputs)
                    )
                loop, shared = turn.as_loop(made, len(first), len(self.stacks), course)
            break
        else:
            raise UnrollLoop(self.name)

        sizes = [x or 1 for x in loop.output_lengths[len(first) : len(made)]]
        refuse_unless_it_fits(course.most * sum(sizes))
        node = rolling.moved(loop, *first, *self.stacks, *shared, float(course.most))
        rolling.origins.mark([node], DOUBLE)
        goes_on, all_held, *parts = parts_of_loop(rolling, node, range(len(made)))
        if checks and not passes_check(condition(ops.not_equal, (all_held, 0.0))):
            report_escape("fails a check inside a loop", spoils=True)
            raise Refused
        rest = iter(parts)
        last = with_leaves(state, [kind.leaf_from(rest) for kind in types])
        outputs = with_leaves(
            outputs, [kind.array_from(rest, course.most) for kind in output_types]
        )
        return map_leaves(lambda _, x: x, new, last), outputs, goes_on

    def _record(self, turn: Turn, state: Any, types: list[LeafType], first: list[Any]) -> Any:
        """The leaves begin with the first turn's numbers, as far as those are known."""
        origins = self.rolling.origins
        lengths = [None, None, *[x for kind in [*types, *self.row_types] for x in kind.lengths]]
        for length, x in zip(lengths, [*first, *self.stacks], strict=True):
            node = turn.new_input(length, numbers_of([x])[0])
            origins.mark([node], origins.of([x]) | NUMPY * (len(turn.inputs) > len(first)))
        if origins.depth:  # a state that starts as a float is likely to become a `Value`
            origins.mark(turn.inputs[: len(first)], VALUE)
        nodes = iter(turn.inputs[2:])
        state = with_leaves(state, [_marked(kind.leaf_from(nodes)) for kind in types])
        rows = [kind.leaf_from(nodes) for kind in self.row_types]
        before = [list(x.flat) for x in rows if _is_short_array(x)]
        result = pair_from(self.step(state, with_leaves(self.xs, rows)))
        after = [list(x.flat) for x in rows if _is_short_array(x)]
        is_same = all(all(map(operator.is_, *pair)) for pair in zip(before, after, strict=True))
        if not is_same or any(x.was_written for x in rows if isinstance(x, Rolled)):
            raise UnrollLoop(self.name)  # it has written to `xs`
        return result


def _is_short_array(thing: Any) -> bool:
    return issubclass(type(thing), np.ndarray)


def _marked(leaf: Any) -> Any:
    if _is_short_array(leaf):
        trace().origins.mark([x for x in leaf.flat if isinstance(x, Value)], NUMPY)
    return leaf


def _nodes_of(types: Sequence[LeafType], tree: Any) -> list[Any]:
    pairs = zip(types, leaves_of(tree), strict=True)
    return [node for kind, leaf in pairs for node in kind.nodes_of(leaf)]


def _truth(answer: Any) -> Any:
    """A condition's answer as the number 1 or 0."""
    (node,) = LeafType.of(answer).nodes_of(answer)
    return node if getattr(node, "_is_condition", False) else ops.not_equal(node, 0.0)


def _taken_checks(turn: Turn, since: int) -> list[Value]:
    """Those that depend on the turn are no guards of the trace, but the loop's own business."""
    guards = turn.rolling.guards
    own = [x.condition for x in guards[since:] if turn.varies(x.condition)]
    guards[since:] = [x for x in guards[since:] if not turn.varies(x.condition)]
    return own
