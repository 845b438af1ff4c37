"""`Value`: a number that remembers how it was made.

Where a micrograd node keeps a `_backward` closure, ours keeps its local derivatives, `partials`.
`record` works them out from the table in ops.py, and backward.py multiplies them by the chain rule.
Read those three first; then rule.py, for how a row is called, and functions.py, for `dot`.

On import, speedups/ swaps the operators and `backward` for quicker twins with the same results. To
step through the code as it stands here, set the environment variable AUTOGRAD_CORE_PLAIN=1.
"""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from . import ops
from .backward import backward
from .rule import REAL_TYPES, Primitive, Symbolic, as_real
from .support.advice import float_advice, refuse_searches
from .support.callers import is_called_by
from .support.copying import ancestors, number_after_ancestors
from .support.descriptions import method_docstring
from .support.elementwise import operate_on_array
from .support.observer import (
    OBSERVERS,
    current_observer,
    is_nested,
    report_read,
    report_write,
)
from .support.origins import current_origins, note_numpy_operand
from .support.pickles import find, rebuild


class Node(Symbolic):
    """What a node of the graph holds. `Value`, below, adds the operators."""

    __slots__ = (
        *("_edges", "_number", "_rule", "_serial", "grad", "label"),
        *("_left", "_left_partial", "_right", "_right_partial"),
    )

    _number: float  # what `.data` reads
    grad: float
    label: str | None
    _rule: Primitive | None  # the row of ops.py that made it; None on a leaf
    _serial: int  # counts up as nodes are made
    _edges: Edges | None  # (operands, inputs, partials)

    # Tuples keep Python's cycle collector busy. So speedups/ puts one or two edges in these slots
    # instead, and None in `_edges`. The three properties below hide the difference.
    _left: Any
    _right: Any  # None if there is one operand
    _left_partial: Any  # None for a constant
    _right_partial: Any

    @property
    def _operands(self) -> tuple[Value | float, ...]:
        """In `x * 3.0`, both `x` and `3.0`."""
        if self._edges:
            return self._edges[0]
        return (self._left,) if self._right is None else (self._left, self._right)

    @property
    def inputs(self) -> tuple[Value, ...]:
        """The nodes that this one was computed from: micrograd's children. Constants are left out.

        >>> (Value(2.0) * 3).inputs
        (Value(data=2.0, grad=0.0),)
        """
        return self._edges[1] if self._edges else self._differentiated(self._left, self._right)

    @property
    def partials(self) -> tuple[float, ...]:
        """The derivative of this node with respect to each of its `inputs`.

        >>> (Value(2.0) * Value(3.0)).partials
        (3.0, 2.0)
        """
        if self._edges:
            return self._edges[2]
        return self._differentiated(self._left_partial, self._right_partial)

    @property
    def _operand_numbers(self) -> list[float]:
        return numbers_of(self._operands)

    @property
    def _input_positions(self) -> list[int]:
        return [i for i, operand in enumerate(self._operands) if type(operand) is not float]

    def _differentiated(self, left: Any, right: Any) -> tuple[Any, ...]:
        if self._right_partial is None:
            return (left,)
        return (right,) if self._left_partial is None else (left, right)


def record(rule: Primitive, operands: Sequence[Value | float]) -> Value:
    """Do one operation, and keep in its node all that the backward pass will need."""
    numbers = numbers_of(operands)
    out = rule.value(*numbers)
    inputs, partials = [], []
    for position, operand in enumerate(operands):
        if isinstance(operand, Value):
            inputs.append(operand)
            partials.append(rule.slope(position, *numbers, out))
    return make_node(Value, rule, out, tuple(operands), tuple(inputs), tuple(partials))


def numbers_of(operands: Sequence[Any]) -> list[float]:
    """A quick way to say `[getattr(x, "_number", x) for x in operands]`."""
    return list(map(getattr, operands, itertools.repeat("_number"), operands))


Edges = tuple[tuple["Value | float", ...], tuple["Value", ...], tuple[float, ...]]
SERIALS = itertools.count()
next_serial = SERIALS.__next__


def make_node(kind: type[Value], rule: Primitive | None, number: float, *edges: Any) -> Value:
    """Fill in a new node. Old pickles call this too, so its arguments are fixed."""
    node = object.__new__(kind)
    node._number, node.grad, node.label = number, 0.0, None
    node._rule, node._serial, node._edges = rule, next(SERIALS), edges
    if OBSERVERS and rule and (observer := current_observer.get()):  # only under `jit` and `fit`
        observer.add(node, edges[0])
    return node


