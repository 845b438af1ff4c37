"""`check_engine` tries a student's own engine on ever larger expressions, beside ours."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...value import Value
from ..text import number, printable

_POINTS = [(1.5, 0.7, -2.0), (0.4, 2.5, 3.0), (-1.2, -0.6, 0.8)]  # for a, b and c
_BASIC = ["a + b", "a * b"]
_METHODS = ["relu", "tanh", "exp", "log", "sigmoid", "sqrt", "sin", "cos"]
_OTHERS = ["a ** 2", "a ** -1", "a ** 0.5", "-a", "a - b", "a / b", *map("a.{}()".format, _METHODS)]
_HINTS = {
    "no seed of 1": "Before anything else, backward() must set the output's own grad to 1.",
    "wrong value": "The forward pass gives the wrong number.",
    "wrong local derivative": "Check this operation's derivative for each of its operands.",
    "missed upstream gradient": "Multiply the local derivative by the result's own grad.",
    "= for +=": "A node that is used twice gets a gradient from each use. Add them, with +=.",
    "wrong order": (
        "A node must pass its gradient on just once, after all the nodes that use it have. Sort "
        "the nodes topologically, and go through them from the output back."
    ),
    "missing reflected operator": (
        "With a number on the left, Python calls __radd__, __rmul__, __rsub__ or __rtruediv__."
    ),
}


class _Trial(NamedTuple):
    """`slip` is the likely one, given that all the trials before this one passed."""

    expression: str
    slip: str


@dataclass(frozen=True, repr=False)
class EngineReport:
    """`expression` is the smallest that fails, or None. `missing` are those that it lacks."""

    expression: str | None
    slip: str | None
    missing: tuple[str, ...]
    _words: str

    @property
    def ok(self) -> bool:
        """Whether every expression that could be tried is right."""
        return self.expression is None

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        lacks = f"\nNot there yet, so not tried: {', '.join(self.missing)}." * bool(self.missing)
        return printable(self._words + lacks)


def check_engine(cls: Any) -> EngineReport:
    """Test a student's own class like micrograd's `Value`, and report its smallest failure.

    Args:
        cls: The class. It is used through `cls(number)`, its operators, methods such as `.tanh()`,
            `.data`, `.grad` and `.backward()`.

    The result prints as a report. It also has:

    - `ok`: whether every expression that could be tried is right.
    - `expression`: the smallest expression that fails, such as `a + a`, or `None`.
    - `slip`: the likely cause. It is "= for +=", "wrong order", "wrong local derivative", "missed
      upstream gradient", "missing reflected operator", "no seed of 1" or "wrong value", or `None`
      if there is no known cause.
    - `missing`: the operations that the class lacks. They do not count as failures.

    >>> from autograd_core import Value, check_engine
    >>> check_engine(Value).ok
    True
    """
    if not callable(cls):
        raise TypeError(f"check_engine needs the class itself, and not a node: got {cls!r}")
    with_numbers = [f"a {sign} 2.0" for sign in "+*-/"]
    missing = tuple([x for x in _BASIC + _OTHERS + with_numbers if _lacks(cls, x)])
    basic, others, mixed = (
        [x for x in group if x not in missing] for group in (_BASIC, _OTHERS, with_numbers)
    )
    if not basic:
        return EngineReport(_BASIC[0], None, missing, "✗ There is no + or * to try yet.")
    trials = list(_trials(basic, others, mixed))
    for trial in trials:
        for point in _POINTS:
            if failure := _failure(cls, trial, point):
                return EngineReport(trial.expression, failure[0], missing, failure[1])
    return EngineReport(None, None, missing, f"✓ All {len(trials)} expressions are right.")


def _trials(basic: list[str], others: list[str], with_numbers: list[str]) -> Iterator[_Trial]:
    """Each slip is first looked for with + and * alone, since the rest may be built of them."""
    signs = [x[2] for x in basic]
    join = signs[-1]
    for group in [basic, *[[x] for x in others + with_numbers]]:
        yield from (_Trial(x, "wrong local derivative") for x in group)
        yield from (_Trial(f"({x}) {join} c", "missed upstream gradient") for x in group)
        yield from (_Trial(x.replace(" b", " a"), "= for +=") for x in group if " b" in x)
        for x in group:
            for leaf in "ab"[: 1 + (" b" in x)]:  # one of the two uses is met last
                yield _Trial(f"({x}) {join} ({leaf} {join} c)", "= for +=")
                yield _Trial(f"({leaf} {join} c) {join} ({x})", "= for +=")
        if group is basic:
            yield _Trial(f"u = a {join} b; u {join} u", "wrong order")
            for far in (f"(u {join} c)", f"((u {join} c) {join} c)"):
                yield _Trial(f"u = a {join} b; u {signs[0]} {far}", "wrong order")
                yield _Trial(f"u = a {join} b; {far} {signs[0]} u", "wrong order")
    yield from (_Trial(f"2.0 {x[2]} a", "missing reflected operator") for x in with_numbers)
    # An order that comes from a set may be right by luck in a small graph.
    draw = random.Random(0).choice
    for size in [*range(3, 9)] * 3:
        names, steps = ["a", "b", "c"], []
        for i in range(size):
            steps.append(f"v{i} = {names[-1]} {draw(signs)} {draw(names)}")
            names.append(f"v{i}")
        yield _Trial("; ".join([*steps, names[-1]]), "wrong order")


def _evaluated(cls: Any, expression: str, point: tuple[float, ...]) -> tuple[Any, dict[str, Any]]:
    """The expressions are this file's own, and are text so that the report can show them."""
    leaves = dict(zip("abc", map(cls, point), strict=True))
    *steps, last = expression.split("; ")
    exec("\n".join(steps), scope := dict(leaves))
    return eval(last, scope), leaves


