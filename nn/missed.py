"""Finding and naming the weights that `forward` uses and `parameters()` misses."""

from __future__ import annotations

import reprlib
from bisect import bisect_left
from collections.abc import Collection
from functools import cached_property
from typing import Any

from autograd_core import Value
from autograd_core.backward import topological_order
from autograd_core.tracing.state.reach import Reach
from autograd_core.value import next_serial

from .data.checks import warn
from .module import Module, is_weight

_MOST_NAMED = 6


class WeightWatch:
    """Gathers, during one `fit`, the weights that neither the model nor the optimiser lists."""

    def __init__(self, model: Module, parameters: list[Value], trained: list[Value]) -> None:
        self._model, self._since = model, next_serial()
        self.parameters, self._trained = parameters, trained
        self._unnamed: list[Value] = []
        self._late: set[Value] | None = None  # parameters that the first sample made
        self.outputs: list[Any] = []  # of the latest call of the model
        vars(model).pop("_missed_weights", None)

    @cached_property
    def _known(self) -> set[Value]:
        return {*self.parameters, *self._trained}

    def see(self, nodes: list[Value]) -> None:
        """`nodes`, oldest first, include the weights behind the latest loss.

        Those that only the loss uses are not our matter.
        """
        older = nodes[: bisect_left(nodes, self._since, key=lambda node: node._serial)]
        if older and not self._known.issuperset(older):
            new = [x for x in older if x not in self._known]
            self._known.update(new)
            outputs = [x for x in self.outputs if isinstance(x, Value)]
            behind = topological_order(outputs, self._since)
            given = self._model._given_inputs()
            if used := set(filter(is_weight, new)).intersection(behind) - given:
                vars(self._model).setdefault("_missed_weights", set()).update(used)  # for `save`
                self._unnamed += used

    def see_late_weights(self, nodes: list[Value]) -> None:
        """Warn of parameters that one call of `forward` made, and the next kept and used."""
        if self._late is None:
            self._late = set(self._model.parameters()) - self._known
        elif self._late:
            used, self._late = self._late.intersection(nodes), set()
            if names := [name for name, x in self._model.named_parameters() if x in used]:
                warn(
                    f"fit will not train {reprlib.repr(names)}, which forward made after the "
                    "parameters were listed. Make weights in __init__, or call the model once "
                    "before fit and before making an optimizer."
                )

    def report(self) -> None:
        missed, self._unnamed = self._unnamed, []
        if missed:
            warn(describe_missed(self._model, missed, "fit will not train, nor save keep,"))


def missed_without_running(model: Module) -> list[Value]:
    """Those that the last `fit` named, and those that `forward` can reach by name."""
    found = {*_reachable_weights(model), *vars(model).get("_missed_weights", ())}
    return list(found.difference(model.parameters(), model._given_inputs())) if found else []


def describe_missed(model: Module, missed: Collection[Value], consequence: str) -> str:
    paths = _reachable_weights(model)
    ordered = sorted(missed, key=lambda weight: weight._serial)
    names = [paths.get(weight) or weight.label or repr(weight) for weight in ordered[:_MOST_NAMED]]
    more = f" and {len(missed) - len(names):,} more" if len(missed) > len(names) else ""
    return (
        f"{consequence} what forward uses and parameters() misses: {', '.join(names)}{more}. "
        "Keep each weight in an attribute of the model, directly or inside modules, lists, "
        "tuples, dicts or object arrays. Make a constant a plain number."
    )


def _reachable_weights(model: Module) -> dict[Value, str]:
    """Each weight that the model's own code can name, with a route to it."""
    routes: dict[Value, str] = {}
    for things, route, _ in Reach([model]).nodes:
        for index, thing in enumerate(things):
            if isinstance(thing, Value) and is_weight(thing):
                routes.setdefault(thing, f"{route}[{index}]" if len(things) > 1 else route)
    return routes
