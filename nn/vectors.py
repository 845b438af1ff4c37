"""A model as a function of one flat vector: a copy of it, with other nodes for its weights."""

from __future__ import annotations

import copy
from collections.abc import Set
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from autograd_core import Value
from autograd_core.calculus.forms import flatten_array
from autograd_core.calculus.graphs import as_new_node
from autograd_core.support.pickles import stored
from autograd_core.tracing.state.reach import Reach

from .labels import Labelled

Model = TypeVar("Model", bound=Labelled)


@stored
@dataclass(frozen=True)
class Substitution:
    """A copy's `named_parameters()`, where they are not leaves and so no search would find them."""

    named: list[tuple[str, Value]]


def one_for_each(weights: list[Value], vector: Any, caller: str) -> list[Any]:
    numbers, form = flatten_array(vector, caller)
    if form.shape != (len(weights),):
        raise ValueError(
            f"{caller} needs one number for each of parameters(), as to_vector() gives: shape "
            f"({len(weights)},), got {form.shape}"
        )
    return numbers


def substituted(model: Model, weights: list[Value], numbers: list[Any]) -> Model:
    nodes = {id(weight): as_new_node(x) for weight, x in zip(weights, numbers, strict=True)}
    for weight in weights:
        nodes[id(weight)].label = weight.label
    copies: dict[int, Any] = dict(nodes)
    twin = copy.deepcopy(model, copies)
    _refuse_if_it_reaches(twin, nodes.keys())
    is_of_leaves = not any(node.inputs for node in nodes.values())
    originals: list[Any] = copies[id(copies)]  # where deepcopy keeps all that it has copied
    for module in [x for x in originals if isinstance(x, Labelled)]:
        attributes = vars(copies[id(module)])
        attributes.pop("_substitution", None)
        if not is_of_leaves:
            named = cast(Any, module).named_parameters()
            attributes["_substitution"] = Substitution([(n, copies[id(x)]) for n, x in named])
    return twin


def _refuse_if_it_reaches(twin: Labelled, weight_ids: Set[int]) -> None:
    """Functions are not copied, so a closure would go on using the original's weights."""
    for things, route, _ in Reach([twin]).nodes:
        if not weight_ids.isdisjoint(map(id, things)):
            raise TypeError(
                f"with_vector cannot replace {route}, which the model reaches through a closure "
                "or a global. Reach it through self, in a method: activation=self.bend, and not "
                "a lambda."
            )
