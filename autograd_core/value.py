"""`Value`: a number that remembers how it was made."""

from __future__ import annotations

import copy
import itertools
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

import numpy as np

from . import ops
from .backward import backward
from .nonfinite import numbers_of
from .recording import (
    RECORDERS,
    Guard,
    current_recorder,
    is_library,
    is_nested,
    report_escape,
    user_line,
)
from .rule import REAL_TYPES, Primitive, as_real
from .scalar import Scalar

# A node is made after its operands, so sorting by serial number is a topological sort.
next_serial = itertools.count().__next__
_allocate = object.__new__
Node = TypeVar("Node", bound="Value")


def _unary(rule: Primitive) -> Callable[[Value], Value]:
    forward, (partial,) = rule.forward, rule.partials

    def method(self: Value) -> Value:
        x, operands = self._data, (self,)
        try:
            out = forward(x)
            partials = (partial(x, out),)
        except (ArithmeticError, ValueError):
            return self._apply(rule, operands)
        return make_node(Value, rule, out, operands, operands, partials)

    return method


def _binary(rule: Primitive, reflected: bool = False) -> Callable[[Value, Value | float], Value]:
    """`Value._apply` for one operator, unrolled: eager code spends most of its time here."""
    forward, (left, right) = rule.forward, rule.partials

    def method(self: Value, other: Any) -> Any:
        a = self._data
        operands: Any
        inputs: Any
        partials: Any
        try:
            if not reflected and (type(other) is Value or type(other) is Traced):
                b = other._data
                out = forward(a, b)
                operands = inputs = (self, other)
                partials = (left(a, b, out), right(a, b, out))
            elif not isinstance(other, REAL_TYPES):
                return general(self, other)
            elif reflected:
                out = forward(b := float(other), a)
                operands, inputs, partials = (b, self), (self,), (right(b, a, out),)
            else:
                out = forward(a, b := float(other))
                operands, inputs, partials = (self, b), (self,), (left(a, b, out),)
        except (ArithmeticError, ValueError):
            return general(self, other)
        return make_node(Value, rule, out, operands, inputs, partials)

    def general(self: Value, other: Any) -> Any:
        if isinstance(other, REAL_TYPES):
            other = float(other)
        elif not isinstance(other, Value):
            return NotImplemented
        return record(Value, rule, (other, self) if reflected else (self, other))

    return method


def _comparison(rule: Primitive, reflected: bool = False) -> Callable[[Value, object], bool]:
    def method(self: Value, other: Any) -> Any:
        if isinstance(other, REAL_TYPES):
            other = float(other)
        elif not isinstance(other, Value):
            return NotImplemented
        operands = (other, self) if reflected else (self, other)
        if RECORDERS and current_recorder.get():
            return record(Condition, rule, operands)
        return bool(rule.forward(*numbers_of(operands)))

    return method


