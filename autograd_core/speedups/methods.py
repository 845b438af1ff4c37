"""`record`, written out for each rule of one or two operands: eager code spends its time here.

A written method has the rule's arithmetic inline, and allocates one object. It hands whatever is
unusual, such as a division by zero or a `Fraction`, to the plain method. To read one:

>>> from autograd_core import ops
>>> print(source_of(ops.sqrt))  # doctest: +ELLIPSIS
def method(self):
    ...
    try:
        node._number = out = sqrt(a)
        node._left_partial = (0.5 / out)
    ...
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from .. import ops
from ..rule import TABLE, Primitive
from ..support.observer import OBSERVERS, current_observer
from ..support.origins import note_numpy_operand
from ..tracing.nodes import Traced
from ..value import SERIALS, Value, make_node, record
from .backward import backward
from .source import Source

_UNARY = """\
def method(self):
{start}
    try:
        node._number = out = {value}
        node._left_partial = {own_partial}
    except (ArithmeticError, ValueError):
        return plain(self)
    node._left = self
    node._right = node._right_partial = None
"""
_BINARY = """\
def method(self, other):
{start}
    try:
        if {other_is_a_node}:
            b = other._number
            node._number = out = {value}
            node._{other}_partial = {other_partial}
        elif type(other) is float or isinstance(other, (float, int)):
            if type(b := other) is not float:
                if type(other) is float64:
                    note_numpy_operand()
                other = b = float(other)
            if b != b:
                return plain(self, other)
            node._number = out = {value}
            node._{other}_partial = None
        else:
            return plain(self, other)
        node._{own}_partial = {own_partial}
    except (ArithmeticError, ValueError):
        return plain(self, other)
    node._{own} = self
    node._{other} = other
"""
_FINISH = """\
    node.grad = 0.0
    node.label = node._edges = None
    node._rule = rule
    node._serial = next(serials)
{report}
    return node
"""
# Each method is written twice, so that eager work pays for one test and no more.
_EAGER = {
    "start": """\
    if OBSERVERS and current_observer.get():
        return observed()({parameters})
    a, node = self._number, new_value()""",
    "other_is_a_node": "type(other) is Value",
    "report": "",
}
_OBSERVED = {
    "start": "    a, node = self._number, new_traced()",
    "other_is_a_node": "type(other) is not float and isinstance(other, Value)",
    "report": "    current_observer.get().add(node, ({operands}))",
}
_NAMES = {
    **{name: rule.forward for name, rule in TABLE.items()},
    "__name__": __name__,  # so that warnings look past these methods for the user's line
    "inf": math.inf,
    "nan": math.nan,
    "new_value": partial(object.__new__, Value),
    "new_traced": partial(object.__new__, Traced),
    "Value": Value,
    "float64": np.float64,
    "note_numpy_operand": note_numpy_operand,
    "serials": SERIALS,
    "OBSERVERS": OBSERVERS,
    "current_observer": current_observer,
}


def source_of(rule: Primitive, reflected: bool = False, observed: bool = False) -> str:
    """The method's text. If `reflected`, `self` is the right operand."""
    order = slice(None, None, -1 if reflected else 1)
    count = len(rule.partials)
    operands = [Source("a"), Source("b")][:count][order]
    partials = [rule.slope(i, *operands, Source("out")) for i in range(count)][order]
    own, other = ["left", "right"][order]
    template = (_UNARY if count == 1 else _BINARY) + _FINISH
    for field, text in (_OBSERVED if observed else _EAGER).items():
        template = template.replace(f"{{{field}}}", text)
    parameters = ["self", "other"][:count]
    return template.format(
        value=rule(*operands),
        own=own,
        other=other,
        own_partial=partials[0],
        other_partial=partials[-1],
        parameters=", ".join(parameters),
        operands=", ".join(parameters[order]) + ",",
    )


def _write(
    rule: Primitive, reflected: bool, plain: Callable[..., Any], observed: bool = False
) -> Callable[..., Value]:
    twin = cache(partial(_write, rule, reflected, plain, observed=True))
    names: dict[str, Any] = _NAMES | {"rule": rule, "plain": plain, "observed": twin}
    exec(compile(source_of(rule, reflected, observed), f"<{rule.name}, inlined>", "exec"), names)
    method: Callable[..., Value] = names["method"]
    return method


@cache
def _function_for(rule: Primitive) -> Callable[..., Value]:
    return _write(rule, False, lambda *operands: record(rule, operands))


_INLINABLE = {rule for rule in TABLE.values() if len(rule.partials) in (1, 2)}


def _apply(self: Value, rule: Primitive, operands: Sequence[Any]) -> Value:
    if rule in _INLINABLE and type(operands[0]) is not float:
        return _function_for(rule)(*operands)
    return _select(*operands) if rule is ops.select else record(rule, operands)


def _select(condition: Any, a: Any, b: Any) -> Value:
    """`where`, of which traced pivoting is made."""
    if type(condition) is float or type(a) is float or type(b) is float:
        return record(ops.select, (condition, a, b))
    truth, operands = condition._number, (condition, a, b)
    out = a._number if truth else b._number
    return make_node(Value, ops.select, out, operands, operands, (0.0, truth, 1.0 - truth))


def inline_methods() -> None:
    """Give `Value` the quick twins of `backward` and of each method that only records a rule."""
    for name, plain in list(vars(Value).items()):
        if rule := getattr(plain, "rule", None):
            quick = _write(rule, plain.reflected, plain)
            vars(quick).update(vars(plain), __wrapped__=plain)
            quick.__name__, quick.__qualname__, quick.__doc__ = name, f"Value.{name}", plain.__doc__
            setattr(Value, name, quick)
    Value._apply, Value.backward = _apply, backward  # type: ignore[method-assign]
