"""Derivatives of ordinary functions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Literal, NoReturn, cast

import numpy as np
from numpy.typing import NDArray

from ..backward import topological_order
from ..functions import dot
from ..support.advice import FLOAT, explain_refusal
from ..support.nonfinite import one_warning
from ..support.observer import is_nested, nested
from ..support.origins import Origins, current_origins
from ..support.pickles import stored
from ..support.sizes import refuse_huge_matrix
from ..tracing.vectors.moves import move
from ..tracing.vectors.rolling import Rolling, current_rolling
from ..value import Value, next_serial, numbers_of
from .direction import direction_of
from .forms import (
    NUMBER,
    Array,
    Container,
    Form,
    Wrapped,
    boxed,
    flatten_long,
    holds_values,
    reader,
    size_of,
)
from .forms.blocks import matrix_form
from .forms.results import flatten_result, flatten_stored
from .forms.structures import (
    explain_lost_names,
    flatten_variables,
    numpy_leaves,
    refuse_shadowed_names,
)
from .graphs import (
    ReachesOutside,
    all_slopes,
    as_new_node,
    as_value,
    slopes_as_numbers,
    slopes_as_values,
)
from .sparse import SparseSlopes, sparse_slopes
from .tied import as_slopes, is_for_floats
from .vectors.diagonals import stencil_slopes
from .vectors.leaves import rebuilt, rolled_trace, unroll_for, with_constants_rolled
from .vectors.slopes import first_slopes, second_slopes, slopes_along

Kind = Literal["grad", "value_and_grad", "jacobian", "hessian", "hvp", "jvp", "vjp"]
Positions = int | tuple[int, ...]


@dataclass
class Differentiation:
    """A graph, and what is wanted of it: `values`, then each target's slope for each variable."""

    values: list[Value]
    targets: list[Value]
    variables: list[Value]
    form: Form  # how the answer is arranged
    start: int  # where in that sequence the answer starts
    is_second_order: bool = field(default=False, kw_only=True)
    inputs: Sequence[Value] = field(default=(), kw_only=True)  # the nodes that `f` was given

    def evaluate(self, as_graph: bool, begun: int = -1) -> Any:
        """The answer is graph too if it depends on a node from before the serial number `begun`."""
        try:
            cells = self._cells(as_graph, begun)
        except ReachesOutside:
            if is_for_floats():
                return self.evaluate(as_graph=False)
            cells = self._cells(as_graph=True)
            cells[: len(self.values)] = list(map(as_new_node, self.values))
            if topological_order(cells[self.start :], begun)[0]._serial < begun:
                cells = as_slopes(cells)
            else:
                cells = np.array(numbers_of([*cells]))
        return reader(self.form, self.start)(cells)

    def _cells(self, as_graph: bool, begun: int = -1) -> NDArray[Any]:
        spoiled = [value for value in self.values if not math.isfinite(value._number)]
        if spoiled and not is_nested.get():
            slopes_as_numbers(spoiled[:1], [])
        with one_warning(silent=True) if spoiled else nullcontext():
            slopes = all_slopes(self.targets, self.variables, as_graph, self.is_second_order, begun)
        values = boxed(self.values) if as_graph else np.array([x._number for x in self.values])
        return np.concatenate([values, slopes])

    def first_order(self) -> Differentiation:
        return self

    def spelled_out(self) -> Differentiation:
        """Under a rolled trace: the same with no targets, and the slopes among its `values`."""
        rolling = cast(Rolling, current_rolling())
        # Those before `start` only show whether the function is finite. One cell will do for that.
        values = [
            rolling.moved(move("sum", rows, None), 0.0 * x) if (rows := rolling.length_of(x)) else x
            for x in self.values[: self.start]
        ]
        values += self.values[self.start :]
        with rolling.summing_together():
            values += map(as_value, self._rolled_slopes(rolling) if self.targets else [])
        return Differentiation(values, [], [], self.form, self.start)

    def _rolled_slopes(self, rolling: Rolling) -> list[Value | float]:
        return first_slopes(rolling, self.targets, self.variables)


@dataclass
class SecondOrder(Differentiation):
    """The slopes of the one target's gradient: all of them, or only along `direction`."""

    direction: list[Value | float] | None

    def first_order(self) -> Differentiation:
        """The same, with that gradient made as more graph. H v is the gradient of ∇f · v."""
        targets = slopes_as_values(self.targets[0], self.variables)
        if self.direction is not None:
            targets = [as_value(dot(targets, self.direction))]
        parts = self.values, targets, self.variables, self.form, self.start
        return Differentiation(*parts, is_second_order=True)

    def _rolled_slopes(self, rolling: Rolling) -> list[Value | float]:
        if self.direction is None:
            return second_slopes(rolling, self.targets[0], self.variables)
        return slopes_along(rolling, self.targets[0], self.variables, self.direction)


