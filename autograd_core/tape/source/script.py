"""A playground's JavaScript. The partials come from running the rule table on its variables."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from ... import ops
from ..activity import passes_gradient
from ..rules import FIXED_POWERS
from ..structure import Tape
from ..sweep import reverse_sweep
from .languages import JAVASCRIPT
from .writer import Number, Variable, Writer


class JavaScript(Writer):
    """One JavaScript function, `(x, w, out) => ...`, of a tape's inputs and its live `Value`s.

    Ask for the numbers that a page needs, and pass them to `function`. The code calls `op` in
    web/operations.js, which has each row's forward value and no derivative.

    >>> from autograd_core.tracing.checking.rehearsal import trace
    >>> script = JavaScript(trace(lambda x: ([(3 * x[0]).tanh()], None), [0.0]).tape)
    >>> print(script.function([script.gradients(script.outputs[0])[0]]))
    (x, w, out) => {
      const v0 = 3.0 * x[0];
      const v2 = op.cosh(v0);
      const v3 = 1.0 / v2;
      const v4 = v3 * v3;
      const v5 = 3.0 * v4;
      out[0] = v5;
    }
    """

    def __init__(self, tape: Tape) -> None:
        super().__init__(JAVASCRIPT)
        structure = tape.structure
        self.outputs = structure.outputs  # their slots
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
        tables, body = self.source(results)
        return "\n".join(["(x, w, out) => {", *tables, body, "}"])
