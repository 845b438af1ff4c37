"""Reads a student's answers, under the names that their picture shows."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from ...rule import as_real
from ...support.names import names_in_diagram
from ...value import Value
from ..graph import Graph
from ..pictures.drawing import Drawing
from ..pictures.overview import choose_view

Claims = dict[Value, float | None]  # None is a blank


class Sheet:
    """`names` has the nodes that the student can see. No hint may name another."""

    def __init__(self, graph: Graph, keys: Iterable[Any]) -> None:
        self.graph, self._asked = graph, dict[Value, str]()
        self._diagram = names_in_diagram(graph.order)
        self._is_diagram = False
        self._nodes = {key: self._find(key) for key in keys}
        shown = self._diagram if self._is_diagram else self._names_at(None)
        self.names = {graph.output: graph.names[graph.output]} | shown | self._asked

    def _names_at(self, depth: int | None) -> dict[Value, str]:
        return Drawing(self.graph, choose_view(self.graph, depth, None), (), 4).names_shown()

    @cached_property
    def _by_name(self) -> dict[str, Value]:
        return {name: node for node, name in self.graph.names.items()}  # with v1 and w#2

    def _find(self, key: Any) -> Value:
        graph = self.graph
        if not isinstance(key, Value | str):
            raise TypeError(f"each key of answers must be a Value or a label, got {key!r}")
        try:
            node = self._by_name[key] if key in self._by_name else graph.find(key)  # type: ignore[index]
        except ValueError:
            if (found := self._in_other_pictures(key)) is None:
                raise
            return found
        if node not in graph.names:
            raise ValueError(
                f"y was not computed from {key!r}. If that Value was made again, compute y again."
            )
        self._asked[node] = graph.names[node]
        return node

    def _in_other_pictures(self, key: Any) -> Value | None:
        """As in `nn.draw`, where w11(1) will do for w₁₁⁽¹⁾; or a folded box's title."""
        plain = isinstance(key, str) and unicodedata.normalize("NFKC", key)
        for node, name in self._diagram.items():
            if plain == unicodedata.normalize("NFKC", name):
                self._is_diagram = True
                return node
        for depth in (None, 1, 2, 3) if plain else ():
            for node, name in self._names_at(depth).items():
                if name == key:
                    self._asked[node] = name
                    return node
        return None

    def claims(self, answers: Mapping[Any, Any], required: Iterable[Any] = ()) -> Claims:
        claims: Claims = {}
        for key, claimed in answers.items():
            if (node := self._nodes[key]) in claims:
                raise ValueError(f"{self.names[node]} is answered twice: keep one answer")
            claims[node] = _number(claimed, f"the answer for {self.names[node]}")
        return {self._nodes[key]: None for key in required} | claims


def _number(claimed: Any, role: str) -> float | None:
    if claimed is None or claimed is ...:
        return None
    if not isinstance(claimed, str):
        return as_real(claimed.data if isinstance(claimed, Value) else claimed, role)
    if not (text := claimed.strip().replace("−", "-")):
        return None
    is_thousands = re.search(r"[1-9]\d*,\d{3}\b", text)  # or is it? Then we do not guess.
    top, slash, bottom = (text if is_thousands else text.replace(",", ".")).partition("/")
    try:
        return float(top) / float(bottom if slash else 1)
    except (ValueError, ZeroDivisionError):
        raise ValueError(
            f"{role} must be a number, such as -0.25, 1/4 or 2.5e-3, got {claimed!r}"
        ) from None
