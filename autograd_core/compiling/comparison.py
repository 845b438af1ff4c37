"""Runs the function once on real floats, and checks that its trace gave the same."""

from __future__ import annotations

import contextlib
import copy
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from ..arrays.vectors.plain_floats import NeedsAGraph, by_whole_arrays
from ..calculus.derivatives import Derivative, Differentiation
from ..calculus.forms import Array, Container, Form, common_form, size_of
from ..calculus.forms.results import flatten_result, flatten_stored
from ..support.limits import nudged
from ..tape.structure import Floats
from ..tracing.checking.agreement import DISAGREES, agrees, are_close, has_singles, on_floats
from ..tracing.leftovers import Leftovers
from ..tracing.recorder import Recorder, Untraceable
from ..tracing.state.logs import Write
from ..tracing.state.reach import Reach
from ..tracing.state.watch import Watch
from ..tracing.vectors.replay import cut_short
from ..value import numbers_of
from .call import Call, with_float_variables

# Where Python raises one of these, IEEE arithmetic has an answer, or the function needs `Value`s.
_EXCUSED = (ArithmeticError, AttributeError, TypeError, np.linalg.LinAlgError, NeedsAGraph)
_FEW_ULP = 2.0**-50
# NumPy holds several whole arrays at once, where compiled code holds a few rows of each.
_LARGEST_ARRAY = 50_000_000


class WritesDiffer(Exception):
    """A derivative's function stores other things on floats. Its plain call is not on floats."""


class FloatsChangeMore(Exception):
    """The run on floats changed a place that the trace did not, such as a cache by type."""


class _NoAnswer(Exception):
    """Floats cannot say."""


