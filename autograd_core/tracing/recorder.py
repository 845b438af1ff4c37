"""`Recorder`: the observer that keeps a function's operations and branches while it runs."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from operator import is_not
from typing import Any, NamedTuple

import numpy as np

from .. import ops
from ..backward import topological_order
from ..rule import Primitive
from ..support.callers import is_library, user_line
from ..support.origins import VALUE, Origins
from ..support.sizes import TraceTooLarge
from ..value import Value, make_node, next_serial, numbers_of, record
from .nodes import Traced, condition
from .pins import Pinnable

MAX_OPERATIONS = 2_000_000
MAX_OPERANDS = 20_000_000
USE_SCAN = (
    "write it with autograd_core.scan or while_loop, whose body is traced only once:\n\n"
    "    def step(state, x):\n        ...\n        return state, output\n\n"
    "    state, outputs = scan(step, state, xs)\n"
)
_OPPOSITES = {ops.less: ops.less_equal, ops.less_equal: ops.less}


class Retrace(BaseException):
    """Ends an attempt to trace. It is no `Exception`, so that the function cannot catch it."""


class Refused(BaseException):
    """Ends the trace. It is no `Exception`, so that the function cannot catch it."""


class Unfinished(ValueError):
    """A loop ran out of steps. Compiled code has found that, so Python need not run them again."""


class EagerWarning(UserWarning):
    """Something could not be compiled, so it runs as plain Python: correctly, but slowly.

    The message names the cause and, where it can, the line. To make it an error instead:

    >>> import warnings
    >>> from autograd_core import EagerWarning
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", EagerWarning)  # then call your function here
    """


class Guard(NamedTuple):
    """A branch that Python took. The trace holds for the inputs that take it again."""

    condition: Value
    outcome: bool
    line: str
    is_check: bool = False  # from `require`: the other way is an error, and no path
    way: bool = True  # that Python took, of which `condition` may be the opposite


class Recorder:
    __slots__ = (
        *("checkpoint", "ends", "escape", "factored", "guards", "made", "operands", "tables"),
        *("gives_bools", "inputs", "is_spoiled", "journal", "may_print", "origins", "since"),
        *("_serials", "differs_from_floats", "singles", "step"),
    )

    def __init__(self) -> None:
        self.since, self.origins = next_serial(), Origins(next_serial)
        self.checkpoint = MAX_OPERATIONS  # in operands
        self.escape: str | None = None  # the first thing done that a tape cannot repeat
        self.is_spoiled = False  # by one that did not get the plain call's answer either
        self.differs_from_floats = False  # rightly, as when slopes steer a solver's steps
        self.may_print = self.gives_bools = False  # whether the code prints, or tests `is True`
        self.journal: dict[int, tuple[Value, float, float]] = {}  # edited nodes, as they were
        self.factored: dict[Any, Any] = {}  # see matrices/algorithms.py
        self.tables: dict[Any, Any] = {}  # see lookup.py
        self.singles: dict[int, Value] = {}  # see singles.py
        self.step: Any = None  # see steps/
        self.guards: list[Guard] = []
        self.inputs: list[Value] = []
        self.made: list[Value] = []
        self.operands: list[Value | float] = []  # those of each node made, end to end
        self.ends: list[int] = []  # where each node's stop
        self._serials: set[int] = set()

    def add(self, node: Value, operands: Sequence[Value | float]) -> None:
        if type(node) is Value:
            node.__class__ = Traced
        if self.step and self.step.versions:
            operands = self._with_versions(node, operands)
        self.made.append(node)
        self.operands += operands
        self.ends.append(end := len(self.operands))
        if end > self.checkpoint:
            self.take_stock()

    def _with_versions(self, node: Value, operands: Sequence[Value | float]) -> Sequence[Any]:
        if any(map(is_not, current := self.step.current(operands), operands)):
            inputs = tuple([x for x in current if type(x) is not float])
            node._edges = tuple(current), inputs, node.partials
        return current  # type: ignore[no-any-return]

    def share_repeats(self, start: int, shared: Iterable[Value]) -> None:
        """Of the nodes from `start` on that follow from `shared` alone, keep one of each kind."""
        same, firsts = {x._serial: x for x in shared}, dict[Any, Value]()
        for node, a, b in zip(
            self.made[start:], self.ends[start - 1 :], self.ends[start:], strict=False
        ):
            given: Any = [same.get(getattr(x, "_serial", -1), x) for x in self.operands[a:b]]
            self.operands[a:b] = given
            if all(type(x) is float or x._serial in same for x in given):
                key = node._rule, *[x.hex() if type(x) is float else x._serial for x in given]
                same[node._serial] = firsts.setdefault(key, node)

    def take_stock(self) -> None:
        if len(self.operands) > MAX_OPERANDS or len(self.made) > MAX_OPERATIONS:
            raise TraceTooLarge(
                f"the trace passed its limit of {MAX_OPERATIONS:,} operations or "
                f"{MAX_OPERANDS:,} operands at {user_line()}. If that loop is meant to end, "
                f"{USE_SCAN}"
            )

    def add_guard(self, condition: Value, outcome: bool) -> None:
        guard = Guard(condition, outcome, user_line(), way=outcome)
        if not outcome and (opposite := _OPPOSITES.get(condition._rule)):  # type: ignore[arg-type]
            # A nan fails `a < b` too, but NumPy's floats may then do what its objects do not.
            if opposite.forward(*reversed(condition._operand_numbers)):
                flipped = record(opposite, condition._operands[::-1])
                guard = guard._replace(condition=flipped, outcome=True)
        self.guards.append(guard)

    def add_check(self, condition: Value) -> None:
        self.guards.append(Guard(condition, True, user_line(), is_check=True))

    def compare(self, rule: Primitive, operands: Sequence[Value | float], is_numpy: bool) -> Any:
        answer = condition(rule, operands, is_numpy)
        if self.gives_bools and not is_library(sys._getframe(2), ("autograd_core", "nn")):
            return answer._plain_type(bool(answer))
        return answer

    def repeat(self, rule: Primitive, operands: Sequence[Value | float]) -> Value:
        """A node with no gradient, for a rule with any number of operands."""
        inputs = tuple([x for x in operands if isinstance(x, Value)])
        number = rule.value(*numbers_of(operands))
        return make_node(Value, rule, number, tuple(operands), inputs, (0.0,) * len(inputs))

    def spoil(self, what: str) -> None:
        self.escape, self.is_spoiled = self.escape or what, True

    def note_edit(self, node: Value) -> None:
        """Its `.data`, or the `.grad` of each leaf behind it, is about to change."""
        for x in topological_order([node]):
            if x._serial < self.since and (x is node or not x._rule):
                self.journal.setdefault(x._serial, (x, x._number, x.grad))

    def is_blind_to(self, node: Value) -> bool:
        return False

    def is_float(self, node: Value) -> bool:
        """Whether the plain call has a float here, whose number we know."""
        return not self.origins.of([node]) & VALUE

    def owns(self, thing: Any) -> bool:
        """Whether this node or stand-in is of this trace, and not another thread's."""
        if isinstance(thing, Pinnable):
            return thing._source.observer is self
        if not isinstance(thing, Value):
            return thing._rolling is self
        if len(self._serials) < len(self.made) + len(self.inputs):
            self._serials = {x._serial for x in (*self.inputs, *self.made)}
        return thing._serial in self._serials

    def plain(self, thing: Any) -> Any:
        """What one of this trace's nodes or stand-ins stands for."""
        if isinstance(thing, Pinnable):
            return thing._exact
        return thing._plain_type(self.numbers([thing]).item())

    def numbers(self, nodes: Sequence[Value | float]) -> Any:
        return np.array(numbers_of(nodes), np.float64)

    @staticmethod
    def gathered(nodes: Sequence[Value | float], walk: Iterable[tuple[Value, Any, Any]]) -> Any:
        """The numbers of `nodes`, end to end, from a `walk` that gives what each node holds."""
        wanted = {x._serial for x in nodes if isinstance(x, Value)}
        held = {node._serial: x for node, _, x in walk if node._serial in wanted}
        parts = [held[x._serial] if isinstance(x, Value) else x for x in nodes]
        return np.concatenate([[], *parts], axis=None)


class Untraceable(Exception):
    """The function does something that a tape cannot repeat. The message says what and where."""
