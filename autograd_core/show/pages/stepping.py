"""`stepper` goes through reverse or forward mode one node at a time."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from xml.dom import minidom

from ...value import Value
from ..graph import Graph
from ..pictures.drawing import Drawing
from ..pictures.folding import Arrow, Box, view_of
from ..pictures.picture import FAINT, colour_of, tint
from ..text import number
from .moments import DIGITS, Moment, moments
from .player import Player, Step

MAX_NODES, MAX_EDGES = 200, 500
_PARTS = ("data", "grad", "partials")
_UNKNOWN = "?"


class _Contents:
    """What the finished picture says. Stills are drawn later, when the leaves may have changed."""

    def __init__(self, drawing: Drawing) -> None:
        names, view = drawing.graph.names, drawing.view
        self.headings = {box: (names[box.nodes[0]], drawing.heading(box)[1]) for box in view.boxes}
        self.rows = {box: drawing.rows(box) for box in view.boxes}
        self.styles = {arrow.edges[0]: drawing.arrow_style(arrow) for arrow in view.arrows}


@dataclass(kw_only=True)
class _Still(Drawing):
    """The graph at one moment. Numbers are padded, so that every moment has the same layout."""

    contents: _Contents
    width: int  # in characters
    active: Value | None = None
    pending: Collection[Value] = ()  # not computed yet
    grads: Mapping[Value, float] = field(default_factory=dict)
    greys_arrows: bool = False  # those into pending nodes; the page does that by itself

    def legend(self) -> str:
        return ""

    def heading(self, box: Box) -> tuple[str | None, str | None]:
        return self.contents.headings[box]

    def is_lit(self, box: Box) -> bool:
        return box.nodes[0] is self.active

    def rows(self, box: Box) -> list[tuple[str, str, str]]:
        node, rows = box.nodes[0], []
        for caption, shown, _ in self.contents.rows[box]:
            fill = "white"
            if caption == self.graph.word and node in self.grads:
                shown, fill = number(self.grads[node]), tint(colour_of(self.grads[node]), 0.2)
            elif caption == self.graph.word or (caption == "value" and node in self.pending):
                shown = _UNKNOWN
            elif node in self.pending:
                shown = re.sub(r"\d", _UNKNOWN, shown)
            rows.append((caption, shown.ljust(self.width), fill))
        return rows

    def arrow_style(self, arrow: Arrow) -> dict[str, str]:
        style = dict(self.contents.styles[arrow.edges[0]])
        if self.greys_arrows and arrow.sink.nodes[0] in self.pending:
            style |= {"color": tint(FAINT, 0.4), "fontcolor": "transparent"}
        return style


def _stills(start: _Still, story: list[Moment]) -> Iterator[_Still]:
    still = replace(start, greys_arrows=True)
    for moment in story:
        pending = {node for node in still.pending if node is not moment.node}
        grads = {**still.grads, **moment.grads}
        yield (still := replace(still, active=moment.node, pending=pending, grads=grads))


def _texts(document: minidom.Document) -> Iterator[tuple[str, minidom.Element]]:
    """Each text in a box, with the box's id, in an order that no layout changes."""
    for group in sorted(document.getElementsByTagName("g"), key=lambda g: g.getAttribute("id")):
        if group.getAttribute("class") == "node":
            for text in group.getElementsByTagName("text"):
                yield group.getAttribute("id"), text


def _words(text: minidom.Element) -> str:
    return "".join(part.nodeValue or "" for part in text.childNodes).strip()


def _with_ids_on_texts(still: _Still) -> minidom.Document:
    document = minidom.parseString(still.picture().svg)
    for i, (box, text) in enumerate(_texts(document)):
        text.setAttribute("id", f"{box}-{i}")
    return document


def _changes(before: minidom.Document, after: minidom.Document) -> dict[str, dict[str, str]]:
    """For each box, the texts that differ between two moments, with their later words."""
    changes: dict[str, dict[str, str]] = {}
    for (box, old), (_, new) in zip(_texts(before), _texts(after), strict=True):
        changed = changes.setdefault(box, {})
        if _words(old) != _words(new):
            changed[old.getAttribute("id")] = _words(new)
    return changes


