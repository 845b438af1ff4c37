"""What a row of the rule table is, and how it is called on any kind of number.

`exp(2.0)` gives a float, and `exp(x)` asks `x` what to do: a `Value` records a node.
"""

from __future__ import annotations

import numbers
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, cast, overload

import numpy as np

from .support.advice import COMPLEX
from .support.descriptions import RowDocstring, RowSignature
from .support.elementwise import elementwise, is_array
from .support.pickles import rebuild

if TYPE_CHECKING:
    from .value import Value

Partial = Callable[..., Any]
REAL_TYPES = (float, int, np.bool_, numbers.Real)
TABLE: dict[str, Primitive] = {}


class Symbolic:
    """A number that is more than a float: a `Value`, a machine register or a formula."""

    __slots__ = ()
    _runs_user_partials = True  # if not, it gets them as operations to be called on floats
    _is_condition = False  # whether it stands in for a `bool`
    __array_ufunc__: ClassVar[Callable[..., Any]]  # arrays/ufuncs.py

    def _apply(self, rule: Primitive, operands: Sequence[Any]) -> Any:
        """Apply `rule` to `operands`, which are floats or of this class."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Primitive:
    """One operation: its value, one partial derivative per operand, and how it prints.

    A partial takes the operands and then the output. It uses only arithmetic and other
    primitives, so the same line serves floats, `Value`s, machine registers and formulas.
    """

    name: str
    forward: Callable[..., float]
    partials: tuple[Partial, ...]
    ufunc: np.ufunc | None = None  # NumPy's twin, which has IEEE's answer where `math` raises
    symbol: str | None = None  # for an operator
    latex: str | None = None
    # In place of `partials` where there is any number of operands: operands -> all the partials.
    variadic: Callable[[Sequence[Any]], list[Any]] | None = None
    # The forward value in terms of other rows, with no `if`: for machine code and JavaScript.
    form: Callable[..., Any] | None = None

    @overload
    def __call__(self, *operands: float) -> float: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, *operands: Value | float) -> Value: ...
    @overload
    def __call__(self, *operands: Any) -> Any: ...
    def __call__(self, *operands: Any) -> Any:
        if len(operands) != len(self.partials):
            raise TypeError(
                f"{self.name} takes {len(self.partials)} operand(s), got {len(operands)}"
            )
        leader = None
        for operand in operands:
            if type(operand) is not float:
                if not isinstance(operand, Symbolic):
                    return self._call_on_other_types(operands)
                leader = operand
        return self.value(*operands) if leader is None else leader._apply(self, operands)

    def _call_on_other_types(self, operands: tuple[Any, ...]) -> Any:
        if any(map(is_array, operands)):
            return elementwise(self, operands)
        result = self(*[as_operand(operand, self.name) for operand in operands])
        # A NumPy scalar stays one, so that `1 / sqrt(x)` is still IEEE arithmetic.
        keeps_numpy = type(result) is float and np.float64 in map(type, operands)
        return np.float64(result) if keeps_numpy else result

    def value(self, *operands: float) -> float:
        """The forward value on floats, by IEEE's rules."""
        try:
            return self.forward(*operands)
        except (ArithmeticError, ValueError):
            if self.ufunc is None:
                raise
        with np.errstate(all="ignore"):
            return float(self.ufunc(*operands))

    def slope(self, position: int, *operands_and_output: Any) -> Any:
        """The partial derivative for the operand at `position`, by IEEE's rules."""
        partial = self.partials[position]
        try:
            return partial(*operands_and_output)
        except ZeroDivisionError:
            if not self._is_built_in:
                raise
        return call_with_ieee_floats(partial, operands_and_output)

    def slopes(self, operands: Sequence[Any], output: Any, positions: Sequence[int]) -> list[Any]:
        """The partial derivatives for the operands at `positions`."""
        if self.variadic:
            return list(map(self.variadic(operands).__getitem__, positions))
        return [self.slope(position, *operands, output) for position in positions]

    @property
    def _is_built_in(self) -> bool:
        """A user's primitive may share a name with a row of the table."""
        return TABLE.get(self.name) is self

    def __repr__(self) -> str:
        return f"<primitive {self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        if self._is_built_in:
            return rebuild, ("from_table", self.name)
        return rebuild, (
            "Primitive",
            self.name,
            self.forward,
            self.partials,
            None,
            None,
            self.latex,
        )

    def __deepcopy__(self, memo: object) -> Primitive:
        return self


# So that `help(tanh)` describes tanh, and not this class.
Primitive.__doc__ = RowDocstring(Primitive.__doc__)  # type: ignore[assignment]
Primitive.__signature__ = RowSignature()  # type: ignore[attr-defined]


def from_table(name: str) -> Primitive:
    return TABLE[name]


def define(name: str, forward: Callable[..., float], *partials: Partial, **forms: Any) -> Primitive:
    """Add a row to the rule table."""
    TABLE[name] = replace(Primitive(name, forward, partials), **forms)
    return TABLE[name]


def flat(*operands_and_output: Any) -> float:
    """The partial of an operand through which no gradient ever passes."""
    return 0.0


def call_with_ieee_floats(function: Partial, arguments: Sequence[Any]) -> Any:
    """Call `function` with NumPy's floats, which give inf or nan where Python's raise."""
    with np.errstate(all="ignore"):
        result = function(*[np.float64(x) if type(x) is float else x for x in arguments])
    return float(result) if isinstance(result, np.floating) else result


def as_real(number: object, needed_by: str) -> float:
    """`number` as a float, or a TypeError that says who needed one."""
    if isinstance(number, np.ndarray) and number.ndim == 0:
        if np.ma.is_masked(number):  # its .item() is 0.0
            raise TypeError(
                f"{needed_by} needs a real number, got a masked one. Leave such entries out with "
                ".compressed(), or give them a value with .filled(value)."
            )
        number = number.item()
    if isinstance(number, REAL_TYPES):
        return float(number)
    if isinstance(number, complex | np.complexfloating):
        raise TypeError(f"{needed_by} needs a real number, got {number}. {COMPLEX}")
    if getattr(number, "_is_tied", False):  # see calculus/tied.py
        return cast("Value", number).data
    raise TypeError(
        f"{needed_by} needs a real number, got {reprlib.repr(number)} ({type(number).__name__})"
    )


def as_operand(number: object, needed_by: str) -> Any:
    return number if isinstance(number, Symbolic) else as_real(number, needed_by)
