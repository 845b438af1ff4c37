"""Operations of the user's own."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..rule import Partial, Primitive, Symbolic, as_operand, as_real, call_with_ieee_floats
from ..support.nonfinite import MissingPartial
from ..support.observer import current_observer, is_nested
from ..support.origins import following
from ..support.pickles import stored
from ..support.sizes import TraceTooLarge


def primitive(
    forward: Callable[..., Any],
    *partials: Partial,
    name: str | None = None,
    latex: str | None = None,
) -> Primitive:
    """Make a new operation from a function of floats and its derivatives.

    It works in `grad`, under `jit` and in pictures. The functions that you give must be pure: their
    results depend only on their arguments, and they change nothing.

    Args:
        forward: The function that computes the result. It receives floats.
        partials: One function for each operand, which gives the derivative with respect to that
            operand. Each receives all the operands and then the result. If they are written with
            arithmetic and primitives, they can be differentiated again. Otherwise, asking for a
            second derivative raises `TypeError`.
        name: What to call the operation in pictures and messages.
        latex: How to write it in LaTeX, as a template such as `"J_0({0})"`.

    >>> import math
    >>> from autograd_core import grad, primitive
    >>> cbrt = primitive(math.cbrt, lambda x, out: 1 / (3 * out * out))
    >>> grad(cbrt)(8.0) == 1 / 12
    True
    """
    if not partials or not all(map(callable, (forward, *partials))):
        raise TypeError(
            "primitive needs a forward function and then one partial function for each operand, "
            f"got {(forward, *partials)!r}"
        )
    if name is None:
        name = getattr(forward, "__name__", "<lambda>").replace("<lambda>", "custom")
    for partial in partials:
        _check_arity(partial, len(partials), name)
    slopes = tuple(_Partial(partial, name, len(partials)) for partial in partials)
    return Primitive(name, _Forward(forward, name), slopes, latex=latex)


def _check_arity(partial: Partial, operands: int, name: str) -> None:
    if inspect.isfunction(partial):
        try:
            inspect.signature(partial).bind(*[0.0] * (operands + 1))
        except TypeError:
            raise TypeError(
                f"{name} has {operands} partial(s), so each must take {operands} operand(s) and "
                f"then the output, but one takes {inspect.signature(partial)}"
            ) from None


def _outside_any_graph(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a user's function of floats, in which `grad` and `jit` must give floats too."""
    if not is_nested.get():
        return function(*arguments)
    nesting, observing = is_nested.set(False), current_observer.set(None)
    try:
        with following(None):
            return function(*arguments)
    finally:
        is_nested.reset(nesting)
        current_observer.reset(observing)


@stored
@dataclass(frozen=True)
class _Forward:
    function: Callable[..., Any]
    name: str

    def __call__(self, *operands: float) -> float:
        return as_real(_outside_any_graph(self.function, *operands), f"the result of {self.name}")


@stored
@dataclass(frozen=True)
class _Partial:
    function: Partial
    name: str
    operands: int

    def __call__(self, *arguments: Any) -> Any:
        symbolic = [x for x in arguments if isinstance(x, Symbolic)]
        if not symbolic:
            return self.on_floats(*arguments)
        if symbolic[0]._runs_user_partials:
            recorder = current_observer.get()
            escape = recorder.escape if recorder else None
            try:
                slope = as_operand(call_with_ieee_floats(self.function, arguments), self.name)
                if not recorder or recorder.escape is escape:
                    return slope
            except TraceTooLarge:
                raise
            except Exception:  # it needs floats; if it fails on those too, the caller will see it
                pass
            if recorder:
                recorder.escape = escape
        return self.as_opaque_operation(*arguments)

    def on_floats(self, *arguments: float) -> float:
        slope = _outside_any_graph(call_with_ieee_floats, self.function, arguments)
        return as_real(slope, f"{self.name}'s partial")

    @cached_property
    def as_opaque_operation(self) -> Primitive:
        unknown = (MissingPartial(self.name),) * (self.operands + 1)
        return Primitive(f"{self.name}′", self.on_floats, unknown)