class Value(Scalar):
    """A real number, and a node of the graph that `backward` walks.

    >>> a, b = Value(2.0), Value(3.0)
    >>> y = a * b + a
    >>> y.backward()
    >>> y.data, a.grad, b.grad
    (8.0, 4.0, 2.0)

    `inputs` are the operands that are `Value`s. `partials[i]` is the derivative of this node
    with respect to `inputs[i]`, recorded when the node was made.
    """

    __slots__ = ("_data", "_operands", "_rule", "_serial", "grad", "inputs", "label", "partials")

    def __init__(self, data: float, label: str | None = None) -> None:
        self._data: float = data if type(data) is float else as_real(data, "Value")
        self.grad: float = 0.0
        self.label = label
        self.inputs: tuple[Value, ...] = ()
        self.partials: tuple[float, ...] = ()
        self._rule: Primitive | None = None
        self._operands: tuple[Value | float, ...] = ()
        self._serial = next_serial()

    @property
    def data(self) -> float:
        """The number itself. Nothing computed from it carries a gradient."""
        if RECORDERS:
            report_escape("reads .data")
        return self._data

    @data.setter
    def data(self, number: float) -> None:
        if RECORDERS:
            report_escape("writes .data")
        self._data = number if type(number) is float else as_real(number, "Value.data")

    @property
    def op(self) -> str | None:
        """The name of the operation that made this node, or None on a leaf."""
        return self._rule.name if self._rule else None

    backward = backward

    def _apply(self, rule: Primitive, operands: Sequence[Value | float]) -> Value:
        return record(Value, rule, operands)

    __add__, __radd__ = _binary(ops.add), _binary(ops.add, reflected=True)
    __sub__, __rsub__ = _binary(ops.subtract), _binary(ops.subtract, reflected=True)
    __mul__, __rmul__ = _binary(ops.multiply), _binary(ops.multiply, reflected=True)
    __truediv__, __rtruediv__ = _binary(ops.divide), _binary(ops.divide, reflected=True)
    __pow__, __rpow__ = _binary(ops.power), _binary(ops.power, reflected=True)
    __neg__, __abs__ = _unary(ops.negative), _unary(ops.absolute)

    __lt__, __gt__ = _comparison(ops.less), _comparison(ops.less, reflected=True)
    __le__, __ge__ = _comparison(ops.less_equal), _comparison(ops.less_equal, reflected=True)
    __eq__, __ne__ = _comparison(ops.equal), _comparison(ops.not_equal)
    __hash__ = object.__hash__

    exp, expm1 = _unary(ops.exp), _unary(ops.expm1)
    log, log1p, sqrt = _unary(ops.log), _unary(ops.log1p), _unary(ops.sqrt)
    sin, cos, tan = _unary(ops.sin), _unary(ops.cos), _unary(ops.tan)
    asin, acos, atan = _unary(ops.asin), _unary(ops.acos), _unary(ops.atan)
    sinh, cosh, tanh = _unary(ops.sinh), _unary(ops.cosh), _unary(ops.tanh)
    erf, erfc = _unary(ops.erf), _unary(ops.erfc)
    sigmoid, softplus = _unary(ops.sigmoid), _unary(ops.softplus)
    relu, step, stop_gradient = _unary(ops.relu), _unary(ops.step), _unary(ops.stop_gradient)

    # NumPy applies a ufunc to an object array by calling the method of that name.
    arcsin, arccos, arctan, fabs, conjugate = asin, acos, atan, __abs__, Scalar.__pos__
    arctan2, hypot = _binary(ops.atan2), _binary(ops.hypot)

    def __bool__(self) -> bool:
        return bool(self != 0.0)

    def __float__(self) -> NoReturn:
        report_escape("needs a traced number as a plain float")
        raise TypeError(
            "a Value cannot become a float, because its gradient would be lost. To keep the "
            "gradient, use our functions (autograd_core.exp for math.exp, and so on) and hold "
            "Values in a list or an array with dtype=object. To drop it, use .data."
        )

    def __format__(self, spec: str) -> str:
        if spec:
            report_escape("formats a traced number")
        return format(self._data, spec) if spec else repr(self)

    def __repr__(self) -> str:
        label = "" if self.label is None else f", label={self.label!r}"
        return f"Value(data={self._data!r}, grad={self.grad!r}{label})"

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Value:
        if is_nested.get():  # a function that copies its argument still depends on it
            return ops.identity(self)
        graph = (self._operands, self.inputs)
        graph = graph if memo is None else copy.deepcopy(graph, memo)
        twin = make_node(type(self), self._rule, self._data, *graph, self.partials)
        twin.grad, twin.label = self.grad, self.label
        return twin

    __copy__ = __deepcopy__

    def __reduce__(self) -> tuple[Any, ...]:
        if is_nested.get():
            raise TypeError("pickling a Value inside a differentiation would lose its gradient")
        # Rebuilt from its operands, so that the copy's serial numbers are in order too.
        parts = (type(self), self._rule, self._data, self._operands, self.inputs, self.partials)
        return make_node, parts, (None, {"grad": self.grad, "label": self.label})

    # micrograd's names, which its drawing snippet reads.

    @property
    def _prev(self) -> set[Value]:
        return set(self.inputs)

    @property
    def _op(self) -> str:
        return (self._rule.symbol or self._rule.name) if self._rule else ""


class Traced(Value):
    """A node of a trace in progress. It may stand in for a float, which hashes by value."""

    __slots__ = ()

    def __hash__(self) -> int:
        if RECORDERS and not is_library(sys._getframe(1)):
            report_escape("looks a traced number up in a set or a dict")
        return object.__hash__(self)


class Condition(Traced):
    """A comparison made while tracing: the number 1 or 0, standing in for a `bool`."""

    __slots__ = ()

    def __bool__(self) -> bool:
        outcome = bool(self._data)
        if recorder := current_recorder.get():
            recorder.guards.append(Guard(self, outcome, user_line()))
        return outcome

    def __index__(self) -> int:
        return int(bool(self))

    def __invert__(self) -> int:
        report_escape("applies ~ to a comparison")  # Python's bool and NumPy's disagree on it
        return ~int(self._data)

    def _combine(self, rule: Primitive, other: object) -> Any:
        if isinstance(other, bool | np.bool_):
            return record(Condition, rule, (self, float(other)))
        if isinstance(other, Condition):
            return record(Condition, rule, (self, other))
        return NotImplemented

    def __and__(self, other: object) -> Any:
        return self._combine(ops.minimum, other)

    def __or__(self, other: object) -> Any:
        return self._combine(ops.maximum, other)

    def __xor__(self, other: object) -> Any:
        return self._combine(ops.not_equal, other)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__


def make_node(
    kind: type[Node],
    rule: Primitive | None,
    data: float,
    operands: tuple[Value | float, ...],
    inputs: tuple[Value, ...],
    partials: tuple[float, ...],
) -> Node:
    node = _allocate(kind)
    node._data = data
    node.grad = 0.0
    node.label = None
    node.inputs = inputs
    node.partials = partials
    node._rule = rule
    node._operands = operands
    node._serial = next_serial()
    if RECORDERS and (recorder := current_recorder.get()):
        recorder.add(node)
        if kind is Value:
            node.__class__ = Traced  # type: ignore[assignment]
    return node


def record(kind: type[Node], rule: Primitive, operands: Sequence[Value | float]) -> Node:
    """Evaluate `rule`, and its partial for each operand that is a `Value`, into a new node."""
    numbers = numbers_of(operands)
    out = rule.value(*numbers)
    inputs, partials = [], []
    for position, operand in enumerate(operands):
        if isinstance(operand, Value):
            inputs.append(operand)
            partials.append(rule.slope(position, *numbers, out))
    return make_node(kind, rule, out, tuple(operands), tuple(inputs), tuple(partials))
