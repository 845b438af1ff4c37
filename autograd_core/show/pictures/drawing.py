"""`draw` pictures a graph with its values, gradients and local derivatives."""

from __future__ import annotations

import math
import textwrap
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from ...value import Value
from .. import captions
from ..graph import Graph
from ..text import check_digits, counted, in_dot, in_one_line_of_dot, number
from .cells import NUMBER_SIZE, font, frameless, room_for, room_for_bold, space_to_write
from .folding import Arrow, Box, View
from .givens import givens
from .overview import choose_view
from .picture import (
    FAINT,
    HIGHLIGHT,
    INK,
    NEGATIVE,
    POSITIVE,
    Picture,
    colour_of,
    new_digraph,
    scale_on_a_slide,
    strength,
    tint,
)
from .unrolled import Attributes, Unrolled

_PARTS = ("data", "grad", "partials")
_PART_OF_ROW = {"value": "data"} | dict.fromkeys(
    ["grad", "max |grad|", "tangent", "max |tangent|"], "grad"
)
_SIGNS = {"add": "+", "sub": "−", "mul": "×", "div": "÷", "total": "Σ", "dot": "Σ"}
_MOST_ARROW_LABELS = 100
_LONGEST_ARROW = 4  # in ranks
_RANKDIRS = {"right": "LR", "down": "TB"}
_LANDSCAPE_BONUS = 1.25  # how much larger "down" must come out on a slide to be chosen
_AMPLE = 1.5  # pixels to a point, at which the back row can read a slide
_CLEARANCE = '<TR><TD HEIGHT="4"></TD></TR>'  # between an arrow and its number
_MUTED = "#4A525C"
_LONGEST_ROW = 27  # characters
_LEAST_CHARACTERS = 5  # room to write a number by hand


def _largest(numbers: Iterable[float]) -> float:
    return max(map(abs, filter(math.isfinite, numbers)), default=0.0)


def _summary(box: Box) -> tuple[str, str | None]:
    """The heading of a folded box."""
    leaves = sum(not node.inputs for node in box.nodes)
    counts = [(leaves, "leaf"), (len(box.nodes) - leaves, "operation")]
    sizes = ", ".join(counted(*count) for count in counts if count[0])
    kinds = list(dict.fromkeys(_SIGNS.get(x.op, x.op) for x in box.nodes if x.op))
    operations = ", ".join(kinds[:4] + ["…"] * (len(kinds) > 4)) or None
    if box.title is None:
        return f"… {sizes}", operations
    return box.title, sizes if leaves and len(box.outputs) > 1 else operations