@dataclass
class SparseDifferentiation(Differentiation):
    """The entries are already among the `values`: under `jit` as more graph, or else as leaves."""

    slopes: SparseSlopes

    def evaluate(self, as_graph: bool, begun: int = -1) -> Any:
        if spoiled := [x for x in self.values[: self.start] if not math.isfinite(x._number)]:
            slopes_as_numbers(spoiled[:1], [])
        numbers = np.array([x._number for x in self.values])
        with one_warning(silent=bool(spoiled)):
            self.slopes.settle(numbers[self.start :])
        return reader(self.form, self.start)(numbers)


@stored
class Derivative:
    """What `grad` and its relatives return. It is a class so that it pickles and compiles."""

    sparse = False  # for released pickles, which lack it

    def __init__(
        self,
        kind: Kind,
        function: Callable[..., Any],
        wrt: int | tuple[int, ...],
        sparse: bool = False,
    ) -> None:
        if not callable(function):
            raise TypeError(
                f"{kind} needs a function, got {function!r}. For a graph that is already built, "
                "use gradients(y, xs)."
            )
        self.kind, self.__wrapped__, self.wrt, self.sparse = kind, function, wrt, sparse
        self.is_gradient = kind not in ("jacobian", "hessian")
        listed = wrt if isinstance(wrt, tuple) and not sparse else (wrt,)
        if not listed or not all(isinstance(i, int | np.integer) for i in listed):
            either = "" if sparse else " or a tuple of positions"
            raise TypeError(f"{kind}'s wrt must be an argument's position{either}, got {wrt!r}")
        self._listed: tuple[Any, ...] = listed
        self.__name__ = f"{kind}({getattr(function, '__name__', type(function).__name__)})"

    def __repr__(self) -> str:
        return f"<{self.__name__}>"

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        as_graph = is_nested.get() or holds_values([arguments, keywords])
        if as_graph and self.sparse:
            self._refuse_values()
        with one_warning():
            begun = next_serial()
            return answer_of(self.build(arguments, keywords), as_graph, begun)

    def _refuse_values(self) -> NoReturn:
        raise TypeError(
            f"a sparse matrix holds only floats, so {self.__name__} cannot be given Values, or "
            "be called inside a function that is differentiated or compiled. Leave out "
            f"sparse=True there, or compile it alone: jit({self.kind}(f, sparse=True))."
        )

    def positions(self, count: int) -> list[int]:
        if not all(-count <= i < count for i in self._listed):
            raise TypeError(f"wrt={self.wrt}, but the call has {count} positional argument(s)")
        positions = [int(i) % count for i in self._listed]
        if len(set(positions)) < len(positions):
            raise ValueError(f"wrt={self.wrt} names one argument twice")
        return positions

    def build(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Differentiation:
        outer = current_origins.get()
        token = current_origins.set(origins := outer or Origins(next_serial))
        origins.depth, known = origins.depth + 1, len(origins.variables)
        origins.is_second_order |= origins.depth > 1 or self.kind in ("hessian", "hvp")
        try:
            built = self._build(arguments, keywords, origins, is_outermost=not outer)
        finally:
            origins.depth -= 1
            current_origins.reset(token)
        built.is_second_order, built.inputs = origins.is_second_order, origins.variables[known:]
        return built

    def _build(
        self,
        arguments: tuple[Any, ...],
        keywords: dict[str, Any],
        origins: Origins,
        is_outermost: bool,
    ) -> Differentiation:
        passed, variables, forms, in_numpy = list(arguments), [], [], []
        direction = None
        if self.kind == "hvp" and len(arguments) < 2:
            raise TypeError(
                f"hvp(f) takes (x, v, *args), got {len(arguments)} positional argument(s)"
            )
        for position in self.positions(len(arguments)):
            numbers, form = flatten_variables(arguments[position])
            if self.sparse and not isinstance(form, Array | Wrapped):
                raise TypeError(
                    "sparse=True needs a number or an array, and not a dict, a dataclass or a "
                    "ragged list"
                )
            refuse_shadowed_names(self.__wrapped__, arguments[position])
            if self.is_gradient or (self.kind == "jacobian" and not self.sparse):
                numbers = with_constants_rolled(form, numbers)
            if self.kind == "hvp":
                direction = direction_of(numbers, form, arguments[1])
            # New nodes even for `Value`s, so an inner variable is never taken for an outer one.
            nodes = list(map(as_new_node, numbers))
            passed[position] = rebuilt(form, nodes)
            variables += nodes
            in_numpy += numpy_leaves(arguments[position], passed[position])
            forms.append(
                form.parts[0] if isinstance(form, Wrapped) and not self.is_gradient else form
            )
        origins.mark_variables(variables, in_numpy)
        origins.is_all_numpy = is_outermost and len(in_numpy) == len(variables)
        if self.kind == "hvp":
            del passed[1]
        try:
            with nested():
                result = self.__wrapped__(*passed, **keywords)
        except Exception as error:
            explain_refusal(error)
            for position in self.positions(len(arguments)):
                explain_lost_names(error, arguments[position])
            raise
        output_form: Any
        if self.kind in ("jvp", "vjp") or (self.kind == "jacobian" and _is_ragged(result)):
            outputs, output_form = flatten_result(result)
        else:
            outputs, output_form = flatten_long(result, f"{self.kind} of a function's result")
        values = list(map(as_value, outputs))
        origins.begin_slopes()
        if origins.refused:
            _refuse_if_swallowed(origins.refused, values, variables)
        if self.kind not in ("jacobian", "jvp", "vjp") and size_of(output_form) != 1:
            raise TypeError(
                f"{self.kind} needs a function that returns one number, got shape "
                f"{output_form.shape}. Use jacobian for several."
            )

        form = (
            Container(tuple, tuple(forms), tuple(range(len(forms))))
            if isinstance(self.wrt, tuple)
            else forms[0]
        )
        if self.kind in ("value_and_grad", "jvp", "vjp"):
            both = NUMBER if self.kind == "value_and_grad" else output_form, form
            return Differentiation(values, values, variables, Container(tuple, both, (0, 1)), 0)
        if not (self.is_gradient or self.sparse):
            rows = size_of(output_form if self.kind == "jacobian" else form)
            refuse_huge_matrix(self.kind, rows, size_of(form))
        if not self.is_gradient:
            form = matrix_form(output_form if self.kind == "jacobian" else form, form)
        built = Differentiation(values, values, variables, form, len(values))
        if self.kind in ("hessian", "hvp"):
            built = SecondOrder(values, values, variables, form, 1, direction)
        if self.sparse:
            rolling, found = rolled_trace(), None
            if rolling and self.kind == "jacobian":
                stencil = stencil_slopes(rolling, values, variables)
                found = SparseSlopes(*stencil, []) if stencil else None
            if not found:
                unroll_for(f"{self.kind} with sparse=True")
            if not is_nested.get() and any(x._rule for x in variables):  # as in a Series of them
                self._refuse_values()
            found = found or sparse_slopes(
                built.first_order().targets, variables, is_nested.get(), origins.is_second_order
            )
            entries = list(map(as_value, found.entries))
            return SparseDifferentiation(values + entries, [], [], found.form, len(values), found)
        return built


def answer_of(built: Differentiation, as_graph: bool, begun: int) -> Any:
    if rolled_trace():
        slopes = map(as_new_node, built.spelled_out().values[len(built.values) :])
        return rebuilt(built.form, [*built.values[built.start :], *slopes])
    built = built.first_order()
    as_graph = as_graph or any(x._rule for x in built.variables)
    return built.evaluate(as_graph, begun if built.variables else -1)


@stored
class WithAux:
    """A gradient of a function that gives `(value, aux)`. The `aux` is handed on."""

    def __init__(self, derivative: Derivative) -> None:
        self.derivative, self.__name__ = derivative, derivative.__name__

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        derivative, kept = self.derivative, []

        @wraps(derivative.__wrapped__, updated=())
        def value_alone(*arguments: Any, **keywords: Any) -> Any:
            result = derivative.__wrapped__(*arguments, **keywords)
            if not (isinstance(result, tuple | list) and len(result) == 2):
                raise TypeError(f"has_aux=True needs f to return (value, aux), got {result!r}")
            kept.append(result[1])
            return result[0]

        value, slopes = Derivative("value_and_grad", value_alone, derivative.wrt)(
            *arguments, **keywords
        )
        if isinstance(value, Value):
            aux = kept[0]
        else:
            leaves, form = flatten_stored(kept[0], ())
            aux = reader(form)(np.array(numbers_of(leaves)))
        return (slopes, aux) if derivative.kind == "grad" else ((value, aux), slopes)


def _is_ragged(result: Any) -> bool:
    """A tuple of like parts is one array, as in `return x * y, x + y`."""
    if isinstance(result, tuple):
        return len({np.shape(part) for part in result}) > 1
    return isinstance(result, dict)


def _refuse_if_swallowed(
    refused: list[tuple[Value, str]], values: list[Value], variables: list[Value]
) -> None:
    """An `except` that stands guard for an optimiser would turn our refusal into a slope of 0."""
    used = set(topological_order(values))
    for node, line in refused:
        if node not in used and not set(variables).isdisjoint(topological_order([node])):
            raise TypeError(f"the function caught this error at {line}, and went on: {FLOAT}")


def grad(f: Callable[..., Any], wrt: Positions = 0, has_aux: bool = False) -> Callable[..., Any]:
    """Make a function that takes the same arguments as `f`, and gives its gradient.

    The gradient has the form of the argument: a float for a number, an array for an array or a list
    of numbers, and the same structure for a dict, a dataclass or a ragged list.

    Args:
        f: A function that returns one number.
        wrt: The position of the argument to differentiate with respect to, counting from 0. A tuple
            of positions gives a tuple of derivatives. The other arguments are passed on as they
            are.
        has_aux: If true, `f` returns `(value, aux)`. Only `value` is differentiated, and the new
            function gives `(gradient, aux)`.

    >>> from autograd_core import grad
    >>> grad(lambda x: x**3)(2.0), grad(grad(lambda x: x**3))(2.0)
    (12.0, 12.0)
    >>> grad(lambda p: p["a"] * p["b"])({"a": 2, "b": 5})
    {'a': 5.0, 'b': 2.0}
    """
    return WithAux(Derivative("grad", f, wrt)) if has_aux else Derivative("grad", f, wrt)


def value_and_grad(
    f: Callable[..., Any], wrt: Positions = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """Make a function that gives `(value, gradient)`, from one run of `f`.

    That pair is what SciPy's `minimize(..., jac=True)` expects. The gradient is that of `grad`.

    Args:
        f: A function that returns one number.
        wrt: The position of the argument to differentiate with respect to, counting from 0. A tuple
            of positions gives a tuple of derivatives. The other arguments are passed on as they
            are.
        has_aux: If true, `f` returns `(value, aux)`. Only `value` is differentiated, and the new
            function gives `((value, aux), gradient)`.

    >>> from autograd_core import value_and_grad
    >>> value_and_grad(lambda x: x**3)(2.0)
    (8.0, 12.0)
    """
    derivative = Derivative("value_and_grad", f, wrt)
    return WithAux(derivative) if has_aux else derivative


def jacobian(f: Callable[..., Any], wrt: Positions = 0, sparse: bool = False) -> Callable[..., Any]:
    """Make a function that gives the derivative of each output of `f` by each input.

    The result is an array with the axes of the output, followed by those of the argument. For an
    argument such as a dict, it is the same structure, with a block of the Jacobian in each place.

    Args:
        f: A function that returns a number, a list of numbers or an array.
        wrt: The position of the argument to differentiate with respect to, counting from 0. A tuple
            of positions gives a tuple of derivatives. The other arguments are passed on as they
            are.
        sparse: If true, give a `scipy.sparse.csr_array`, with a row for each output and a column
            for each input, in the order of `ravel()`. `wrt` must then be one position, of a number
            or an array.

    >>> from autograd_core import jacobian
    >>> jacobian(lambda x: [x[0] * x[1], x[1]])([2, 3]).tolist()
    [[3.0, 2.0], [0.0, 1.0]]
    """
    return Derivative("jacobian", f, wrt, sparse)


def hessian(f: Callable[..., Any], wrt: Positions = 0, sparse: bool = False) -> Callable[..., Any]:
    """Make a function that gives all the second derivatives of `f`.

    The result is an array that has the axes of the argument twice. For an argument such as a dict,
    it has the structure twice, so that `H["a"]["b"]` holds the derivatives by `a` and `b`.

    Args:
        f: A function that returns one number.
        wrt: The position of the argument to differentiate with respect to, counting from 0, or a
            tuple of positions.
        sparse: If true, give a `scipy.sparse.csr_array`. `wrt` must then be one position, of a
            number or an array.

    >>> from autograd_core import hessian
    >>> hessian(lambda x: x[0] ** 2 * x[1])([2, 3]).tolist()
    [[6.0, 4.0], [4.0, 0.0]]
    """
    return Derivative("hessian", f, wrt, sparse)


def hvp(f: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function that multiplies the Hessian of `f` by a vector, without forming it.

    Call the new function with `(x, v, *args)`, as SciPy calls `hessp`. `x` is anything that `grad`
    takes, and `v` and the result have the same shape or structure. It costs a few gradients,
    however many unknowns there are. It can be compiled, mapped over rows of `x`, and differentiated
    with respect to `x` and `v`.

    Args:
        f: A function `f(x, *args)` that returns one number.

    >>> from autograd_core import hvp
    >>> hvp(lambda x: x[0] ** 2 * x[1])([2, 3], [1, 10]).tolist()
    [46.0, 4.0]
    """
    return Derivative("hvp", f, 0)
