"""The rule of a root: its value comes from a search, and its partials do not.

Where f(x, θ) = 0, differentiating gives f_x · dx + f_θ · dθ = 0, so dx/dθ = −f_θ / f_x: the
implicit function theorem. Like any other partial, that runs on every kind of number, and so it can
be differentiated again, and compiled.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from operator import is_
from typing import Any, NamedTuple

from ... import ops
from ...rule import Primitive, flat
from ...support.observer import unobserved
from ...support.pickles import rebuild, stored
from ...tape.activity import activity_of
from ...tape.passes import evaluate
from ...tape.scalar import Scalar
from ...tape.sweep import add_up, reverse_sweep, times
from ...value import Value
from .root_search import EPSILON, Linearised, Vector, search, solve

_ROUNDING = 8 * EPSILON  # of one step, with room for functions that are a few ulps out


@stored
class Equation(NamedTuple):
    """f(x, θ) as a tape. Slots count through x, θ, the fixed exponents and then the steps."""

    n_unknowns: int
    n_parameters: int
    exponents: tuple[float, ...]
    steps: tuple[tuple[int, Primitive, tuple[int, ...]], ...]
    residuals: tuple[int, ...]

    def sweep(
        self, x: Vector, parameters: Sequence[Any], wanted: Iterable[int] = ()
    ) -> tuple[Vector, list[dict[int, Any]]]:
        """Each slot's value, and each residual's slopes for x, the `wanted` slots and the steps."""
        values = [*x, *parameters, *self.exponents]
        first = len(values)
        values += evaluate(self.steps, values.__getitem__).values()
        activity = activity_of(self.steps, first, *range(len(x)), *wanted)

        def edges(slot: int) -> Iterable[tuple[int, Any]]:
            _, rule, operands = self.steps[slot - first]
            active = activity.positions(slot)
            slopes = rule.slopes([values[i] for i in operands], values[slot], active)
            return zip([operands[i] for i in active], slopes, strict=True)

        return values, [
            reverse_sweep(slot, activity.sweep_order(slot).tolist(), edges)
            if slot in activity
            else {}
            for slot in self.residuals
        ]

    def residuals_at(self, x: Vector, parameters: Sequence[Any]) -> Vector:
        values = [*x, *parameters, *self.exponents]
        values += evaluate(self.steps, values.__getitem__).values()
        return [values[slot] for slot in self.residuals]

    def linearised(self, parameters: Sequence[Any], x: Vector) -> Linearised:
        values, rows = self.sweep(x, parameters)
        # Each step rounds its result, and its cotangent carries that error to the residual.
        sizes = [[abs(times(slope, values[slot])) for slot, slope in row.items()] for row in rows]
        return Linearised(
            [values[slot] for slot in self.residuals],
            [[row.get(i, 0.0) for i in range(len(x))] for row in rows],
            [_ROUNDING * add_up([0.0, *terms]) for terms in sizes],
        )


class _LastAnswer:
    """Spares a repeat of the last call: rules are asked for one unknown or partial at a time."""

    def __init__(self, function: Callable[..., Vector]) -> None:
        self.function = function
        self.last: tuple[Sequence[Any], Vector] = (), []

    def __call__(self, *numbers: Any) -> Vector:
        known, answer = self.last
        if not (known and all(map(is_, known, numbers))):
            answer = self.function(*numbers)
            self.last = numbers, answer
        return answer


class Solver:
    """An equation's rules, one for each unknown. The operands are the guess, any bracket, and θ."""

    def __init__(self, equation: Equation, is_bracketed: bool) -> None:
        self.equation, self.is_bracketed = equation, is_bracketed
        self.first_parameter = equation.n_unknowns + 2 * is_bracketed
        self.on_floats = _LastAnswer(unobserved()(lambda *operands: self.search(operands)))
        self.rules = [self._rule(index) for index in range(equation.n_unknowns)]

    def search(self, operands: Sequence[Any]) -> Vector:
        n, first = self.equation.n_unknowns, self.first_parameter
        at = partial(self.equation.linearised, operands[first:])
        failure, x, _ = search(at, list(operands[:n]), operands[n:first])
        return [failure, *x]

    def slopes(
        self, index: int, operands: Sequence[Any], out: Any, positions: Sequence[int]
    ) -> Vector:
        """−f_θ / f_x: for a vector, row `index` of −f_x⁻¹ f_θ."""
        n, first = self.equation.n_unknowns, self.first_parameter
        x = [out if i == index else rule(*operands) for i, rule in enumerate(self.rules)]
        slots = [position - first + n if position >= first else None for position in positions]
        _, rows = self.equation.sweep(x, operands[first:], filter(None, slots))
        transposed = [[row.get(i, 0.0) for row in rows] for i in range(n)]
        (weights,), _ = solve(transposed, [-float(i == index) for i in range(n)])
        pairs = list(zip(weights, rows, strict=True))
        return [
            add_up([times(w, row[slot]) for w, row in pairs if slot in row] or [0.0])
            for slot in slots
        ]

    def _rule(self, index: int) -> RootRule:
        positions = range(self.first_parameter + self.equation.n_parameters)
        every_slope = _LastAnswer(lambda *xs: self.slopes(index, xs[:-1], xs[-1], positions))

        def value(*operands: Any) -> Any:
            """nan where the search fails. `root` follows it with a check."""
            leader = next((x for x in operands if isinstance(x, Scalar)), None)
            failure, *x = (
                leader._run(self.search, operands)
                if leader is not None
                else self.on_floats(*operands)
            )
            return ops.select(failure, math.nan, x[index])

        def slope(position: int, *numbers: Any) -> Any:
            if any(isinstance(x, Value) for x in numbers):  # a node is never reused
                return self.slopes(index, numbers[:-1], numbers[-1], [position])[0]
            return every_slope(*numbers)[position]

        partials = [flat if i < self.first_parameter else partial(slope, i) for i in positions]
        return RootRule("root", value, tuple(partials), form=value, solver=self, index=index)


@dataclass(frozen=True, eq=False, repr=False, slots=True, kw_only=True)
class RootRule(Primitive):
    solver: Solver
    index: int  # of its unknown

    @property
    def inner_rules(self) -> set[Primitive]:
        return {rule for _, rule, _ in self.solver.equation.steps}

    def slopes(self, operands: Sequence[Any], output: Any, positions: Sequence[int]) -> Vector:
        return self.solver.slopes(self.index, operands, output, positions)

    def __reduce__(self) -> tuple[Any, ...]:
        return rebuild, ("_rule_for", self.solver.equation, self.solver.is_bracketed, self.index)


# Code is cached by its rules, so equal equations must get the same ones.
solver_for = lru_cache(maxsize=1024)(Solver)


def _rule_for(equation: Equation, is_bracketed: bool, index: int) -> RootRule:
    return solver_for(equation, is_bracketed).rules[index]
