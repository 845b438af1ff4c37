"""`root`: trace an equation, solve it, and tie the answer to what the equation closes over."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ... import ops
from ...support.callers import user_line
from ...support.observer import current_observer, observed_by, report_escape, require, unobserved
from ...tape.passes import dependents, evaluate
from ...tape.rules import FIXED_POWERS
from ...tape.structure import Tape
from ...tape.variadics import without_variadics
from ...tracing.nodes import Traced
from ...tracing.reading import read_tape
from ...tracing.recorder import Recorder, Unfinished
from ...tracing.vectors.rolling import Unroll
from ...value import Value, numbers_of
from ..forms import Array, boxed, flatten_array, reader
from ..loops import has_finished, scan
from ..vectors.leaves import rolled_trace
from ..vectors.rolled_loops import stays_rolled
from .elimination import as_array, solver_by_loop
from .root_rule import Equation, solver_for
from .root_search import FEW_UNKNOWNS, NO_CONVERGENCE, NO_SIGN_CHANGE, Linearised, Vector, search
from .tangent import without_slope

MAX_UNKNOWNS = 50
_MOST_IN_ONE_STEP = 16  # where loops cannot stay rolled, as in `fit`
_HIGHEST_ORDER = 12  # of a derivative that is right, for a root that is no node of its own
_EXPONENTS = {rule: float(exponent) for exponent, rule in FIXED_POWERS.items()}


def root(f: Callable[[Any], Any], guess: Any = None, bracket: Any = None) -> Any:
    """Solve the equation `f(x) = 0`, and give an `x` that can be differentiated.

    There are derivatives with respect to whatever else `f` uses. They come from the equation
    itself, by the implicit function theorem, and not from the steps of the search.

    There is no tolerance to choose: the search ends when `f(x)` is as near to 0 as its rounding
    error allows. It raises `ValueError` if that takes more than 300 steps, if `f` does not change
    sign over the bracket, or if the slope of `f` is singular.

    Args:
        f: A function of the unknown, with as many results as there are unknowns.
        guess: Where to start: a number, or a vector of up to 50. The result has the same shape. The
            search is Newton's method, with each step halved until it brings `f` nearer to 0.
        bracket: A pair `(low, high)` between which `f` changes sign. Newton's method then stays
            inside it, and bisection takes over where that is slow. Give `guess`, `bracket` or both.

    >>> from autograd_core import grad, root
    >>> def solution(c):
    ...     return root(lambda x: x**3 + x - c, bracket=(0, 5))
    >>> solution(2.0), grad(solution)(2.0)
    (1.0, 0.25)
    """
    start, ends, form = _read_arguments(f, guess, bracket)
    try:
        traced = _trace(f, form, numbers_of(start))
    except Unroll as request:  # an equation is made of numbers, and has met a long array
        raise Unroll(request.length, f"root at {user_line()}") from None
    if rolling := rolled_trace():
        for length in filter(None, map(rolling.length_of, [*start, *ends, *traced.parameters])):
            rolling.unroll(length, "root")
    if traced.obstacle:
        # Its tape holds only near one point. So search by calling f, and keep the last tape.
        report_escape(traced.obstacle)

        def at(x: Vector) -> Linearised:
            here = _trace(f, form, x)
            return here.equation.linearised(numbers_of(here.parameters), x)

        with unobserved():
            failure, start, _ = search(at, numbers_of(start), numbers_of(ends))
        if failure:
            _refuse(failure, start, ends, at)
        traced, ends = _trace(f, form, start), []

    if len(start) > FEW_UNKNOWNS and (stays_rolled(root) or not current_observer.get()):
        x = _by_loops(traced, start)
    else:
        x = _as_nodes(traced, start, ends)
    return reader(form)(boxed(x) if isinstance(x[0], Value) else np.array(x))


def _as_nodes(traced: _TracedEquation, start: Vector, ends: Vector) -> Vector:
    solver, observer = solver_for(traced.equation, bool(ends)), current_observer.get()
    operands = [*start, *ends, *traced.parameters]
    if len(start) > _MOST_IN_ONE_STEP:
        report_escape(f"gives root more than {_MOST_IN_ONE_STEP} unknowns")
    failure, *x = solver.on_floats(*numbers_of(operands))
    if failure and not any(map(_has_no_number, operands)):
        _refuse(
            failure, x, ends, partial(traced.equation.linearised, numbers_of(traced.parameters))
        )
    x = [rule(*operands) for rule in solver.rules]
    if observer:  # compiled code that fails this comes back here, to learn why
        require(x[0] == x[0], x[0], "root did not converge")
    return x


def _has_no_number(x: Any) -> bool:
    observer = current_observer.get()
    return bool(observer and isinstance(x, Value) and observer.is_blind_to(x))


def _by_loops(traced: _TracedEquation, start: Vector) -> Vector:
    """The search has no slope. Steps of x − J⁻¹ f(x) from its end, with J fixed, give it one.

    They do not move x, since f is 0 there. But each makes one more order of its derivatives right.
    """
    equation, parameters = traced.equation, traced.parameters
    at = partial(equation.linearised, list(map(without_slope, parameters)))
    failure, x, jacobian = search(at, list(map(without_slope, start)), ())
    if not has_finished(failure == 0.0):
        at = partial(equation.linearised, numbers_of(parameters))
        _refuse(numbers_of([failure])[0], numbers_of(x), [], at)
    times_inverse, _ = solver_by_loop(as_array(jacobian))

    def refine(x: Any, _: None) -> tuple[Any, None]:
        return x - times_inverse(as_array(equation.residuals_at(list(x), parameters))), None

    return list(scan(refine, as_array(x), length=_HIGHEST_ORDER)[0])


def _read_arguments(f: object, guess: Any, bracket: Any) -> tuple[Vector, Vector, Array]:
    if not callable(f):
        raise TypeError(f"root needs a function, got {f!r}")
    if guess is None and bracket is None:
        raise TypeError("root needs a guess, as in root(f, 1.0), or a bracket=(low, high)")
    ends: Vector = []
    if bracket is not None:
        ends, pair = flatten_array(bracket, "root's bracket")
        if pair.shape != (2,):
            raise ValueError(f"root's bracket must be two numbers, (low, high), got {bracket!r}")
    start, form = flatten_array(
        0.5 * ends[0] + 0.5 * ends[1] if guess is None else guess, "root's guess"
    )
    if ends and len(start) != 1:
        raise ValueError(f"a bracket is for one unknown, but root's guess has shape {form.shape}")
    if not 0 < len(start) <= MAX_UNKNOWNS:
        raise ValueError(
            f"root solves for 1 to {MAX_UNKNOWNS} unknowns, got {len(start)}. Solve separate "
            "equations one at a time, or with jit(...).map, and a large system with SciPy."
        )
    for number in numbers_of([x for x in (*ends, *start) if not _has_no_number(x)]):
        require(math.isfinite(number), number, "root's guess and bracket must be finite")
    return start, ends, form


class _TracedEquation(NamedTuple):
    equation: Equation
    parameters: Vector
    obstacle: str | None  # why the equation may be another at another x


def _trace(f: Callable[[Any], Any], form: Array, x: Sequence[float]) -> _TracedEquation:
    with observed_by(recorder := Recorder()):
        unknowns = recorder.inputs = list(map(Traced, x))
        residuals, _ = flatten_array(f(reader(form)(boxed(unknowns))), "the result of root's f")
        if len(residuals) != len(x):
            raise ValueError(
                f"root needs as many equations as unknowns: the guess has {len(x)} number(s), and "
                f"f returned {len(residuals)}. For several unknowns, give a guess for each."
            )
        for guard in recorder.guards:
            if guard.is_check:  # where f would raise, the search must not go
                residuals[0] = ops.select(guard.condition, residuals[0], math.nan)
    branches = [guard for guard in recorder.guards if not guard.is_check]
    tape = read_tape(recorder, [*residuals, *[x.condition for x in branches]])
    equation, parameters, conditions = _split(tape)
    obstacle = recorder.escape and f"gives root a function that {recorder.escape}, called"
    for guard, condition in zip(branches, conditions, strict=True):
        if condition is None:
            how = "branches on its unknown, or loops until a test of it holds,"
            obstacle = f"gives root a function that {how} at {guard.line}, called"
        else:
            bool(condition)  # an enclosing trace must hear of the branch
    return _TracedEquation(equation, parameters, obstacle)


def _split(tape: Tape) -> tuple[Equation, Vector, Vector]:
    """The steps that depend on x, and their θ: the rest, done again as part of the caller's graph.

    Last come the outputs after the residuals, with None for each that depends on x.
    """
    structure = without_variadics(tape.structure)
    n, steps = structure.n_inputs, list(structure.steps())
    inside = dependents(steps, range(n))
    outside = dict(enumerate([*tape.live, *tape.constants.tolist()], n))
    plain = [(slot, ops.power if rule in _EXPONENTS else rule, xs) for slot, rule, xs in steps]
    outside |= evaluate([x for x in plain if x[0] not in inside], outside.__getitem__)

    exponents = {xs[1]: _EXPONENTS[rule] for slot, rule, xs in steps if rule in _EXPONENTS}
    kept = [step for step in plain if step[0] in inside]
    used = dict.fromkeys([*[x for _, _, xs in kept for x in xs], *structure.outputs[:n]])
    fixed = [slot for slot in used if slot in exponents]
    given = [slot for slot in used if slot not in inside and slot not in exponents]
    place = {old: i for i, old in enumerate([*range(n), *given, *fixed, *[x[0] for x in kept]])}
    equation = Equation(
        n,
        len(given),
        tuple([exponents[slot] for slot in fixed]),
        tuple([(place[slot], rule, tuple([place[x] for x in xs])) for slot, rule, xs in kept]),
        tuple([place[slot] for slot in structure.outputs[:n]]),
    )
    return equation, [outside[x] for x in given], list(map(outside.get, structure.outputs[n:]))


def _refuse(failure: float, x: Vector, ends: Vector, at: Callable[[Vector], Linearised]) -> None:
    def shown(numbers: Vector) -> str:
        listed = ", ".join(f"{number:.6g}" for number in numbers)
        return listed if len(numbers) == 1 else f"[{listed}]"

    def point(x: Vector) -> str:
        return f"f({shown(x)}) = {shown(at(x).residuals)}"

    here = at(x)
    if failure == NO_SIGN_CHANGE:
        a, b = [point([end]) for end in numbers_of(ends)]
        message = f"root needs a bracket over which f changes sign, got {a} and {b}"
    elif not all(map(math.isfinite, here.residuals)):
        message = (
            f"root did not converge: {point(x)}. Check f's inputs, and start where it is finite."
        )
    elif failure == NO_CONVERGENCE:
        causes = "a jump or a pole" if ends else "no root near the guess"
        message = (
            f"root did not converge: it stopped at {point(x)}. f may have {causes}, or a singular "
            f"slope at its root. Try another {'bracket' if ends else 'guess, or a bracket'}."
        )
    else:
        message = (
            f"root met a singular slope at {point(x)}: to within rounding, the slope is 0, "
            "infinite or a singular matrix. If that is a root, it has no derivative. If not, try "
            "another guess."
        )
    raise Unfinished(message)