def rebuilt_node(kind: str | type[Value], *parts: Any) -> Value:
    return make_node(find(kind) if isinstance(kind, str) else kind, *parts)


def _unary(rule: Primitive) -> Callable[[Value], Value]:
    def method(self: Value) -> Value:
        return record(rule, (self,))

    method.__doc__ = method_docstring(rule)
    vars(method).update(rule=rule, reflected=False)  # from these, speedups/ writes a quicker twin
    return method


def _binary(rule: Primitive, reflected: bool = False) -> Callable[[Value, Value | float], Value]:
    """The method for `self * other`; or, if `reflected`, for `other * self`."""

    def method(self: Value, other: Any) -> Any:
        if not isinstance(other, Value):
            if not isinstance(other, REAL_TYPES):
                return operate_on_array(rule, self, other, reflected)
            if isinstance(other, np.generic):
                note_numpy_operand()
            if (other := float(other)) != other and is_called_by("pandas"):
                return other  # which knows a missing cell only as a plain nan
        return record(rule, (other, self) if reflected else (self, other))

    method.__doc__ = method_docstring(rule)
    vars(method).update(rule=rule, reflected=reflected)
    return method


def _comparison(rule: Primitive, reflected: bool = False) -> Callable[[Value, object], bool]:
    """Inside `grad`, it gives NumPy's kind of bool wherever floats would."""

    def method(self: Value, other: Any) -> Any:
        is_numpy = False
        if type(other) is not float and not isinstance(other, Value):
            if not isinstance(other, REAL_TYPES):
                return NotImplemented
            is_numpy, other = isinstance(other, np.generic), float(other)
        operands = (other, self) if reflected else (self, other)
        if is_nested.get():
            refuse_searches()
        if OBSERVERS and (observer := current_observer.get()):  # it must know of each branch
            return observer.compare(rule, operands, is_numpy)
        answer = bool(rule.forward(*numbers_of(operands)))
        if (origins := current_origins.get()) and (is_numpy or origins.are_numpy(operands)):
            return np.True_ if answer else np.False_
        return answer

    return method


def _holds_nodes(thing: object) -> bool:
    return type(thing) is tuple and any(isinstance(x, Value) for x in thing)


