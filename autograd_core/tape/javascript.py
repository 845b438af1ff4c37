"""Writes a tape as JavaScript. The partials come from running the rule table on its variables."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from .. import ops
from ..rule import Primitive
from .activity import passes_gradient
from .rules import FIXED_POWERS
from .scalar import Routine, Scalar
from .structure import Tape
from .sweep import reverse_sweep

_INFIX = (ops.add, ops.subtract, ops.multiply, ops.divide)


@dataclass(frozen=True, eq=False)
class Variable(Scalar):
    """A number in the script."""

    script: JavaScript
    name: str

    def _apply(self, rule: Primitive, operands: Sequence[Any]) -> Any:
        return self.script.apply(rule, operands)

    def _run(self, routine: Routine, operands: Sequence[Any]) -> list[Any]:
        raise ValueError("root cannot run in a page, whose code has no loops. Use draw or stepper.")


Number = Variable | float


class JavaScript:
    """One JavaScript function, `(x, w, out) => ...`, of a tape's inputs and its live `Value`s.

    Ask for the numbers that a page needs, and pass them to `function`. The code calls `op` in
    web/operations.js, which has each row's forward value and no derivative.

    >>> from autograd_core.tracing.checking.rehearsal import trace
    >>> script = JavaScript(trace(lambda x: ([(3 * x[0]).tanh()], None), [0.0]).tape)
    >>> print(script.function([script.gradients(script.outputs[0])[0]]))
    (x, w, out) => {
    const v0 = 3.0 * x[0];
    const v1 = op.tanh(v0);
    const v2 = op.cosh(v0);
    const v3 = 1.0 / v2;
    const v4 = v3 * v3;
    const v5 = 3.0 * v4;
    out[0] = v5;
    }
    """

    def __init__(self, tape: Tape) -> None:
        structure = tape.structure
        self.outputs = structure.outputs  # their slots
        self._lines: dict[str, Variable] = {}  # each expression once
        self._steps = {slot: (rule, operands) for slot, rule, operands in structure.steps()}
        self.values: list[Number] = [  # by slot
            *[Variable(self, f"x[{i}]") for i in range(structure.n_inputs)],
            *[Variable(self, f"w[{i}]") for i in range(structure.n_live)],
            *tape.constants.tolist(),
        ]
        for rule, operands in self._steps.values():
            self.values.append(self.apply(rule, [self.values[slot] for slot in operands]))

    def partials(self, slot: int, positions: Sequence[int]) -> list[Number]:
        """The local derivatives of the step at `slot`, for its operands at `positions`."""
        rule, operands = self._steps[slot]
        if rule in FIXED_POWERS.values():
            rule = ops.power
        return rule.slopes([self.values[x] for x in operands], self.values[slot], positions)

    def gradients(self, target: int, stops: Collection[int] = ()) -> dict[int, Number]:
        """∂target/∂slot for each slot that a gradient reaches. None passes on through `stops`."""

        def edges(slot: int) -> Iterable[tuple[int, Number]]:
            rule, operands = self._steps[slot]
            active = [
                position
                for position, operand in enumerate(operands)
                if passes_gradient(rule, position)
                and (operand in self._steps or isinstance(self.values[operand], Variable))
            ]
            return zip([operands[i] for i in active], self.partials(slot, active), strict=True)

        last_first = [slot for slot in reversed(self._steps) if slot not in stops]
        return reverse_sweep(target, last_first, edges)

    def function(self, results: Sequence[Number]) -> str:
        """The source of a function that writes `results` to `out`, a `Float64Array`."""
        lines = [f"const {x.name} = {expression};" for expression, x in self._lines.items()]
        lines += [f"out[{i}] = {_text(result)};" for i, result in enumerate(results)]
        return "\n".join(["(x, w, out) => {", *lines, "}"])

    def apply(self, rule: Primitive, operands: Sequence[Number]) -> Number:
        if rule in FIXED_POWERS.values():
            rule = ops.power
        if not any(isinstance(x, Variable) for x in operands):
            return rule.value(*operands)  # type: ignore[arg-type]
        if rule.form:
            return rule.form(*operands)  # type: ignore[no-any-return]
        if not rule._is_built_in:
            return _run_users_forward(rule, operands)
        expression = _expression(rule, list(map(_text, operands)))
        return self._lines.setdefault(expression, Variable(self, f"v{len(self._lines)}"))


def _expression(rule: Primitive, texts: list[str]) -> str:
    if rule is ops.DOT:
        count = len(texts) // 2
        products = map("{} * {}".format, texts[:count], texts[count:-1])
        return " + ".join([*products, texts[-1]])
    if rule is ops.TAKE:
        return f"[{', '.join(texts[1:])}][{texts[0]}] ?? NaN"
    if rule is ops.TOTAL or rule in _INFIX:
        return f" {rule.symbol or '+'} ".join(texts)
    if rule is ops.power and texts[1] == "2.0":
        return f"{texts[0]} * {texts[0]}"
    return f"op.{rule.name}({', '.join(texts)})"


def _text(number: Number) -> str:
    if isinstance(number, Variable):
        return number.name
    text = json.dumps(float(number))  # which spells Infinity and NaN as JavaScript does
    return f"({text})" if text.startswith("-") else text


def _run_users_forward(rule: Primitive, operands: Sequence[Number]) -> Number:
    """A primitive that is written with arithmetic and our functions writes itself out."""
    try:
        result = rule.forward.function(*operands)  # type: ignore[attr-defined]
        return result if isinstance(result, Variable) else float(result)
    except Exception:
        raise ValueError(
            f"the primitive {rule.name.rstrip('′')} cannot run in a page, which has no Python. "
            "Write it and its partials with arithmetic and autograd_core's functions, and no `if`."
        ) from None
