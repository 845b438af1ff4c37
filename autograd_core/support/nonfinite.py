"""Finding the operation where an inf or a nan began."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import isfinite, nan
from typing import TYPE_CHECKING, NoReturn

from .callers import warn
from .per_thread import PerThread
from .pickles import stored
from .staleness import is_stale

if TYPE_CHECKING:
    from ..value import Value

_IN_WORDS = {
    "pow": "the power",
    "log": "the logarithm",
    "log1p": "the logarithm",
    "sqrt": "the square root",
    "div": "the division",
    "mul": "the product",
    "chain": "the product",
    "add": "the sum",
    "sub": "the difference",
}
_MOST_OPERANDS_SHOWN = 6


class NonFiniteWarning(RuntimeWarning):
    """A derivative or a compiled function started from inf or nan, or arrived at one.

    The message says where that number first appeared.

    >>> import warnings
    >>> from autograd_core import grad, sqrt
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     grad(sqrt)(0.0)
    inf
    >>> caught[0].category.__name__
    'NonFiniteWarning'
    """


@stored
@dataclass(frozen=True)
class MissingPartial:
    """A partial that nobody knows. A node records it as nan, and it is an error only if used."""

    name: str  # of the primitive whose second derivative this would be

    def __call__(self, *arguments: object) -> float:
        if not all(isinstance(x, float) for x in arguments):
            self.refuse()
        return nan

    def refuse(self) -> NoReturn:
        raise TypeError(
            f"{self.name} has no second derivative, because its partial works only on plain "
            "floats. Write the partial with arithmetic and primitives, declaring any other "
            "function as one."
        )


def refuse_missing_partials(grads: Mapping[Value, float]) -> None:
    for node, grad in grads.items():
        if grad and node._rule and not grads.keys().isdisjoint(node.inputs):
            for partial in node._rule.partials:
                if isinstance(partial, MissingPartial):
                    partial.refuse()


def describe(node: Value) -> str:
    """The operation with its operands, such as `the logarithm log(0.0)`."""
    name = f" at {node.label!r}" if node.label is not None else ""
    if node._rule is None:
        return f"the leaf{name}"
    numbers = None if is_stale(node) else node._operand_numbers
    return describe_operation(node._rule.name, numbers) + name


def describe_operation(name: str, numbers: Sequence[float] | None) -> str:
    shown = "operands edited since: the graph is stale"
    if numbers is not None:
        shown = ", ".join(map(repr, numbers[:_MOST_OPERANDS_SHOWN]))
        if len(numbers) > _MOST_OPERANDS_SHOWN:
            shown += f", ... {len(numbers)} operands"
    return f"{_IN_WORDS.get(name, 'the operation')} {name}({shown})"


def origin_of_value(node: Value) -> Value:
    """Follow a non-finite value back to the node whose operands were all finite."""
    while True:
        spoiled = [
            (operand, partial)
            for operand, partial in zip(node.inputs, node.partials, strict=True)
            if not isfinite(operand._number) and (partial or node.op != "where")
        ]
        if not spoiled:
            return node
        node = max(spoiled, key=lambda pair: pair[1] != 0.0)[0]


def origin_in_words(node: Value) -> str:
    origin = origin_of_value(node)
    return f"{describe(origin)} is {origin._number}"


def find_cause(
    output: Value, order: Sequence[Value], slopes: Mapping[Value, float], spoiled: Sequence[Value]
) -> str:
    """Where the output, or else the slope of the first `spoiled` node, stopped being finite."""
    if not isfinite(output._number):
        return origin_in_words(output)
    target = spoiled[0]
    if isfinite(slopes[target]):
        return f"the .grad that {describe(target)} has accumulated is {target.grad}"
    for node in order:  # a node's consumers come after it, so one pass climbs the whole way
        for operand, partial in zip(node.inputs, node.partials, strict=True):
            upstream = slopes[node]
            if operand is not target or not (upstream and partial) or isfinite(upstream * partial):
                continue
            if not isfinite(upstream):
                target = node
                break
            if isfinite(partial):
                return f"the gradient overflows at {describe(node)}: {upstream} * {partial}"
            sources = [x for x in (node, *node.inputs) if not isfinite(x._number)]
            if sources:
                return origin_in_words(sources[0])
            return f"the slope of {describe(node)} is {partial}"
    return f"the gradients that meet at {describe(target)} add up to {slopes[target]}"


def explain_non_finite(
    output: Value, order: Sequence[Value], slopes: Mapping[Value, float], spoiled: Sequence[Value]
) -> str:
    what = "a gradient" if isfinite(output._number) else "the result"
    return f"{what} is not finite: {find_cause(output, order, slopes, spoiled)}"


_allowance: PerThread[list[bool] | None] = PerThread("allowance", default=None)


@contextmanager
def one_warning(silent: bool = False) -> Iterator[None]:
    """Within this, only the first `NonFiniteWarning` is issued; or, if `silent`, none."""
    outer = _allowance.get()
    token = _allowance.set([] if silent else [True] if outer is None else outer)
    try:
        yield
    finally:
        _allowance.reset(token)


def warn_once(message: str) -> None:
    allowance = _allowance.get()
    if allowance is None or (allowance and allowance.pop()):
        warn(message, NonFiniteWarning)