class Value(Node):
    """A real number that remembers how it was computed, so that it can be differentiated.

    Arithmetic on it makes new `Value` objects, which are the nodes of a graph. Call `backward` on
    the last one, and then read each `grad`. A node that you make yourself is called a leaf.

    Args:
        data: The number.
        label: A name to show in pictures and worked solutions.

    Attributes:
        grad: The derivative that `backward` left here. It starts at 0, and you may set it.
        label: The name, or None. You may set it on any node.

    >>> a, b = Value(2.0), Value(3.0)
    >>> y = a * b + a
    >>> y.backward()
    >>> y.data, a.grad, b.grad
    (8.0, 4.0, 2.0)
    """

    __slots__ = ()

    def __init__(self, data: float, label: str | None = None) -> None:
        if label is not None and type(label) is not str and _holds_nodes(label):
            raise TypeError(
                "Value(data, label) makes a leaf, and takes no children. Compute with Values, or "
                "declare an operation with autograd_core.primitive."
            )
        self.grad, self.label = 0.0, label
        self._rule, self._serial, self._edges = None, next(SERIALS), ((), (), ())
        if type(data) is float:
            self._number = data
        elif not (OBSERVERS and isinstance(data, Value) and report_write(self, data)):
            self._number = as_real(data, "Value")

    @property
    def data(self) -> float:
        """The number itself, which you may set. Nothing computed from it carries a gradient.

        >>> (Value(2.0) * 3).data
        6.0
        """
        return report_read(self) if OBSERVERS else self._number

    @data.setter
    def data(self, number: float) -> None:
        if not (OBSERVERS and report_write(self, number)):
            self._number = number if type(number) is float else as_real(number, "Value.data")

    @property
    def op(self) -> str | None:
        """The name of the operation that made this node, or None on a leaf.

        >>> (Value(2.0) * 3).op
        'mul'
        """
        return self._rule.name if self._rule else None

    backward = backward

    def _apply(self, rule: Primitive, operands: Sequence[Value | float]) -> Value:
        """Where `exp(x)`, written as a function, arrives."""
        return record(rule, operands)

    __add__, __radd__ = _binary(ops.add), _binary(ops.add, reflected=True)
    __sub__, __rsub__ = _binary(ops.subtract), _binary(ops.subtract, reflected=True)
    __mul__, __rmul__ = _binary(ops.multiply), _binary(ops.multiply, reflected=True)
    __truediv__, __rtruediv__ = _binary(ops.divide), _binary(ops.divide, reflected=True)
    __pow__, __rpow__ = _binary(ops.power), _binary(ops.power, reflected=True)
    __neg__, __abs__ = _unary(ops.negative), _unary(ops.absolute)

    def __pos__(self) -> Value:
        """This same node: `+x` and the complex conjugate both leave a real number as it is.

        >>> Value(2.0).conjugate().data
        2.0
        """
        return self

    exp, expm1 = _unary(ops.exp), _unary(ops.expm1)
    log, log1p, sqrt = _unary(ops.log), _unary(ops.log1p), _unary(ops.sqrt)
    sin, cos, tan = _unary(ops.sin), _unary(ops.cos), _unary(ops.tan)
    asin, acos, atan = _unary(ops.asin), _unary(ops.acos), _unary(ops.atan)
    sinh, cosh, tanh = _unary(ops.sinh), _unary(ops.cosh), _unary(ops.tanh)
    erf, erfc = _unary(ops.erf), _unary(ops.erfc)
    sigmoid, softplus = _unary(ops.sigmoid), _unary(ops.softplus)
    relu, step, stop_gradient = _unary(ops.relu), _unary(ops.step), _unary(ops.stop_gradient)

    __array_priority__ = 20  # so that a masked array leaves `array * value` to `__rmul__`

    # NumPy applies a ufunc to an object array by calling the method of that name.
    arcsin, arccos, arctan, fabs, conjugate = asin, acos, atan, __abs__, __pos__
    arctan2, hypot = _binary(ops.atan2), _binary(ops.hypot)

    if TYPE_CHECKING:  # arrays/methods.py adds these, and more of NumPy's names
        __mod__ = __rmod__ = __floordiv__ = __rfloordiv__ = __add__
        __int__ = __floor__ = __ceil__ = __trunc__ = object.__hash__

        def __divmod__(self, other: Value | float) -> tuple[Value, Value]: ...
        def __round__(self, ndigits: int | None = None) -> Any: ...

    # Comparisons go by value, as a float's do. Sets and dicts go by identity.
    __lt__, __gt__ = _comparison(ops.less), _comparison(ops.less, reflected=True)
    __le__, __ge__ = _comparison(ops.less_equal), _comparison(ops.less_equal, reflected=True)
    __eq__, __ne__ = _comparison(ops.equal), _comparison(ops.not_equal)
    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return bool(self != 0.0)

    def __float__(self) -> NoReturn:
        if origins := current_origins.get():
            origins.note_refusal(self)
        raise TypeError(float_advice())

    def __format__(self, spec: str) -> str:
        return format(self.data, spec) if spec else repr(self)

    def __repr__(self) -> str:
        label = "" if self.label is None else f", label={self.label!r}"
        return f"Value(data={self._number!r}, grad={self.grad!r}{label})"

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Value:
        if is_nested.get():  # inside `grad(f)`: an `f` that copies its argument still depends on it
            return ops.identity(self)
        graph = (self._operands, self.inputs)
        if memo is not None:
            graph = copy.deepcopy((ancestors(self, lambda x: id(x) in memo), graph), memo)[1]
        twin = make_node(type(self), self._rule, self._number, *graph, self.partials)
        twin.grad, twin.label = self.grad, self.label
        return twin

    __copy__ = __deepcopy__

    def __reduce__(self) -> tuple[Any, ...]:
        if is_nested.get():
            raise TypeError("pickling a Value inside a differentiation would lose its gradient")
        # Rebuilt from its operands, so that the copy's serial numbers are in order too.
        parts = (
            self._rule,
            number_after_ancestors(self),
            self._operands,
            self.inputs,
            self.partials,
        )
        state = (None, {"grad": self.grad, "label": self.label})
        return rebuild, ("rebuilt_node", self._stored_kind(), *parts), state

    def _stored_kind(self) -> str | type[Value]:
        return "Value" if type(self).__module__.startswith("autograd_core.") else type(self)

    # micrograd's names, which its drawing snippet reads.

    @property
    def _prev(self) -> set[Value]:
        return set(self.inputs)

    @property
    def _op(self) -> str:
        return (self._rule.symbol or self._rule.name) if self._rule else ""