@dataclass
class Drawing:
    """Turns a view into DOT. The stepper overrides what each box and arrow shows."""

    graph: Graph
    view: View
    show: Collection[str]
    digits: int
    lit: Collection[Value] = ()  # the nodes on the highlighted paths, if there are any
    direction: str = field(default="right", kw_only=True)
    blank: Collection[str] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        self.largest_grad = _largest(self.graph.carried[box.nodes[0]] for box in self.singles())
        self.largest_partial = _largest(x.slope for x in self.view.arrows if x.slope is not None)
        # With no labels inside, `explain` speaks of v1, v2 and so on: show which nodes those are.
        self.names_every_node = len(self.singles()) == len(self.graph.order) and not any(
            node.inputs and node.label is not None for node in self.graph.order[:-1]
        )

    def singles(self) -> list[Box]:
        return [box for box in self.view.boxes if box.is_single]

    @cached_property
    def unrolled(self) -> Unrolled | None:
        return Unrolled.of(self.graph, self.view) if self.direction == "right" else None

    def _in_ranks(self, styles: list[Attributes]) -> Attributes:
        """Add hints for Graphviz's own layout to the arrows' `styles`, and give the graph's."""
        arrows_from = Counter(arrow.source for arrow in self.view.arrows)
        inner = [arrow for arrow in self.view.arrows if arrow.source.nodes[-1].inputs]
        fan_out, fan_in = Counter(x.source for x in inner), Counter(x.sink for x in inner)
        for arrow, style in zip(self.view.arrows, styles, strict=True):
            # Arrows that cross, as between layers, need length to be told apart.
            crossings = max(fan_out[arrow.source] - 1, 0) * (fan_in[arrow.sink] - 1)
            style["minlen"] = str(min(1 + crossings, _LONGEST_ARROW))
            # A chain stays straight, and the leaves find room around it.
            style["weight"] = "8" if fan_out[arrow.source] == fan_in[arrow.sink] == 1 else "1"
            if self.direction == "right" and arrows_from[arrow.source] == 1:
                style["tailport"] = "e"  # leaving level, it passes close under its own number
        # A number on an arrow holds the columns apart, and width is what a slide lacks.
        is_spaced = self.direction == "right" and all("label" in style for style in styles)
        gaps = {"nodesep": "0.24", "ranksep": "0.08" if is_spaced else "0.3"}
        return {"rankdir": _RANKDIRS[self.direction], **gaps}

    def picture(self) -> Picture:
        boxes = {box: {"label": self._table(box)} for box in self.view.boxes}
        styles = [self.arrow_style(arrow) for arrow in self.view.arrows]
        if self.unrolled:
            self.unrolled.place(boxes, styles)
            dot = new_digraph("neato", layout="nop2")  # which keeps the positions that it is given
        else:
            dot = new_digraph("dot", **self._in_ranks(styles))
        names = {box: f"n{i}" for i, box in enumerate(boxes)}
        for box, name in names.items():
            dot.node(name, shape="plain", id=name, **boxes[box])
        for i, arrow in enumerate(self.view.arrows):
            dot.edge(names[arrow.source], names[arrow.sink], id=f"e{i}", **styles[i])
        if (legend := self.legend()) or self.blank:
            words = f'<TD CELLPADDING="8">{font(legend or " ", _MUTED, 12)}</TD>'
            signs = f'<TD WIDTH="190">{self._signs()}</TD>'
            rows = f"{self._formulas()}<TR>{words}{signs}</TR>"
            dot.attr(label=f"<{frameless(rows)}>", labelloc="b")
        return Picture(dot)

    def names_shown(self) -> dict[Value, str]:
        """Of the nodes whose numbers have a box."""
        boxes = [box for box in self.view.boxes if len(box.outputs) == 1]
        named = [(box, self.heading(box)[0] if box.is_single else box.title) for box in boxes]
        return {next(iter(box.outputs)): name for box, name in named if name}

    def _formulas(self) -> str:
        """With the local derivatives on the arrows, gradients need no formula."""
        has_slopes = "partials" in self.show and len(self.view.arrows) <= _MOST_ARROW_LABELS
        if not self.blank or (has_slopes and set(self.blank) == {"grad"}):
            return ""
        names = {self.graph.output: self.graph.names[self.graph.output]} | self.names_shown()
        lines = givens(self.view.boxes, names, self.digits, "data" in self.show)
        pieces = [x for line in lines for x in textwrap.wrap(line, 130, subsequent_indent="    ")]
        cell = '<TR><TD COLSPAN="2" ALIGN="LEFT" CELLPADDING="2">{}</TD></TR>'
        return "".join(cell.format(font(in_one_line_of_dot(x), INK)) for x in pieces)

    def _signs(self) -> str:
        if any(part in self.show and part not in self.blank for part in ("grad", "partials")):
            return f"{font('■ positive', POSITIVE, 12)}   {font('■ negative', NEGATIVE, 12)}"
        return font("Fill in the empty boxes.", _MUTED, 12) if self.blank else ""

    def legend(self) -> str:
        parts = []
        if "grad" in self.show and self.graph.is_forward and self.graph.wrt is not None:
            parts.append(f"tangent = ∂node/∂{in_dot(self.graph.names[self.graph.wrt])}")
        elif "grad" in self.show:
            name = self.graph.names[output := self.graph.output]
            title = next(box.title for box in self.view.boxes if output in box.outputs)
            if title not in (None, name):
                name = f"({title})"
            parts.append(f"grad = ∂{in_dot(name)}/∂node")
        if "partials" in self.show and self.view.arrows:
            parts.append("arrows: local derivatives")
        lines = [in_dot(self.view.note).replace("<BR/>", " ")] if self.view.note else []
        return "<BR/>".join(filter(None, [*lines, "     ".join(parts)]))

    @cached_property
    def _room_in_boxes(self) -> int:
        """In characters. Every number gets as many, so that a width gives nothing away."""
        rows = [row for box in self.view.boxes for row in self.rows(box)]
        return max([_LEAST_CHARACTERS, *(len(x) for name, x, _ in rows if name in _PART_OF_ROW)])

    @cached_property
    def _room_on_arrows(self) -> int:
        slopes = [arrow.slope for arrow in self.view.arrows if arrow.slope is not None]
        return max([_LEAST_CHARACTERS, *(len(number(x, self.digits)) for x in slopes)])

    # Boxes

    def heading(self, box: Box) -> tuple[str | None, str | None]:
        """The name in bold, and the line below it."""
        if not box.is_single:
            return _summary(box)
        node = box.nodes[0]
        operation = captions.operation(self.graph, node, self.digits)
        is_wrt = node in self.lit and not any(x in self.lit for x in node.inputs)
        is_named = node.label is not None or self.names_every_node or is_wrt
        return self.graph.names[node] if is_named else None, operation

    def rows(self, box: Box) -> list[tuple[str, str, str]]:
        """Each row's caption, number and background."""
        rows = []
        outputs = list(box.outputs)
        if "data" in self.show and len(outputs) == 1:
            details = captions.details(self.graph, outputs[0], self.digits)
            rows += [(caption, numbers, "white") for caption, numbers in details]
            rows.append(("value", number(outputs[0]._number, self.digits), "white"))
        if "grad" in self.show and len(outputs) == 1:
            grad = self.graph.carried[outputs[0]]
            shade = tint(colour_of(grad), 0.1 + 0.4 * strength(grad, self.largest_grad))
            rows.append((self.graph.word, number(grad, self.digits), shade))
        elif "grad" in self.show:
            sizes = [abs(self.graph.carried[node]) for node in outputs]
            largest = math.nan if any(map(math.isnan, sizes)) else max(sizes)
            caption = f"max |{self.graph.word}|"
            rows.append((caption, number(largest, self.digits), tint(FAINT, 0.12)))
        return rows

    def is_lit(self, box: Box) -> bool:
        return any(node in self.lit for node in box.nodes)

    def number_cell(self) -> str:
        return f'ALIGN="LEFT" {room_for(self._room_in_boxes)}'

    def _table(self, box: Box) -> str:
        name, operation = self.heading(box)
        is_lit = self.is_lit(box)
        lines = [font(f"<B>{in_dot(name)}</B>", INK)] if name and name.strip() else []
        lines += [font(in_dot(operation), INK)] if operation else []
        shade = tint(HIGHLIGHT, 0.45) if is_lit else "#E9ECF0" if box.nodes[-1].inputs else "white"
        cell = f'COLSPAN="2" CELLPADDING="2" {room_for_bold(name or "")} BGCOLOR="{shade}"'
        cells = [f"<TD {cell}>{line}</TD>" for line in lines]
        cells += [self._row(box, *row) for row in self.rows(box)]
        body = "".join(f"<TR>{cell}</TR>" for cell in cells or ["<TD>leaf</TD>"])
        style = "" if box.is_single else 'STYLE="dashed" '
        return (
            f'<<TABLE {style}BORDER="1" COLOR="{INK if is_lit else FAINT}" BGCOLOR="white" '
            f'CELLBORDER="0" CELLSPACING="0" CELLPADDING="2">{body}</TABLE>>'
        )

    def _row(self, box: Box, caption: str, shown: str, fill: str) -> str:
        lines, cell = [shown], self.number_cell()
        if caption not in _PART_OF_ROW:  # a list, such as a softmax's p
            lines = textwrap.wrap(shown, _LONGEST_ROW, break_on_hyphens=False) or lines
            cell = f'ALIGN="LEFT" BALIGN="LEFT" {room_for(max(map(len, lines)), len(lines))}'
        part = _PART_OF_ROW.get(caption, "data")
        # Without the leaves and a loss's targets, nothing could be worked out.
        is_given = part == "data" and (caption == "y" or not box.nodes[-1].inputs)
        if part in self.blank and not is_given:
            fill, numbers = "white", space_to_write(cell)
        else:
            text = font("<BR/>".join(map(in_dot, lines)), INK)
            numbers = f'<TD {cell} BGCOLOR="{fill}">{text}</TD>'
        words = font(in_dot(caption) + " ", _MUTED, 10)
        return f'<TD ALIGN="RIGHT" BGCOLOR="{fill}">{words}</TD>{numbers}'

    # Arrows

    def arrow_style(self, arrow: Arrow) -> dict[str, str]:
        # Width never follows a number: it moves the arrow's tip, and so would show on a worksheet.
        colour, line, width, style = FAINT, FAINT, 1.4, "solid"
        if arrow.slope is not None and "partials" in self.show and "partials" not in self.blank:
            colour = colour_of(arrow.slope)
            line = tint(colour, 0.55 + 0.45 * strength(arrow.slope, self.largest_partial))
            style = "solid" if arrow.slope else "dashed"
        if self.lit and any(node.inputs[i] in self.lit for node, i in arrow.edges):
            width = 2.4
        elif self.lit:
            line, width = tint(colour, 0.4), 1.0
        attributes = {"color": line, "penwidth": f"{width:.2f}", "style": style}
        if len(self.view.arrows) <= _MOST_ARROW_LABELS and (label := self._arrow_label(arrow)):
            attributes |= {"label": label, "fontcolor": colour, "fontsize": str(NUMBER_SIZE)}
        return attributes

    def _arrow_label(self, arrow: Arrow) -> str | None:
        if arrow.slope is None or "partials" not in self.show:
            return None
        lines = [number(arrow.slope, self.digits)]
        (node, index), *others = arrow.edges
        is_whole = not others and node in arrow.sink.outputs
        if is_whole and (formula := captions.edge_formula(self.graph, node, index)):
            lines.insert(0, f"{formula} =")
        size = room_for(max(self._room_on_arrows, *map(len, lines)), len(lines))
        if "partials" in self.blank:
            cell = space_to_write(size)
        else:
            cell = f"<TD {size}>{'<BR/>'.join(map(in_dot, lines))}</TD>"
        return f"<{frameless(f'<TR>{cell}</TR>{_CLEARANCE}')}>"