class Stepper(Player):
    """A self-contained page. It displays in Jupyter, and has `.save(path)` and `.frames`."""

    def __init__(self, y: Value, wrt: Value | str | None, mode: str) -> None:
        graph = Graph(y, "stepper", wrt, mode)
        graph.refuse_unrelated_wrt()
        edges = sum(len(node.inputs) for node in graph.order)
        if len(graph.order) > MAX_NODES or edges > MAX_EDGES:
            raise ValueError(
                f"this graph has {len(graph.order):,} nodes and {edges:,} edges, "
                f"but the stepper shows at most {MAX_NODES} and {MAX_EDGES}. Step through a "
                "smaller example, or use draw, which folds big graphs."
            )
        story = list(moments(graph))
        view = view_of(graph, {node: id(node) for node in graph.order})
        numbers = [node._number for node in graph.order]
        numbers += [grad for moment in story for grad in moment.grads.values()]
        width = max(len(number(x)) for x in numbers)
        contents = _Contents(Drawing(graph, view, _PARTS, DIGITS))
        boxes_only = replace(view, arrows=[])  # arrows are what is slow to lay out
        computed = _Still(graph, boxes_only, _PARTS, DIGITS, contents=contents, width=width)
        start = replace(computed, view=view, pending={node for node in graph.order if node.inputs})

        # Comparing whole pictures finds the texts that each pass fills in, wherever boxes put them.
        wide, upright, middle, end = map(
            _with_ids_on_texts,
            [
                start,
                replace(start, direction="down"),
                computed,
                replace(computed, grads=graph.carried),
            ],
        )
        value_texts, grad_texts = _changes(wide, middle), _changes(middle, end)
        box_ids = {box.nodes[0]: f"n{i}" for i, box in enumerate(view.boxes)}
        edge_ids = {arrow.edges[0]: f"e{i}" for i, arrow in enumerate(view.arrows)}

        def step(moment: Moment) -> Step:
            grads = {text: x for n, x in moment.grads.items() for text in grad_texts[box_ids[n]]}
            texts = {text: number(x) for text, x in grads.items()}
            said = Step(moment.title, moment.lines, texts=texts, signs=grads)
            if (node := moment.node) is None:
                return said
            box, near = box_ids[node], [box_ids[x] for x in node.inputs]
            arrows = [edge_ids[node, i] for i in range(len(node.inputs))]
            lit = replace(said, active=[box], near=near)
            if moment.computes:
                texts = texts | value_texts[box]
                return replace(lit, forward=arrows, texts=texts, wake=[box, *arrows])
            return replace(lit, backward=dict(zip(arrows, moment.sent, strict=False)))

        super().__init__(
            "Forward mode" if graph.is_forward else "Forward and backward pass",
            wide.toxml(),
            map(step, story),
            (still.picture for still in _stills(start, story)),
            upright.toxml(),
        )


def stepper(y: Value, wrt: Value | str | None = None, mode: str = "reverse") -> Stepper:
    """Make a web page that plays the forward and backward passes of `y`, one node at a time.

    The page needs no Python, server or network. It takes a graph of up to 200 nodes and 500 edges.
    You need not call `backward()` first, and no `grad` changes.

    Args:
        y: The result whose graph to play, such as a loss.
        wrt: A node, or its name. A last step then reads off ∂y/∂wrt.
        mode: "reverse" plays both passes. "forward" needs `wrt`, and plays one pass that finds each
            node's value together with its tangent, ∂node/∂wrt.

    Returns:
        A page that displays in Jupyter. Its `save(path)` writes one HTML file, or PDF slides, and
            its `html` is the text of the page. Its `frames` has a picture of each step, with a
            `caption` and a `save(path)` of its own.

    >>> from autograd_core import Value, stepper
    >>> x = Value(3.0, "x")
    >>> print(stepper(x * x).frames[-1].caption)
    Backward: y
    to x: upstream 1 × local 3 = 3
    to x: upstream 1 × local 3 = 3
    x is a fork, so its paths sum: 3 + 3 = 6
    """
    return Stepper(y, wrt, mode)
