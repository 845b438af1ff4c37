"""`playground` shows a function's graph, with a slider for each input."""

from __future__ import annotations

import dataclasses
import inspect
import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any

from ...calculus.forms import Container, Form, Wrapped, names_of
from ...calculus.forms.structures import flatten_variables
from ...tape.source.writer import Number, Variable
from ...value import Value, numbers_of
from .. import captions
from ..composites import CrossEntropy
from ..pictures.cells import font, frameless, room_for
from ..pictures.drawing import Drawing
from ..pictures.folding import Arrow, Box
from ..pictures.picture import INK
from ..text import in_dot, number, printable
from .live import LiveGraph
from .moments import DIGITS
from .page import OPERATIONS, Page, asset

MAX_INPUTS = 16
_ROOM = 7  # characters for a number that changes. The page squeezes a longer one.
_ABREAST = 3  # numbers in one line of a list


def _lines(live: LiveGraph, node: Value) -> Iterator[tuple[str, list[Number]]]:
    """The caption and numbers of each line in a node's box."""
    for caption, numbers in live.rows[node].items():
        for start in range(0, len(numbers), _ABREAST):
            yield "" if start else caption, list(numbers[start : start + _ABREAST])
    yield "value", [live.values[node]]
    yield "grad", [live.grads[node]]


def _has_moving_target(node: Value) -> bool:
    """Then the words that suit the traced target, such as its class, could come to be wrong."""
    return isinstance(node, CrossEntropy) and node._input_positions[-1] >= node.index


@dataclass(kw_only=True)
class _Blank(Drawing):
    """The graph with room for its numbers. Line `k` of the box `n0` is the cell `n0-k`."""

    live: LiveGraph

    def legend(self) -> str:
        return ""

    def heading(self, box: Box) -> tuple[str | None, str | None]:
        node = box.nodes[0]
        if node in self.live.fixed:
            return self.graph.names[node], "fixed"
        words = "−Σ y · log softmax(z)" if _has_moving_target(node) else super().heading(box)[1]
        return self.graph.names[node], words

    def rows(self, box: Box) -> list[tuple[str, str, str]]:
        name, lines = f"n{self.view.boxes.index(box)}", _lines(self.live, box.nodes[0])
        return [
            (caption, "0" * ((_ROOM + 1) * len(numbers) - 1), f"{name}-{k}")
            for k, (caption, numbers) in enumerate(lines)
        ]

    def _row(self, box: Box, caption: str, shown: str, cell: str) -> str:
        def with_id(name: str, attributes: str, text: str) -> str:
            return f'<TD ID="{name}" HREF="#" BGCOLOR="white" {attributes}>{text}</TD>'

        words = with_id(f"{cell}-caption", 'ALIGN="RIGHT"', font(in_dot(caption) + " ", INK, 10))
        return words + with_id(cell, f'ALIGN="LEFT" {room_for(len(shown))}', font(shown, INK))

    def _arrow_label(self, arrow: Arrow) -> str:
        (node, index), *others = arrow.edges
        slope = self.live.slopes[node, index]
        lines = ["0" * _ROOM if isinstance(slope, Variable) else number(slope)]
        formula = captions.edge_formula(self.graph, node, index)
        if formula and not others and not _has_moving_target(node):
            lines.insert(0, f"{formula} =")
        room = room_for(max(3, *map(len, lines)), len(lines))
        return f"<{frameless(f'<TR><TD {room}>' + '<BR/>'.join(lines) + '</TD></TR>')}>"


def _slider_names(form: Form, prefix: str) -> Iterator[str]:
    """A dict's keys and a dataclass's fields stand alone. An array's entries follow `prefix`."""
    if isinstance(form, Wrapped) and hasattr(form.template, "index") and form.template.ndim == 1:
        yield from map(str, form.template.index)
    elif isinstance(form, Container) and (form.kind is dict or dataclasses.is_dataclass(form.kind)):
        for key, part in zip(form.keys, form.parts, strict=True):
            yield from names_of(part, str(key))
    else:
        yield from names_of(form, prefix)


def _argument_name(f: Callable[..., Any]) -> str:
    return next(iter(inspect.signature(f).parameters), "x") if inspect.isfunction(f) else "x"


def _in_words(place: str) -> str:
    """A `file:line`, less its folders, since a page is passed on to other people."""
    file, _, line = place.rpartition(":")
    is_cell = Path(file).parent.name.startswith("ipykernel_") or file.startswith("<ipython")
    return f"line {line} of {'a notebook cell' if is_cell else printable(Path(file).name)}"