def _lacks(cls: Any, expression: str) -> bool:
    try:
        _evaluated(cls, expression, _POINTS[0])
    except Exception as error:
        is_method = isinstance(error, AttributeError) and f".{error.name}()" in expression
        is_operator = isinstance(error, TypeError) and "operand type" in str(error)
        is_operator = is_operator and "." not in expression.replace(".0", "").replace(".5", "")
        wants_nodes = isinstance(error, AttributeError) and type(error.obj) in (int, float)
        return is_method or is_operator or wants_nodes or isinstance(error, NotImplementedError)
    return False


def _failure(cls: Any, trial: _Trial, point: tuple[float, ...]) -> tuple[str | None, str] | None:
    """The slip, and the words for it."""
    if point[0] < 0 and any(x in trial.expression for x in ("log", "sqrt", "0.5")):
        return None
    truth, true_leaves = _evaluated(Value, trial.expression, point)
    truth.backward()
    used = [x for x in "abc" if x in compile(trial.expression, "", "exec").co_names]
    at = ", ".join(f"{x} = {true_leaves[x].data:g}" for x in used)
    slip, is_reflected = trial.slip, trial.slip == "missing reflected operator"

    def failed(slip: str | None, words: str) -> tuple[str | None, str]:
        hint = f"\nLikely slip: {slip}. {_HINTS[slip]}" if slip else ""
        return slip, f"✗ {trial.expression}, at {at}: {words}.{hint}"

    try:
        y, leaves = _evaluated(cls, trial.expression, point)
        y.backward()
        value, seed = float(y.data), float(y.grad)
        grads = {x: float(leaves[x].grad) for x in used}
    except Exception as error:
        is_missing = is_reflected and isinstance(error, TypeError)
        return failed(slip if is_missing else None, f"it raised {type(error).__name__}: {error}")
    if not math.isclose(value, truth.data, rel_tol=1e-6, abs_tol=1e-9):
        return failed("wrong value", f"the value is {number(value)}, and not {number(truth.data)}")
    for name, grad in grads.items():
        if not math.isclose(grad, true := true_leaves[name].grad, rel_tol=1e-6, abs_tol=1e-9):
            if seed != 1 and not any(grads.values()):
                slip = "no seed of 1"
            elif slip == "missed upstream gradient" and not grad:
                slip = "wrong order"
            words = f"{name}.grad is {number(grad)}, and not {number(true)}"
            return failed("wrong local derivative" if is_reflected else slip, words)
    return None