def parts_named(argument: str, words: Collection[str], mode: str = "reverse") -> tuple[str, ...]:
    parts = tuple(words) if isinstance(words, Iterable) and not isinstance(words, str) else (words,)
    if mode == "forward":
        parts = tuple("grad" if part == "tangent" else part for part in parts)
    if not all(part in _PARTS for part in parts):
        raise ValueError(f"{argument} may hold only {_PARTS}, got {words!r}")
    return tuple(map(str, parts))


def _best_for_a_slide(drawing: Drawing) -> Picture:
    if drawing.unrolled:
        return drawing.picture()
    right, down = (replace(drawing, direction=way).picture() for way in _RANKDIRS)
    scale = scale_on_a_slide(right)
    return right if scale >= _AMPLE or _LANDSCAPE_BONUS * scale >= scale_on_a_slide(down) else down


def draw(
    y: Value,
    wrt: Value | str | None = None,
    depth: int | None = None,
    show: Collection[str] = _PARTS,
    digits: int = 4,
    direction: str | None = None,
    blank: Collection[str] = (),
    mode: str = "reverse",
) -> Picture:
    """Draw the graph of operations that computed `y`, with its values and gradients.

    Boxes show values and gradients, and arrows show local derivatives. Blue is positive, orange is
    negative and purple is not finite. You need not call `backward()` first, and no `grad` changes.
    In a graph of more than 45 nodes or 70 edges, several nodes share one dashed box.

    Args:
        y: The result to draw, such as a loss. It must be a `Value` of this package: a node of
            micrograd or PyTorch raises `TypeError`.
        wrt: A node whose paths to `y` are highlighted in yellow. Give the node, its label, or its
            name in a model's `named_parameters()`. In a big graph, only those paths are shown.
        depth: How many parts of a dotted label, such as `layer0.neuron1.w0`, to keep apart: 1 gives
            a box for each layer, and 2 for each neuron. By default, as many as stay readable.
        show: Which numbers appear: any of "data", "grad" and "partials".
        digits: The number of decimal places. A small number gets more, where it needs them for four
            significant figures.
        direction: "right" or "down". By default "right", unless "down" would be clearly larger on a
            16:9 slide.
        blank: Which numbers to leave as empty boxes, for a worksheet, in the same words as `show`.
            The leaves keep their values. The same call without `blank` draws the answers, in the
            same layout.
        mode: "reverse" shows each node's gradient, ∂y/∂node. "forward" needs `wrt`, and shows each
            node's tangent, ∂node/∂wrt, instead. `show` and `blank` then take "tangent" as well as
            "grad" for that row.

    Returns:
        A picture that displays in Jupyter. Its `save(path)` writes SVG, PNG or PDF, and its `svg`
            is the picture as text. Its `graph` is a `graphviz.Digraph`, whose own methods of
            rendering need the `dot` program.

    >>> from autograd_core import Value, draw
    >>> "<svg" in draw(Value(2.0, "x").tanh()).svg
    True
    """
    check_digits(digits)
    blank = parts_named("blank", blank, mode)
    show = parts_named("show", show, mode) + blank
    if depth is not None and (type(depth) is not int or depth < 0):
        raise ValueError(f"depth must be None or a whole number from 0, got {depth!r}")
    if direction not in (None, *_RANKDIRS):
        raise ValueError(f'direction must be "right", "down" or None, got {direction!r}')
    graph = Graph(y, "draw", wrt, mode)
    graph.refuse_unrelated_wrt()
    target = graph.wrt
    lit = () if target is None else graph.downstream_of([target])
    drawing = Drawing(graph, choose_view(graph, depth, target), show, digits, lit, blank=blank)
    if direction is None:
        return _best_for_a_slide(drawing)
    return replace(drawing, direction=direction).picture()
