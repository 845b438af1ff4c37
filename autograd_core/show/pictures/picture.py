"""`Picture` displays and saves a Graphviz graph. The colours of every view are here too."""

from __future__ import annotations

import base64
import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .rendering import FONT, render

if TYPE_CHECKING:
    import graphviz

# Blue and vermilion from Okabe and Ito, which colour-blind readers can tell apart. A picture
# brings its own paper, so it reads the same on light and dark themes.
POSITIVE, NEGATIVE, SPOILED = "#0072B2", "#C44E00", "#A0329B"
INK, FAINT, PAPER, HIGHLIGHT = "#1F2328", "#7A828C", "#FCFCFA", "#F5C518"
_FORMATS = ("svg", "png", "pdf")


def colour_of(x: float) -> str:
    return SPOILED if not math.isfinite(x) else POSITIVE if x > 0 else NEGATIVE if x < 0 else FAINT


def strength(x: float, largest: float) -> float:
    """From 0 to 1. The root keeps small numbers visible beside large ones."""
    return min(1.0, math.sqrt(abs(x) / largest)) if largest and math.isfinite(x) else float(x != 0)


def tint(colour: str, amount: float) -> str:
    channels = [round(255 - amount * (255 - channel)) for channel in bytes.fromhex(colour[1:])]
    return "#" + bytes(channels).hex()


def new_digraph(engine: str = "dot", **attributes: str) -> graphviz.Digraph:
    import graphviz

    font = {"fontname": FONT, "fontsize": "11", "fontcolor": INK}
    return graphviz.Digraph(
        engine=engine,
        graph_attr={"bgcolor": PAPER, "pad": "0.2", **font, **attributes},
        node_attr=font,
        edge_attr={**font, "fontsize": "10", "arrowsize": "0.6"},
    )


class Picture:
    """Displays in Jupyter. `graph` is the `graphviz.Digraph` behind it."""

    def __init__(self, graph: graphviz.Digraph) -> None:
        self.graph = graph

    @property
    def svg(self) -> str:
        """The picture as SVG text."""
        return render(self.graph, "svg").decode()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture to `path`, whose suffix chooses the format: .svg, .png or .pdf."""
        kind = Path(path).suffix.lower().lstrip(".")
        if kind not in _FORMATS:
            raise ValueError(f"a picture is saved as .svg, .png or .pdf, got {os.fspath(path)!r}")
        Path(path).write_bytes(render(self.graph, kind))

    def _repr_svg_(self) -> str:
        return self.svg

    def _repr_html_(self) -> str:
        """Unlike bare SVG, this shrinks to fit, and shows in a notebook that is not trusted."""
        source = "data:image/svg+xml;base64," + base64.b64encode(self.svg.encode()).decode()
        return f'<img src="{source}" alt="A graph" style="max-width:100%;height:auto">'

    def __repr__(self) -> str:
        return "<Picture: display it in Jupyter, or call .save('graph.svg')>"


def size_of(picture: Picture) -> tuple[int, int]:
    """Its width and height, in points."""
    width, height = re.findall(r'<svg width="(\d+)pt" height="(\d+)pt"', picture.svg)[0]
    return int(width), int(height)


def scale_on_a_slide(picture: Picture) -> float:
    """Pixels to a point, when the picture is as large as fits 1920 × 1080."""
    width, height = size_of(picture)
    return min(1920 / width, 1080 / height)


def measured(labels: Sequence[str], font_size: int) -> list[complex]:
    """Each label's width + i·height, in points. Only Graphviz knows its fonts."""
    dot = new_digraph()
    for i, label in enumerate(labels):
        dot.node(str(i), label, shape="plain", fontsize=str(font_size))
    found = re.findall(r"^node \d+ \S+ \S+ (\S+) (\S+)", render(dot, "plain").decode(), re.M)
    return [72 * complex(float(width), float(height)) for width, height in found]
