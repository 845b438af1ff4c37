"""How C and JavaScript differ, in the little of them that we write. No derivative is here."""

from __future__ import annotations

import re
from typing import NamedTuple


class Language(NamedTuple):
    constant: str  # the words that declare each kind of name
    variable: str
    counter: str
    whole: str  # what makes a number fit to be a position
    array: str  # of zeros
    table: str
    call: str
    take: str
    refuse: str
    infinity: str
    nan: str


C = Language(
    constant="const double",
    variable="double",
    counter="long",
    whole="(long)",
    array="double {name}[{size}] = {{0}};",
    table="static const double {name}[{size}] = {{\n{numbers}\n}};",
    call="op_{}({})",
    take="op_take({position}, {array}, {size})",
    refuse="return 1;",
    infinity="INFINITY",
    nan="NAN",
)
JAVASCRIPT = Language(
    constant="const",
    variable="let",
    counter="let",
    whole="",
    array="const {name} = new Float64Array({size});",
    table="const {name} = new Float64Array([\n{numbers}\n]);",
    call="op.{}({})",  # `op` is in web/operations.js
    take="{array}[Math.floor({position})] ?? NaN",
    refuse='throw new RangeError("the exported function does not hold for this input");',
    infinity="Infinity",
    nan="NaN",
)

# The rows of the rule table that math.h lacks, of the operands a, b and c.
_C_FUNCTIONS = {
    "chain": "a * b == a * b || (a != 0 && b != 0) ? a * b : 0",
    "sigmoid": "a < 0 ? exp(a) / (1 + exp(a)) : 1 / (1 + exp(-a))",
    "softplus": "(a < 0 ? 0 : a) + log1p(exp(-fabs(a)))",
    "wins": "a > b ? 1 : a < b ? 0 : a == b ? 0.5 : NAN",
    "step": "a > 0 ? 1 : a <= 0 ? 0 : a",
    "relu": "a <= 0 ? 0 : a",
    "maximum": "a > b || a != a ? a : b",
    "minimum": "a < b || a != a ? a : b",
    "where": "a != 0 ? b : c",
    "lt": "a < b",
    "le": "a <= b",
    "eq": "a == b",
    "ne": "a != b",
}
_C_TAKE = """static double op_take(double at, const double *entries, long size) {
  return at >= 0 && at < size ? entries[(long)at] : NAN;
}"""
_IN_MATH_H = {"abs": "fabs", "arcsinh": "asinh", "arccosh": "acosh", "arctanh": "atanh"}


def linked_to_c(body: str) -> tuple[list[str], str]:
    """The functions that `body` needs beyond math.h's; and `body`, calling those by their names."""
    functions: dict[str, str] = {}

    def link(call: re.Match[str]) -> str:
        if (name := call[1]) == "take":
            functions[name] = _C_TAKE
        elif formula := _C_FUNCTIONS.get(name):
            operands = ", ".join(f"double {x}" for x in "abc" if re.search(rf"\b{x}\b", formula))
            functions[name] = f"static double op_{name}({operands}) {{ return {formula}; }}"
        return call[0] if name in functions else _IN_MATH_H.get(name, name)

    body = re.sub(r"op_(\w+)", link, body)
    return list(functions.values()), body
