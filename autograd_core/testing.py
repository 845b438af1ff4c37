"""Property-test your own functions and primitives. Needs Hypothesis: the `testing` extra.

>>> from hypothesis import given
>>> @given(values(-5, 5))
... def test_bump(x):
...     assert_gradients(lambda x: (-x * x).exp(), x, order=2)
>>> test_bump()
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import strategies as st

from . import ops
from .calculus.checking.check import check_grad, reaches_by_itself
from .calculus.derivatives import Derivative
from .calculus.forms import reader
from .calculus.forms.structures import flatten_variables
from .calculus.graphs import slopes_as_values
from .functions import dot, logsumexp, total, where
from .rule import Primitive
from .value import Value, numbers_of

__all__ = ["Expression", "assert_gradients", "expressions", "values"]

Operation = Callable[..., Any]


def values(min_value: float = -10.0, max_value: float = 10.0) -> st.SearchStrategy[Value]:
    """A Hypothesis strategy that makes `Value` leaves, each holding a finite number.

    Args:
        min_value: The smallest number to make.
        max_value: The largest number to make.

    >>> from hypothesis import find
    >>> from autograd_core.testing import values
    >>> 1 <= find(values(1, 2), lambda x: True) <= 2
    True
    """
    return st.floats(min_value, max_value, allow_nan=False, allow_infinity=False).map(Value)


def assert_gradients(f: Callable[[Any], Any], x: Any, order: int = 1) -> None:
    """Raise `AssertionError` unless the derivatives of `f` match finite differences.

    Args:
        f: A function of one argument that returns one number.
        x: The point at which to check, as for `check_grad`.
        order: The highest derivative to check. At a kink, the higher ones are skipped.

    >>> from autograd_core.testing import assert_gradients
    >>> assert_gradients(lambda x: x**3, 2.0, order=2)
    """
    if order < 1:
        raise ValueError(f"order must be at least 1, got {order}")
    functions, (leaves, form) = [f], flatten_variables(x)
    copy = reader(form)(np.array(numbers_of(leaves)))
    in_place = reaches_by_itself(Derivative("grad", f, 0).build((copy,), {}).values[0], leaves)
    for level in range(1, order + 1):
        smooth = []
        for function in functions:
            report = check_grad(function, x)
            if not report.ok:
                raise AssertionError(f"a derivative of order {level} is wrong at {x!r}:\n{report}")
            kept = [i for i, check in enumerate(report.inputs) if not check.is_kink]
            smooth += [_partial_derivative(function, i, leaves if in_place else []) for i in kept]
        functions = smooth


def _partial_derivative(
    f: Callable[[Any], Any], index: int, leaves: list[Value]
) -> Callable[[Any], Value]:
    def partial(x: Any) -> Value:
        built = Derivative("grad", f, 0).build((x,), {})
        return slopes_as_values(built.values[0], leaves or built.variables)[index]

    return partial


def dot2(a: Any, b: Any, c: Any, d: Any, bias: Any) -> Any:
    return dot([a, b], [c, d], bias)


def total3(a: Any, b: Any, c: Any) -> Any:
    return total([a, b, c])


def logsumexp2(a: Any, b: Any) -> Any:
    return logsumexp([a, b])


def where_less(a: Any, b: Any, c: Any, d: Any) -> Any:
    return where(a < b, c, d)


def if_less(a: Any, b: Any, c: Any, d: Any) -> Any:
    return c if a < b else d


def halve_until_small(x: Any) -> Any:
    for _ in range(6):
        if abs(x) <= 1:
            break
        x = x / 2
    return x


_STRAIGHT: tuple[Operation, ...] = (
    ops.add,
    ops.subtract,
    ops.multiply,
    ops.divide,
    ops.negative,
    ops.absolute,
    ops.power,
    ops.exp,
    ops.expm1,
    ops.log,
    ops.log1p,
    ops.sqrt,
    ops.sin,
    ops.cos,
    ops.tan,
    ops.asin,
    ops.acos,
    ops.atan,
    ops.atan2,
    ops.sinh,
    ops.cosh,
    ops.tanh,
    ops.erf,
    ops.erfc,
    ops.hypot,
    ops.sigmoid,
    ops.softplus,
    ops.relu,
    ops.step,
    ops.maximum,
    ops.minimum,
    ops.stop_gradient,
    dot2,
    total3,
    logsumexp2,
    where_less,
)


def _name(operation: Operation) -> str:
    return operation.name if isinstance(operation, Primitive) else operation.__name__


def _arity(operation: Operation) -> int:
    if isinstance(operation, Primitive):
        return len(operation.partials)
    return len(inspect.signature(operation).parameters)


@dataclass(frozen=True, repr=False)
class Expression:
    """A function that `expressions` made. Call it with a sequence of numbers.

    Args:
        n_inputs: How many numbers it takes.
        steps: Pairs of an operation and its operands. An operand is a float constant, or an integer
            that counts through the inputs and then the results of the earlier steps.

    >>> from autograd_core import maximum
    >>> from autograd_core.testing import Expression
    >>> Expression(1, ((maximum, (0, 2.0)),))([5.0])
    5.0
    """

    n_inputs: int
    steps: tuple[tuple[Operation, tuple[int | float, ...]], ...]

    def __call__(self, x: Sequence[Any]) -> Any:
        return self.evaluate(x, {})

    def evaluate(self, x: Sequence[Any], replacements: Mapping[str, Operation]) -> Any:
        """Compute the result with some operations swapped, say for those of another library.

        Args:
            x: The inputs.
            replacements: For the name of each operation to swap, the function to call instead.

        >>> from autograd_core import maximum
        >>> from autograd_core.testing import Expression
        >>> Expression(1, ((maximum, (0, 2.0)),)).evaluate([5.0], {"maximum": min})
        2.0
        """
        results = list(x)
        for operation, operands in self.steps:
            given = [results[i] if isinstance(i, int) else i for i in operands]
            results.append(replacements.get(_name(operation), operation)(*given))
        return results[-1]

    def __repr__(self) -> str:
        lines = [
            f"v{number} = {_name(operation)}"
            f"({', '.join(f'v{i}' if isinstance(i, int) else repr(i) for i in operands)})"
            for number, (operation, operands) in enumerate(self.steps, self.n_inputs)
        ]
        return f"<Expression of {self.n_inputs} input(s): {'; '.join(lines)}>"


def expressions(
    n_inputs: int = 2,
    operations: Sequence[Operation] | None = None,
    max_steps: int = 8,
    branches: bool = False,
) -> st.SearchStrategy[Expression]:
    """A Hypothesis strategy that makes random functions, whose graphs have shared nodes.

    Args:
        n_inputs: The length of the sequence that each function takes.
        operations: The operations to build from. By default, these are arithmetic and the
            elementary functions of this package.
        max_steps: The most operations in one function.
        branches: Whether to add an `if`, and a loop whose length depends on the numbers.

    >>> from hypothesis import find
    >>> from autograd_core.testing import expressions
    >>> find(expressions(n_inputs=3, max_steps=1), lambda f: True).n_inputs
    3
    """
    pool = list(operations or _STRAIGHT)
    if branches:
        pool += [if_less, halve_until_small] * 3
    constants = st.sampled_from([0.0, 1.0, 2.0, 3.0, -1.0, 0.5]) | st.floats(-4, 4)

    @st.composite
    def build(draw: st.DrawFn) -> Expression:
        steps = []
        for count in range(n_inputs, n_inputs + draw(st.integers(1, max_steps))):
            operation = draw(st.sampled_from(pool))
            earlier = st.integers(0, count - 1)
            operands: list[int | float] = [
                draw(earlier if draw(st.integers(0, 3)) < 3 else constants)
                for _ in range(_arity(operation))
            ]
            # Each step uses the one before it, so that none is dead code.
            operands[draw(st.integers(0, len(operands) - 1))] = count - 1
            steps.append((operation, tuple(operands)))
        return Expression(n_inputs, tuple(steps))

    return build()