@dataclass
class Comparison:
    call: Call
    watch: Watch
    recorder: Recorder
    built: Differentiation
    writes: list[Write]
    stored: list[Any]
    stored_form: Form
    carried: list[Any]  # the new weights, and the like
    _outcome: list[float] = field(default_factory=list)  # the same, on floats

    @property
    def is_possible(self) -> bool:
        fits = getattr(self.recorder, "largest_array", 0) <= _LARGEST_ARRAY
        return fits and not self.recorder.differs_from_floats

    def agreed_form(self, found: Floats | None) -> Form | None:
        """The form of the path's result, as floats give it; or None if that is as traced.

        It raises if the two disagree. Whatever the run on floats wrote is taken back. `found`
        are the trace's numbers, if they are at hand.
        """
        if not (loops := getattr(self.recorder, "rolled_loops", None)):
            return self._agreed_form(found)
        token = cut_short.set(loops)
        try:
            return self._agreed_form(None) if self._branches_alike() else None
        finally:
            cut_short.reset(token)

    def _branches_alike(self) -> bool:
        """Whether Python would go the same way, with the loops cut short."""
        branches = [x for x in self.recorder.guards if not x.is_check]
        try:
            outcomes = self.recorder.numbers([x.condition for x in branches])
        except IndexError:
            return False
        return np.array_equal(outcomes, [x.outcome for x in branches])

    def _agreed_form(self, found: Floats | None) -> Form | None:
        is_derivative = isinstance(self.call.function, Derivative)
        nodes = self.built.values[: self.built.start or None]
        try:
            result, made = self._run(self._float_arguments())
            if found is None:
                found = self.recorder.numbers([*nodes, *self.stored])
        except (_NoAnswer, IndexError):  # compiled code refuses an index only if it is used
            if self.carried:
                raise Untraceable(DISAGREES) from None
            return None
        numbers, form = _flat(result)
        stored, stored_form = flatten_stored(tuple([x.value for x in made]), self.watch.reach.seen)
        is_alike = list(map(_target, made)) == list(map(_target, self.writes))
        is_alike = is_alike and bool(common_form(stored_form, self.stored_form))
        if is_derivative:
            form = self.built.form
        elif self.recorder.origins.variables and len(numbers) == len(found) - len(stored):
            # An inner derivative's limits are judged at each compiled call.
            numbers = np.where(np.isnan(numbers), found[: len(numbers)], numbers)
        if is_alike and common_form(form, self.built.form) and self._leaves_the_same_weights():
            if self._agrees([*nodes, *self.stored], np.append(numbers, numbers_of(stored)), found):
                return Container(tuple, (stored_form, form), (0, 1)) if made else form
        if is_derivative and self._agrees(nodes, numbers):
            raise WritesDiffer
        if is_derivative:
            self._refuse_if_grad_is_wrong(numbers)
        raise Untraceable(DISAGREES)

    def _leaves_the_same_weights(self) -> bool:
        """The two backward passes add in different orders, and a sum near 0 keeps no digits."""
        found, expected = np.array(numbers_of(self.carried)), np.array(self._outcome)
        allowed = 1e-8 * np.abs(found).max(initial=0.0)
        return (
            not len(found)
            or are_close(found, expected, allowed)
            or self._agrees(self.carried, expected)
        )

    def _agrees(self, nodes: list[Any], expected: Floats, found: Floats | None = None) -> bool:
        def uses_singles() -> bool:
            given = Reach([self.call.arguments, self.call.keywords])
            return has_singles(self.watch.reach) or has_singles(given)

        return agrees(self.recorder, nodes, expected, uses_singles, found)

    def _float_arguments(self, step: float = 0.0) -> list[Any]:
        """For a derivative, what its function receives, with floats in place of the variables."""
        function, arguments = self.call.function, list(self.call.arguments)
        if isinstance(function, Derivative):
            plain: Any = with_float_variables(function, self.call.arguments, self.call.shortest)
            for position in function.positions(len(arguments)):
                arguments[position] = _as_received(copy.deepcopy(plain[position]), step)
        return arguments

    def _run(self, arguments: list[Any]) -> tuple[Any, list[Write]]:
        function, keywords = self.call.function, self.call.keywords
        if isinstance(function, Derivative):
            arguments = [x for i, x in enumerate(arguments) if i != 1 or function.kind != "hvp"]
            function = function.__wrapped__
        is_rolled = getattr(self.recorder, "has_rolled", False)
        try:
            whole = by_whole_arrays() if is_rolled else contextlib.nullcontext()
            with on_floats(), whole, self.recorder.step.trial(self._outcome):
                result = function(*arguments, **keywords)
        except (Exception, NeedsAGraph) as error:
            self._take_back()
            is_excused = isinstance(error, _EXCUSED) or "math domain" in str(error)
            is_excused |= isinstance(error, ValueError) and "expected a " in str(error)  # from 3.14
            is_excused |= cut_short.get() is not None  # what the loops give is then not all real
            if (is_excused and not self.carried) or function is not self.call.function:
                raise _NoAnswer from None
            raise Untraceable(DISAGREES) from error
        made = self._take_back()
        if np.iscomplexobj(result) if isinstance(result, complex | np.ndarray) else False:
            raise _NoAnswer
        return result, made

    def _take_back(self) -> list[Write]:
        """The writes of the run just made. Among other threads', those are the ones foreseen."""
        changes = self.watch.changes()
        made = changes.writes
        if changes.is_shared:
            foreseen, made = Counter(self._foreseen()), []
            for write in changes.writes:
                leaves, _ = flatten_stored(write.value, self.watch.reach.seen)
                if foreseen[key := _key(write, numbers_of(leaves))] > 0:
                    foreseen[key] -= 1
                    made.append(write)
        Leftovers(self.watch, Recorder()).take_back(changes._replace(writes=[]))
        for write in reversed(made):
            write.take_back()
        is_plain_call = not isinstance(self.call.function, Derivative)
        if changes.places and is_plain_call and not changes.is_shared:
            raise FloatsChangeMore(changes.places[0].misuse)
        return made

    def _foreseen(self) -> Iterator[Any]:
        parts = cast(Container, self.stored_form).parts
        ends = np.cumsum([size_of(part) for part in parts], dtype=int)
        return map(_key, self.writes, np.split(self.recorder.numbers(self.stored), ends))

    def _refuse_if_grad_is_wrong(self, expected: Floats) -> None:
        """Without `jit`, the derivative would be of some other function than the one on floats."""
        derivative: Any = self.call.function
        try:
            with on_floats():
                built = derivative.build(self.call.arguments, self.call.keywords)
        finally:
            self._take_back()
        found = np.array(numbers_of(built.values[: built.start or None]))
        with contextlib.suppress(_NoAnswer):
            others = [self._float_arguments(x) for x in (-_FEW_ULP, _FEW_ULP)]
            nearby = [_flat(self._run(x)[0])[0] for x in others]
            allowed = 1e-9 * abs(found) + 4.0 * sum(abs(x - expected) for x in nearby)
            if not np.isfinite(expected).all() or are_close(found, expected, allowed):
                return
            with contextlib.suppress(_NoAnswer, ValueError):  # a list's floats are not NumPy's
                if are_close(found, _flat(self._run(list(self.call.arguments))[0])[0], allowed):
                    return
            at = int(np.argmax(abs(found - expected)))
            raise ValueError(
                f"{derivative.__name__} would be wrong: the function gives {expected[at]:.12g} on "
                f"floats, but {found[at]:.12g} on the Values that differentiation passes it. Look "
                "for a test of type, such as isinstance(x, float) or pd.isna(x), or for an array "
                "made by np.array([...]), which hides its Values: use autograd_core.array."
            )


def _target(write: Write) -> tuple[Any, ...]:
    return write.action, write.place.identity


def _key(write: Write, numbers: Any) -> tuple[Any, ...]:
    """With its numbers to a few digits, since floats and nodes may round differently."""
    return *_target(write), np.array(numbers, np.float32).tobytes()


def _flat(result: Any) -> tuple[Floats, Form]:
    if type(result) is np.ndarray and result.dtype == float:  # it may be long
        return result.ravel(), Array(result.shape)
    if type(result) is tuple and result:
        numbers, forms = zip(*map(_flat, result), strict=True)
        return np.concatenate(numbers), Container(tuple, forms, tuple(range(len(forms))))
    leaves, form = flatten_result(result)
    return np.array(numbers_of(leaves), np.float64), form


def _as_received(x: Any, step: float) -> Any:
    if isinstance(x, list) and all(type(item) is float for item in x):
        x = np.array(x)
    if step and isinstance(x, float | np.ndarray):
        moved = nudged(np.atleast_1d(x), step)
        return moved if np.ndim(x) else type(x)(moved.item())
    return x
