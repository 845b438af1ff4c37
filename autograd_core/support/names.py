"""The models that are alive, so that a picture can find a weight by its name in one of them."""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import TYPE_CHECKING, Protocol
from weakref import WeakValueDictionary

if TYPE_CHECKING:
    from ..value import Value


class Model(Protocol):
    _path: str | None

    def _parameter_at(self, name: str) -> Value | None: ...

    def _names_in_diagram(self, order: Sequence[Value]) -> dict[Value, str]: ...


MODELS: WeakValueDictionary[int, Model] = WeakValueDictionary()  # by id: a model may be unhashable


def parameters_named(name: str, among: Container[Value]) -> list[Value]:
    """The weights that `named_parameters()` calls `name`. A model outranks its own parts."""
    depths: dict[Value, int] = {}
    for reference in MODELS.valuerefs():
        if (model := reference()) is None:
            continue
        weight = model._parameter_at(name)
        if weight is not None and weight in among:
            depth = len(model._path.split(".")) if model._path else 0
            depths[weight] = min(depth, depths.get(weight, depth))
    outermost = min(depths.values(), default=0)
    return [weight for weight, depth in depths.items() if depth == outermost]


def names_in_diagram(order: Sequence[Value]) -> dict[Value, str]:
    """What `nn.draw` calls the nodes of a graph, if a whole network made them."""
    models = [model for model in list(MODELS.values()) if not model._path]
    return max((model._names_in_diagram(order) for model in models), key=len, default={})
