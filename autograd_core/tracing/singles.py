"""Arguments in float32. Arithmetic on them is float64's, but they compare as NumPy compares them.

`np.float32(-999.9) == -999.9` is true, though the two differ in the eighth digit.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from ..backward import topological_order
from ..support.observer import current_observer
from ..support.origins import DOUBLE, SINGLE, VALUE, Origins
from ..tape.rules import _rounded, to_single
from ..value import Value

# Where these jump depends on the last digit, as a comparison's answer does.
_STAIRCASES = {"floor", "ceil", "trunc", "rint", "floor_divide", "remainder", "fmod"}
_STAIRCASES |= {"sign", "step", "heaviside"}


def _is_single(origins: Origins, operands: Sequence[Any]) -> bool:
    return origins.of(operands) & (SINGLE | DOUBLE | VALUE) == SINGLE


def as_singles(origins: Origins, operands: Sequence[Any]) -> Sequence[Any]:
    """A comparison's operands, worked out again in float32 if the plain call would."""
    if not _is_single(origins, operands):
        return operands
    recorder: Any = current_observer.get()
    done = recorder.singles

    def single(x: Any) -> Any:
        if not isinstance(x, Value):
            return _rounded(x)
        return done[x._serial] if x._serial in done else to_single(x)

    for node in topological_order([x for x in operands if isinstance(x, Value)]):
        if node._serial not in done and _is_single(origins, [node]):
            rule: Any = node._rule
            if not node.inputs or hasattr(node, "__index__"):  # an argument, a state or a count
                done[node._serial] = node
            elif hasattr(rule, "given"):  # a move between rows, whose index stays as it is
                first, *index = node._operands
                done[node._serial] = recorder.moved(rule, single(first), *index)
            else:
                again = list(map(single, node._operands))
                done[node._serial] = to_single(recorder.repeat(rule, again))
    return list(map(single, operands))


def jump_in_singles(origins: Origins, nodes: Sequence[Any]) -> str | None:
    """`floor(10 * x)` is 7 at `np.float32(0.7)`, and 6 if the product is a float64."""
    for node in nodes if origins.flags & SINGLE else ():
        if node._rule.name in _STAIRCASES and _is_single(origins, [node]):
            if any(x.inputs and not hasattr(x._rule, "given") for x in node.inputs):
                return (
                    f"takes {node._rule.name} of a number that NumPy works out in float32. "
                    "Pass the data as .astype(float)"
                )
    return None


def _comparison(test: Callable[[Any, Any], bool]) -> Callable[[Any, Any], Any]:
    def method(self: float, other: Any) -> Any:
        return test(float(self), _rounded(other) if type(other) in (float, int) else other)

    return method


class Single(float):
    """A cell of float32 data, for a model that runs node by node."""

    __lt__, __le__, __gt__ = map(_comparison, (operator.lt, operator.le, operator.gt))
    __ge__, __eq__, __ne__ = map(_comparison, (operator.ge, operator.eq, operator.ne))
    __hash__ = float.__hash__
