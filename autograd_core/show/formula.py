"""`Formula`: a number on which the rule table's lines print themselves."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from .. import ops
from ..rule import Primitive
from ..tape.scalar import Scalar
from ..value import Value
from .latex import in_latex, number_in_latex, subscripts_in_latex
from .text import is_word, number
from .textbook import TEXTBOOK

COMPARISON, SUM, PRODUCT, POWER, ATOM = range(5)
# For each operator: how tightly it binds, how tightly its operands must, and its two forms.
_OPERATORS = {
    "+": (SUM, (SUM, SUM), "{0} + {1}", "{0} + {1}"),
    "-": (SUM, (SUM, PRODUCT), "{0} − {1}", "{0} - {1}"),
    "*": (PRODUCT, (PRODUCT, PRODUCT), "{0} · {1}", r"{0} \cdot {1}"),
    "/": (PRODUCT, (PRODUCT, POWER), "{0} / {1}", r"\frac{{{0}}}{{{1}}}"),
    "**": (POWER, (ATOM, ATOM), "{0}^{1}", "{{{0}}}^{{{1}}}"),
}
_NEGATION = (SUM, (PRODUCT,), "−{0}", "-{0}")
_EXPOSED_OPERAND = re.compile(r"(?<=[\^_a-zA-Z])\{\d+\}|\{\d+\}(?=[\^_'])")
_MOST_OPERANDS = 9
Lift = Callable[[float], Any]  # makes a number of the operands' type: a float or a `Formula`
_SUBSCRIPTS = str.maketrans("0123456789i", "₀₁₂₃₄₅₆₇₈₉ᵢ")


@dataclass(frozen=True, eq=False)
class Formula(Scalar):
    text: str
    latex: str
    binding: int = ATOM
    digits: int = 4
    scaled: tuple[float, Formula] | None = None  # set if this is a number times a formula

    @classmethod
    def named(cls, name: str, digits: int) -> Formula:
        return cls(name, in_latex(name), ATOM if is_word(name) else COMPARISON, digits)

    @classmethod
    def of(cls, thing: Formula | float, digits: int) -> Formula:
        if isinstance(thing, Formula):
            return thing
        shown = number(thing, digits)
        binding = SUM if thing < 0 else PRODUCT if "e" in shown else ATOM
        return cls(shown.replace("-", "−"), number_in_latex(shown), binding, digits)

    def _apply(self, rule: Primitive, operands: Sequence[Any]) -> Formula:
        """Print `rule`, tidied as a person would: `0.5 · 2 · x^1` is `x`."""
        if rule.symbol == "*":
            scale, parts = 1.0, []
            for operand in operands:
                if not isinstance(operand, Formula):
                    scale *= operand
                    continue
                own_scale, part = operand.scaled or (1.0, operand)
                scale *= own_scale
                parts.append(part)
            product = parts[0] if len(parts) == 1 else printed(rule, parts, self.digits)
            if scale == 1.0:
                return product
            if scale == -1.0:
                whole = printed(ops.negative, [product], self.digits)
            else:
                whole = printed(rule, [scale, product], self.digits)
            return Formula(whole.text, whole.latex, whole.binding, self.digits, (scale, product))
        if rule is ops.negative:
            return self._apply(ops.multiply, (-1.0, self))
        is_neutral = type(operands[-1]) is float and operands[-1] == (rule is ops.power)
        if rule is ops.identity or (rule in (ops.power, ops.add, ops.subtract) and is_neutral):
            return self
        return printed(rule, operands, self.digits)


def subscript(index: int | str) -> str:
    return str(index).translate(_SUBSCRIPTS)


def in_letters(text: str) -> Formula:
    """A formula that we wrote by hand, such as p₀ − y₀."""
    latex = subscripts_in_latex(text)
    for sign, command in {"−": "-", "·": r"\cdot", "Σ": r"\sum ", "log": r"\ln"}.items():
        latex = latex.replace(sign, command)
    return Formula(text, latex, SUM if " " in text or "−" in text else ATOM)


def call(name: str, parts: Sequence[Formula], digits: int) -> Formula:
    if len(parts) > _MOST_OPERANDS:
        parts = [*parts[:2], Formula("…", r"\ldots"), parts[-1]]
    latex = rf"{in_latex(name)}\left({', '.join(part.latex for part in parts)}\right)"
    return Formula(f"{name}({', '.join(part.text for part in parts)})", latex, ATOM, digits)


def _filled(template: str, parts: Sequence[Formula]) -> str:
    """Each operand stays whole, even in a template such as `{0}^3` or `2^{0}`."""
    operands = [
        rf"\left({part.latex}\right)"
        if part.binding < ATOM and f"{{{i}}}^" in template
        else part.latex
        for i, part in enumerate(parts)
    ]
    return _EXPOSED_OPERAND.sub(r"{{\g<0>}}", template).format(*operands)


def printed(rule: Primitive, operands: Sequence[Formula | float], digits: int) -> Formula:
    """`rule` applied to `operands`, exactly as it stands."""
    parts = [Formula.of(operand, digits) for operand in operands]
    if rule in (ops.DOT, ops.TOTAL) and 0 < len(parts) <= _MOST_OPERANDS:
        if rule is ops.DOT:
            count = len(parts) // 2
            pairs = zip(parts[:count], parts[count:-1], strict=True)
            parts = [*[printed(ops.multiply, pair, digits) for pair in pairs], parts[-1]]
        while len(parts) > 1:
            parts[:2] = [printed(ops.add, parts[:2], digits)]
        return parts[0]
    if rule is ops.identity:
        return parts[0]
    if not rule.symbol:
        whole = call(rule.name, parts, digits)
        latex = _filled(rule.latex, parts) if rule.latex else whole.latex
        return Formula(whole.text, latex, POWER if rule is ops.exp else ATOM, digits)
    infix = "{0} " + rule.symbol + " {1}"
    binding, needs, text, latex = (
        _NEGATION
        if rule is ops.negative
        else _OPERATORS.get(rule.symbol, (COMPARISON, (SUM, SUM), infix, infix))
    )
    if rule is ops.power and parts[1].text == "2":
        text = "{0}²"
    texts, latexes = [], []
    for position, (part, need) in enumerate(zip(parts, needs, strict=True)):
        is_loose = part.binding < need or (position > 0 and part.text.startswith("−"))
        is_fenced = rule is ops.divide or (rule is ops.power and position == 1)
        texts.append(f"({part.text})" if is_loose else part.text)
        latexes.append(rf"\left({part.latex}\right)" if is_loose and not is_fenced else part.latex)
    return Formula(text.format(*texts), latex.format(*latexes), binding, digits)


class SelfPrinting(Value):
    """A node that is no row of the rule table, and so has formulas of its own."""

    __slots__ = ()

    def formula(self, operands: list[Formula], digits: int) -> Formula:
        raise NotImplementedError

    def slope(self, position: int, operands: Sequence[Any], out: Any, lift: Lift) -> Any:
        """The partial for one operand, on formulas or on floats."""
        raise NotImplementedError


def operands_of(node: Value, formula_of: Callable[[Value], Formula | float]) -> list[Any]:
    return [formula_of(x) if isinstance(x, Value) else x for x in node._operands]


def lacks_bias(dot: Value) -> bool:
    return type(dot._operands[-1]) is float and not dot._operands[-1]


def definition(node: Value, formula_of: Callable[[Value], Formula | float], digits: int) -> Formula:
    """The operation that made `node`, on its operands' formulas."""
    if node._rule is None:
        return Formula.of(node._number, digits)
    operands = operands_of(node, formula_of)
    if isinstance(node, SelfPrinting):
        return node.formula([Formula.of(x, digits) for x in operands], digits)
    if node._rule is ops.DOT and len(operands) > 1 and lacks_bias(node):
        count = len(operands) // 2
        pairs = zip(operands[:count], operands[count:-1], strict=True)
        if len(operands) > _MOST_OPERANDS:
            return call("dot", [Formula.of(x, digits) for x in operands[:-1]], digits)
        return printed(ops.TOTAL, [printed(ops.multiply, pair, digits) for pair in pairs], digits)
    return printed(node._rule, operands, digits)


def local_derivatives(
    node: Value,
    positions: Sequence[int],
    formula_of: Callable[[Value], Formula | float],
    digits: int = 4,
) -> list[Any]:
    """The textbook's partials for these operands of `node`, as formulas or plain numbers."""
    if node._rule is None:
        return []
    operands, out = operands_of(node, formula_of), formula_of(node)
    if isinstance(node, SelfPrinting):
        lift = partial(Formula.of, digits=digits)
        return [node.slope(i, list(map(lift, operands)), lift(out), lift) for i in positions]
    if node._rule in TEXTBOOK:  # on floats, these forms would lose the digits that the rule keeps
        operands, out = [Formula.of(x, digits) for x in operands], Formula.of(out, digits)
        return [TEXTBOOK[node._rule][i](*operands, out) for i in positions]
    return node._rule.slopes(operands, out, positions)
