"""Where only Python's second look could settle a slope, exported code refuses the input.

One such place is a tie at a kink, under a second derivative. The other is a product 0 × ∞ in the
chain rule, as for sqrt(x)**2 at 0. That product is 0 if its zero is also 0 all around, as relu's
slope is. So a number may have a *mask*, which is 0 where the number is such a zero.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ... import ops
from ...rule import Primitive
from ...tape.rules import KINK_SLOPES, is_staircase
from ...tape.source.writer import Number, Variable, Writer
from ...tape.sweep import times


class Doubts:
    def __init__(self, writer: Writer, is_second_order: bool) -> None:
        self._writer, self._is_second_order = writer, is_second_order
        self._masks: dict[str, Number] = {}

    def apply(self, rule: Primitive, operands: Sequence[Number]) -> Any:
        writer, texts = self._writer, tuple(map(self._writer.text, operands))
        if self._is_second_order and rule in KINK_SLOPES:
            writer.refuse_if(ops.equal(*[*operands, 0.0][:2]))
        variables = [x for x in operands if isinstance(x, Variable)]
        masks = [self._masks[x.name] for x in variables if x.name in self._masks]
        is_product = rule in (ops.chain, ops.multiply, ops.negative)
        mask = math.prod(masks[1:], start=masks[0]) if masks and is_product else 1.0
        if rule is ops.chain and any(type(x) is float and math.isfinite(x) for x in operands):
            result = times(*operands)
        elif rule is ops.chain and variables:
            result = writer.once((rule, texts), lambda: self._chain(texts[0], texts[1], mask))
        else:
            result = writer.apply(rule, operands)
        if isinstance(result, Variable):
            if is_staircase(rule) or all(self._masks.get(x.name) is x for x in variables):
                self._masks[result.name] = result
            elif isinstance(mask, Variable):
                self._masks[result.name] = mask
        return result

    def _chain(self, a: str, b: str, mask: Number) -> Variable:
        writer = self._writer
        product = writer.state(Variable(writer, f"{a} * {b}"))
        p, is_in_doubt = product.name, f"{a} == {a} && {b} == {b}"
        is_in_doubt += f" && {mask.name} != 0" if isinstance(mask, Variable) else ""
        settle = f"if ({is_in_doubt}) {writer.language.refuse} if ({a} == 0 || {b} == 0) {p} = 0;"
        writer.write(p, f"if ({p} != {p}) {{ {settle} }}")
        return product
