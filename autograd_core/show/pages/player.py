"""`Player` is a page that plays a list of steps on one picture."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING
from xml.etree import ElementTree

from ...support.suffixes import names_another_format
from ..pictures.picture import Picture, colour_of
from ..pictures.slides import captioned, save_pages
from ..text import printable
from .page import Page, asset

if TYPE_CHECKING:
    import graphviz

Still = Picture | Callable[[], Picture]


@dataclass(frozen=True)
class Step:
    """One step of a `Player`. Elements of the picture are named by their ids.

    title, lines: the caption, as plain text.
    active: elements that are lit in yellow and kept in view. With none, all is shown.
    near: elements that are brought into view too, if the text stays readable.
    forward: edges along which values flow, from the start of the edge's path to its end.
    backward: edges along which gradients flow the other way, each with the number that it
        carries, whose sign colours the flow.
    texts: new words for a `<text>`, or for the first one inside an element. They are bold in
        this step, and stay until a later step changes them.
    signs: the number that each such text now shows, whose sign colours it from then on.
    reveal: elements that are hidden until this step, and shown from then on.
    wake: elements that are faint until this step. A faint edge hides its label.
    """

    title: str
    lines: Sequence[str] = ()
    active: Sequence[str] = ()
    near: Sequence[str] = ()
    forward: Sequence[str] = ()
    backward: Mapping[str, float] = field(default_factory=dict)
    texts: Mapping[str, str] = field(default_factory=dict)
    signs: Mapping[str, float] = field(default_factory=dict)
    reveal: Sequence[str] = ()
    wake: Sequence[str] = ()

    @property
    def caption(self) -> str:
        return printable("\n".join([self.title, *self.lines]))

    @property
    def ids(self) -> set[str]:
        lit = {*self.active, *self.near, *self.forward, *self.backward}
        return lit | {*self.texts, *self.signs, *self.reveal, *self.wake}


class Frame(Picture):
    """One step's picture, with the words that go with it in `caption`. It is saved with them."""

    def __init__(self, still: Still, caption: str, series: Sequence[str]) -> None:
        self._still, self.caption, self._series = still, caption, series

    @cached_property
    def graph(self) -> graphviz.Digraph:
        return (self._still() if callable(self._still) else self._still).graph

    def _slide(self) -> Picture:
        return captioned(self, self.caption, self._series)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture to `path` as .svg, .png or .pdf, with the caption under it."""
        self._slide().save(path)


class Player(Page):
    """Plays `steps` on the picture `svg`, by button or key. `.frames` has a still of each step.

    svg: the picture before any step, in the palette's colours, with a `viewBox` and with an id on
        each element that a `Step` names. The page makes the dark theme from it. Graphviz writes
        the `id` of a node or an edge as it is, and that of a cell `<TD ID="x" HREF="#">` as "a_x".
    stills: for each step a picture, or a function that draws it if it is ever wanted.
    upright: the same picture laid out downwards, with the same ids, if there is one for phones.

    >>> svg = '<svg viewBox="0 0 60 20"><text id="sum" y="15">1 + 1 = ?</text></svg>'
    >>> steps = [Step("Ask"), Step("Answer", active=["sum"], texts={"sum": "1 + 1 = 2"})]
    >>> Player("Adding", svg, steps, stills=[])
    <Stepper of 2 steps: display it in Jupyter, or call .save(path)>
    """

    styles = ("player.css",)
    scripts = ("picture.js", "viewport.js", "player.js")

    def __init__(
        self,
        title: str,
        svg: str,
        steps: Iterable[Step],
        stills: Iterable[Still],
        upright: str | None = None,
    ) -> None:
        self.title, self.steps = title, list(steps)
        self._layouts = [x[x.index("<svg") :] for x in (svg, upright) if x is not None]
        for layout in self._layouts:
            present = {element.get("id") for element in ElementTree.fromstring(layout).iter()}
            for step in self.steps:
                if missing := sorted(step.ids - present):
                    raise ValueError(f"step {step.title!r} names {missing}, which the svg lacks")
        stills, captions = list(stills), [step.caption for step in self.steps]
        pairs = zip(stills, captions, strict=bool(stills))
        self.frames = [Frame(still, caption, captions) for still, caption in pairs]

    def body(self) -> str:
        return Template(asset("player.html")).substitute(layouts="".join(self._layouts))

    def data(self) -> object:
        return [
            {
                "title": printable(step.title),
                "lines": [printable(line) for line in step.lines],
                "backward": {edge: colour_of(x) for edge, x in step.backward.items()},
                "colours": {name: colour_of(x) for name, x in step.signs.items()},
                "texts": {name: printable(text) for name, text in step.texts.items()},
            }
            | {
                key: list(getattr(step, key))
                for key in ("active", "near", "forward", "reveal", "wake")
            }
            for step in self.steps
        ]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write to `path` the page as .html, or as .pdf a captioned 16:9 slide for each step."""
        if Path(path).suffix.lower() == ".pdf":
            save_pages((frame._slide() for frame in self.frames), path)
        elif names_another_format(path, ".html", ".htm"):
            raise ValueError(
                f"a stepper is saved as .html or .pdf, got {os.fspath(path)!r}. For a picture of "
                "one step, save one of its .frames."
            )
        else:
            super().save(path)

    def __repr__(self) -> str:
        return f"<Stepper of {len(self.steps)} steps: display it in Jupyter, or call .save(path)>"