class Playground(Page):
    """A self-contained page. It displays in Jupyter, and has `.html` and `.save(path)`."""

    title = "Playground"
    styles = ("playground.css",)
    scripts = (
        *("numbers.js", "fields.js", "divergence.js", OPERATIONS),
        *("picture.js", "viewport.js", "chart.js"),
        *("playground-state.js", "playground-graph.js", "playground-plots.js", "playground.js"),
    )

    def __init__(self, f: Callable[[Any], Any], x: Any) -> None:
        if not callable(f):
            raise TypeError(
                f"playground needs a function and a point, got {type(f).__name__} for the "
                "function. For a graph that is already built, use stepper(y)."
            )
        leaves, form = flatten_variables(x)
        if not 1 <= len(leaves) <= MAX_INPUTS:
            raise ValueError(
                f"x has {len(leaves):,} numbers, but a playground has from 1 to {MAX_INPUTS} "
                "sliders. Pass the few to vary, and let f close over the rest."
            )
        names = list(_slider_names(form, _argument_name(f)))
        if not isinstance(form, Container):
            names = [
                str(getattr(a, "label", None) or b) for a, b in zip(leaves, names, strict=True)
            ]
        for name, start in zip(names, numbers_of(leaves), strict=True):
            if not math.isfinite(start):
                raise ValueError(f"a slider must start at a finite number, but {name} is {start}")
        live = LiveGraph(f, x, names)
        if live.graph.output.label is None and "f" not in live.graph.names.values():
            live.graph.names[live.graph.output] = "f"
        self._results: list[Number] = []
        self._data = self._describe(live)
        self._function = live.script.function(self._results)
        parts = ("data", "grad", "partials")
        svgs = [
            _Blank(live.graph, live.view, parts, DIGITS, live=live, direction=way).picture().svg
            for way in ("right", "down")
        ]
        self._layouts = "".join(svg[svg.index("<svg") :] for svg in svgs)

    def _place(self, result: Number) -> int:
        """Where the page will find this number among the script's results."""
        self._results.append(result)
        return len(self._results) - 1

    def _describe(self, live: LiveGraph) -> dict[str, Any]:
        graph, place = live.graph, self._place
        index = {node: i for i, node in enumerate(graph.order)}
        return {
            "inputs": [
                {
                    "name": printable(graph.names.get(node, str(node.label))),
                    "start": node._number,
                    "node": index.get(node),
                    "grad": place(live.grads.get(node, 0.0)),
                }
                for node in live.inputs
            ],
            "fixed": [json.dumps(node._number) for node in live.fixed],  # as text, for inf and nan
            "nodes": [
                {
                    "name": printable(graph.names[node]),
                    "lines": [list(map(place, numbers)) for _, numbers in _lines(live, node)],
                }
                for node in graph.order
            ],
            "edges": [
                {"from": index[node.inputs[i]], "to": index[node], "slope": place(slope)}
                for (node, i), slope in live.slopes.items()
            ],
            "guards": [
                {
                    "condition": place(live.number(guard.condition)),
                    "outcome": guard.outcome,
                    "line": None if guard.is_check else _in_words(guard.line),
                }
                for guard in live.guards
            ],
        }

    def body(self) -> str:
        return Template(asset("playground.html")).substitute(layouts=self._layouts)

    def data(self) -> object:
        return self._data

    def functions(self) -> dict[str, str]:
        return {"everything": self._function}

    def __repr__(self) -> str:
        return "<Playground: display it in Jupyter, or call .save(path)>"


def playground(f: Callable[[Any], Any], x: Any) -> Playground:
    """Make a web page that shows the graph of `f`, with a slider for each input.

    Every value and gradient follows the sliders, and the page can run gradient descent. It needs no
    Python, server or network. No weight or `grad` changes.

    Args:
        f: A function of one argument that returns one number. `jit` must be able to trace it, and
            it may use no primitive that needs Python to run. Its graph may show up to 120 nodes and
            250 edges.
        x: Where the sliders start: up to 16 numbers, in any form that `grad` takes. The keys of a
            dict become the names of the sliders.

    Returns:
        A page that displays in Jupyter. Its `save(path)` writes one HTML file, and its `html` is
            the text of that file.

    >>> from autograd_core import playground
    >>> playground(lambda p: (p["w"] * 4 + p["b"]) ** 2, {"w": 1.5, "b": -1.0})
    <Playground: display it in Jupyter, or call .save(path)>
    """
    return Playground(f, x)
