"""Cards of numbers and lines between them, at places that we choose. Lengths are in points."""

from __future__ import annotations

import html
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from autograd_core.show.pictures.picture import FAINT, HIGHLIGHT, INK, Picture, new_digraph
from autograd_core.show.text import printable

Point = tuple[float, float]  # y grows downwards
FONT_SIZE, ROW, PAD = 13, 17, 7
GREY = "#59616B"
_LONGEST_NAME, _NAME_SIZE = 24, 15


class Cell(NamedTuple):
    """One number on a card. The stepper finds it by its `id`."""

    id: str
    label: str
    text: str
    colour: str = INK
    later: str = ""  # what will take the text's place
    is_blank: bool = False  # a box to write in, which takes the room that the text would

    @property
    def width(self) -> float:
        return max(width_of(self.text), width_of(self.later))


@dataclass
class Card:
    """A name and some numbers: a row for each, or all on one line under shared headings."""

    id: str
    name: str
    cells: list[Cell]
    fill: str = "white"
    border: str = INK


def _fitted(text: str) -> str:
    text = printable(text).replace("\n", " ")
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"


def width_of(text: str) -> float:
    """A little more than the font needs, since a browser may choose another."""

    def ems(c: str) -> float:
        if c in "mwMW@%…" or unicodedata.east_asian_width(c) in "WF":
            return 1.0
        if c in ".,-/ il" or "⁰" <= c <= "₎" or c in "¹²³":
            return 0.42
        return 0.78 if c.isupper() else 0.65

    return FONT_SIZE * sum(map(ems, _fitted(text)))


class Stack:
    """Cards of one size, so that their numbers line up."""

    def __init__(self, cards: Sequence[Card], is_flat: bool) -> None:
        self.is_flat, self.headings = is_flat, [cell.label for cell in cards[0].cells]
        name_width = max(width_of(card.name) for card in cards)
        if is_flat:
            self.widths = [
                PAD + max(max(width_of(cell.label), cell.width) for cell in cells)
                for cells in zip(*[card.cells for card in cards], strict=True)
            ]
            width, self.height = name_width + sum(self.widths), ROW + 3.0
        else:
            cells = [cell for card in cards for cell in card.cells]
            labels = max([width_of(cell.label) for cell in cells], default=0.0)
            numbers = max([cell.width for cell in cells], default=0.0)
            self.widths = [numbers]
            width = max(name_width * _NAME_SIZE / FONT_SIZE, labels + PAD + numbers)
            self.height = max(len(card.cells) + bool(card.name) for card in cards) * ROW + PAD
        self.width = max(width + 2 * PAD, 36.0)


def _label(text: str, side: int) -> str:
    if not text:
        return ""  # Graphviz can crash on an empty line that is aligned
    escaped = html.escape(text, quote=False).replace("\\", "\\\\")
    return escaped + {-1: r"\l", 0: "", 1: r"\r"}[side]


class Canvas:
    """`ids` has all that was drawn with an id, and `cells` the numbers among them."""

    def __init__(self, legend: str) -> None:
        self._dot = new_digraph(
            "neato",
            outputorder="edgesfirst",
            splines="line",
            inputscale="72",
            label=f"<<BR/>{legend}>",
            fontsize=str(FONT_SIZE - 1),
        )
        self._dot.node_attr.update(shape="plain", margin="0", fontsize=str(FONT_SIZE))
        self._points: dict[Point, str] = {}
        self.ids: set[str] = set()
        self.cells: dict[str, Cell] = {}

    def _node(self, at: Point, label: str, size: Point | None = None, **style: str) -> str:
        if size:
            width, height = (f"{length / 72:.3f}" for length in size)
            style |= {"width": width, "height": height, "fixedsize": "true"}
        if "id" in style:
            self.ids.add(style["id"])
        name = style.get("id", f"_{len(self._dot.body)}")
        self._dot.node(name, label, pos=f"{at[0]:.1f},{-at[1]:.1f}!", **style)
        return name

    def text(self, at: Point, text: str, colour: str = INK, **style: str) -> None:
        self._node(at, _label(_fitted(text), 0), None, fontcolor=colour, **style)

    def _aligned(self, at: Point, text: str, side: int, room: float = 0.0, **style: str) -> None:
        """`at` is the text's left end if `side` is -1, and its right end if 1."""
        width = max(room, width_of(text)) + FONT_SIZE  # Graphviz warns of a label that overflows
        if sys.platform == "emscripten":  # Viz.js measures "₁" as three spaces, one for each byte
            width += 0.35 * FONT_SIZE * (len(_fitted(text).encode()) - len(_fitted(text)))
        middle, label = (at[0] - side * width / 2, at[1]), _label(_fitted(text), side)
        self._node(middle, label, (width, 2 * ROW), shape="plaintext", **style)

    def _number(self, at: Point, cell: Cell, room: float) -> None:
        self.cells[cell.id] = cell
        if cell.is_blank:
            look = {"shape": "box", "style": "filled", "fillcolor": "white", "color": FAINT}
            self._node((at[0] - room / 2, at[1]), "", (room, ROW - 2), id=cell.id, **look)
        else:
            self._aligned(at, cell.text, 1, cell.width, fontcolor=cell.colour, id=cell.id)

    def card(self, card: Card, stack: Stack, left: float, y: float) -> None:
        """`y` is the height of its middle."""
        right, middle = left + stack.width - PAD, left + stack.width / 2
        look = {"style": "rounded,filled", "fillcolor": card.fill, "color": card.border}
        self._node((middle, y), "", (stack.width, stack.height), shape="box", id=card.id, **look)
        if stack.is_flat and card.cells:
            self._aligned((left + PAD, y), card.name, -1)
            for k, cell in enumerate(card.cells):
                self._number((right - sum(stack.widths[k + 1 :]), y), cell, stack.widths[k] - PAD)
            return
        y -= (len(card.cells) + bool(card.name) - 1) * ROW / 2
        if card.name:
            self.text((middle, y), card.name, fontsize=str(_NAME_SIZE))
            y += ROW
        for k, cell in enumerate(card.cells):
            colour = GREY if k or card.name else INK  # else the first label is the card's name
            self._aligned((left + PAD, y + k * ROW), cell.label, -1, fontcolor=colour)
            self._number((right, y + k * ROW), cell, stack.widths[0])

    def headings(self, stack: Stack, left: float, y: float) -> None:
        for k, heading in enumerate(stack.headings if stack.is_flat else []):
            if heading:
                right = left + stack.width - PAD - sum(stack.widths[k + 1 :])
                self._aligned((right, y), heading, 1, fontcolor=GREY)

    def line(self, id: str, start: Point, end: Point, **style: str) -> None:
        for at in (start, end):
            if at not in self._points:
                self._points[at] = self._node(at, "", (1, 1), shape="point", style="invis")
        self.ids.add(id)
        style |= {"id": id, "arrowhead": "none", "headclip": "false", "tailclip": "false"}
        self._dot.edge(self._points[start], self._points[end], **style)

    def picture(self, texts: Mapping[str, str] | None = None, lit: Iterable[str] = ()) -> Picture:
        """As drawn, but with other `texts` in some cells, and with some cards `lit`."""
        dot = self._dot.copy()
        for id, text in (texts or {}).items():
            dot.node(id, _label(text, 1))
        for id in lit:
            dot.node(id, color=HIGHLIGHT, penwidth="3")
        return Picture(dot)
