"""`check_grad` compares our slopes with finite differences."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from ...backward import adjoints, topological_order
from ...rule import as_real
from ...support.nonfinite import one_warning
from ...support.observer import report_edits
from ...value import Value, next_serial, numbers_of
from ..derivatives import Derivative, Differentiation
from ..forms import names_of, reader
from ..forms.structures import flatten_variables
from ..vectors.leaves import unroll_for
from .comparison import GradientCheck, InputCheck, compare
from .differences import ROUNDING, Curve
from .handwritten import check_handwritten
from .slivers import branch_of, find_sliver

_SAME_VALUE = 1e-5  # The plain argument may be float32.
_MOST_HIDDEN_ROUNDING = 1e-12  # Larger steps in a function are its shape, not its rounding.


def check_grad(
    f: Callable[[Any], Any], x: Any, gradient: Callable[[Any], Any] | None = None
) -> GradientCheck:
    """Check a gradient against finite differences, for each input and from both sides.

    The result prints as a report, and its `ok` says whether the check passed. Its `inputs` has a
    record for each input, with `ok`, `analytic` (the slope being checked), `numeric` (the slope
    that was measured), their `difference`, the slopes to the `left` and `right`, the `tolerance`,
    and `is_kink`. At a kink, any slope between those of the two sides is accepted.

    Args:
        f: A function of one argument that returns one number.
        x: The point at which to check. If it holds leaves that `f` reaches by itself, as
            `model.parameters()` does, they are moved in place and then put back.
        gradient: A function written by hand, to check in place of `grad(f)`. Its result must have
            the shape of `x`, or its keys. Both functions then get plain floats, so they may use
            `math`. One that calls a method such as `x.tanh()` gets `Value` objects.

    >>> from autograd_core import check_grad
    >>> check_grad(abs, 0.0)
    x: ok, autograd 0, at a kink: left slope -1, right slope 1
    """
    unroll_for("check_grad")
    report_edits([], "calls check_grad")
    if gradient is not None:
        return check_handwritten(f, x, gradient)
    leaves, form = flatten_variables(x)
    point, rebuild = np.array(numbers_of(leaves)), reader(form)
    derivative = Derivative("grad", f, 0)

    since = next_serial()
    built = derivative.build((rebuild(point),), {})
    unroll_for("check_grad")  # `f` may have met a long array by itself
    in_place = reaches_by_itself(built.values[0], leaves)

    def build(numbers: Any) -> Differentiation:
        if not in_place:
            return derivative.build((rebuild(numbers),), {})
        try:
            _assign(leaves, numbers)
            return replace(derivative.build((x,), {}), variables=leaves)
        finally:
            _assign(leaves, point)

    if in_place:
        built = build(point)
    output = built.values[0]
    order = topological_order([output])
    slopes = adjoints(order)
    known_noise, hidden_limit = _rounding_of_value(slopes)

    def check_input(index: int, name: str) -> InputCheck:
        def build_at(number: float) -> Differentiation:
            moved = point.copy()
            moved[index] = number
            return build(moved)

        def output_at(number: float) -> Value:
            return build_at(number).values[0]

        def branch_at(number: float) -> str:
            there = build_at(number)
            return branch_of(there.values[0], there.variables)

        def noise_at(number: float) -> float:
            return noise + _rounding_of_value(adjoints(topological_order([output_at(number)])))[0]

        curve = Curve(cache(lambda x: output_at(x)._number), point.item(index), output._number)
        variable = built.variables[index]
        noise = known_noise + (curve.roughness(hidden_limit) if hidden_limit else 0.0)
        slope, rounding = slopes.get(variable, 0.0), _rounding_of_slope(order, slopes, variable)
        check = compare(name, slope, rounding, curve, lambda _: noise)
        # Values near the point may be noisier than at it. That is slow to find out, so ask last.
        check = check if check.ok else compare(name, slope, rounding, curve, noise_at)
        if check.ok and (far := find_sliver(curve.value_at, branch_at, curve.x, slope, noise)):
            return InputCheck(name, slope, far.left, far.right, far.tolerance, far.width)
        return check

    problem = _unused(built, order, since) or _other_value(f, x, output._number, known_noise)
    checks = tuple(check_input(i, name) for i, name in enumerate(names_of(form, "x")))
    return GradientCheck(checks, problem)


def reaches_by_itself(output: Value, given: list[Any]) -> bool:
    """Whether `given` are leaves that `output` uses, although its function was handed copies."""
    are_leaves = all(isinstance(x, Value) and not x.inputs for x in given)
    return are_leaves and not set(given).isdisjoint(topological_order([output]))


def _assign(leaves: list[Value], numbers: Any) -> None:
    for leaf, number in zip(leaves, numbers.tolist(), strict=True):
        leaf.data = number


def _unused(built: Differentiation, order: list[Value], since: int) -> str | None:
    if not built.variables:
        return "x holds no numbers"
    if order[0]._serial < since and set(built.variables).isdisjoint(order):
        return (
            "f ignores its argument: its result comes from other Values. Compute it from the "
            "argument, or pass those Values themselves as x."
        )
    return None


def _other_value(f: Callable[[Any], Any], x: Any, value: float, noise: float) -> str | None:
    try:
        with np.errstate(all="ignore"), one_warning(silent=True):
            result = np.asarray(f(copy.deepcopy(x)), dtype=object).item()
        plain = as_real(numbers_of([result])[0], "f")
    except Exception:  # written for Values or arrays alone, so it has no other meaning
        return None
    if not abs(plain - value) > _SAME_VALUE * abs(value) + 100 * noise:
        return None
    return (
        f"f gives {plain:.10g} on the {type(x).__name__} that was passed, but {value:.10g} as "
        "differentiated. A list reaches f as an array, where + and * are arithmetic. And f must "
        "not be random, keep state or test its argument's type."
    )


def _rounding_of_value(slopes: Mapping[Value, float]) -> tuple[float, float]:
    """The result's rounding error, and the most that users' primitives could add to it.

    Each operation's rounding reaches the result scaled by that node's gradient. A user's
    primitive may lose digits where we cannot see, as `1 + erf(x)` does for negative x.
    """
    known, hidden = [], []
    for node, slope in slopes.items():
        if node._rule is None:
            continue
        operands = numbers_of(node._operands)
        known.append(abs(slope * node._number))
        if node._rule.variadic:  # A sum rounds at the size of its terms, which may cancel.
            terms = zip(node._rule.variadic(operands), operands, strict=True)
            known += [abs(slope * partial * operand) for partial, operand in terms]
        elif not node._rule._is_built_in:
            hidden.append(abs(slope) * max(1.0, abs(node._number), *map(abs, operands)))
    return (
        ROUNDING * sum(filter(math.isfinite, known)),
        _MOST_HIDDEN_ROUNDING * sum(filter(math.isfinite, hidden)),
    )


def _rounding_of_slope(order: list[Value], slopes: Mapping[Value, float], leaf: Value) -> float:
    """Our own slope's rounding error, which is all that is left of it where paths cancel.

    Each edge rounds its share: the slope above it, times its partial, times the slope below it.
    """
    from_leaf, shares = {leaf: 1.0}, []
    for node in order:
        for operand, partial in zip(node.inputs, node.partials, strict=True):
            if partial and from_leaf.get(operand):
                carried = partial * from_leaf[operand]
                from_leaf[node] = from_leaf.get(node, 0.0) + carried
                shares.append(abs(slopes[node] * carried))
    return ROUNDING * sum(filter(math.isfinite, shares))
