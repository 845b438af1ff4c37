"""Pictures as slides: a caption under each, and many of them in one PDF."""

from __future__ import annotations

import io
import os
import textwrap
from collections.abc import Iterable, Sequence

from ..text import in_one_line_of_dot
from .cells import font, frameless
from .picture import INK, Picture, size_of
from .rendering import render

SLIDE = (960.0, 540.0)  # in points: 16:9
_MARGIN = 12  # a picture has some padding of its own too
_TYPE, _SMALLEST_TYPE = 18, 12  # of a caption on a slide, in points
_LEADING, _CHARACTER = 1.4, 0.56  # a line's height and a character's width, in ems
_MOST_FOR_WORDS = 0.32  # of a slide's height
_MEASURE = 850  # a caption's width
_MOST_ENLARGED = 2.0
_INDENT = "    "


def save_pages(
    pictures: Iterable[Picture], path: str | os.PathLike[str], size: tuple[float, float] = SLIDE
) -> None:
    """Write one PDF with a page for each picture, which is centred and as large as fits."""
    from pypdf import PdfReader, PdfWriter, Transformation

    writer, (width, height) = PdfWriter(), size
    for picture in pictures:
        on_white = picture.graph.copy()
        on_white.graph_attr.update(bgcolor="white", margin="0")
        (drawn,) = PdfReader(io.BytesIO(render(on_white, "pdf"))).pages
        w, h = drawn.mediabox.width, drawn.mediabox.height
        scale = min((width - 2 * _MARGIN) / w, (height - 2 * _MARGIN) / h)
        corner = (width - scale * w) / 2, (height - scale * h) / 2
        page = writer.add_blank_page(width, height)
        page.merge_transformed_page(drawn, Transformation().scale(scale).translate(*corner))
        page.compress_content_streams()
    writer.write(os.fspath(path))


def _lines(caption: str, type_size: float) -> list[str]:
    """A long equation breaks before an equals sign, if that leaves the line half full."""
    most = int(_MEASURE / (_CHARACTER * type_size))
    lines = []
    for line in caption.split("\n"):
        while len(line) > most and (cut := line.rfind(" = ", most // 2, most)) > 0:
            lines.append(line[:cut])
            line = _INDENT + line[cut + 1 :]
        lines += textwrap.wrap(line, most, subsequent_indent=_INDENT)
    return lines


def captioned(picture: Picture, caption: str, series: Sequence[str]) -> Picture:
    """`picture` over its `caption`, whose first line is a title, in type that suits a slide.

    There is room for any caption of the `series`, so the picture stays put from slide to slide.
    """

    def needed(words: str, type_size: float) -> float:
        return (len(_lines(words, type_size)) + 1) * _LEADING * type_size

    most = _MOST_FOR_WORDS * SLIDE[1]
    sizes = range(_TYPE, _SMALLEST_TYPE - 1, -1)
    fitting = {x: next((n for n in sizes if needed(x, n) <= most), sizes[-1]) for x in series}
    room = max(needed(*pair) for pair in fitting.items())
    (w, h), width = size_of(picture), SLIDE[0] - 2 * _MARGIN
    scale = min(width / w, max(SLIDE[1] - 2 * _MARGIN - room, most) / h, _MOST_ENLARGED)

    size = round(fitting[caption] / scale)
    title, *lines = map(in_one_line_of_dot, _lines(caption, fitting[caption]))
    cell = f'<TR><TD ALIGN="LEFT" HEIGHT="{int(_LEADING * size)}">{{}}</TD></TR>'
    rows = [cell.format(font(x, INK, size)) for x in [f"<B>{title}</B>", *lines]]
    slack = round(room / scale) - (len(rows) + 1) * int(_LEADING * size)
    across = round(_MEASURE / scale)
    rows.insert(0, f'<TR><TD WIDTH="{across}" HEIGHT="{int(_LEADING * size)}"></TD></TR>')
    rows.append(f'<TR><TD HEIGHT="{max(0, int(slack))}"></TD></TR>')
    graph = picture.graph.copy()
    if legend := graph.graph_attr.pop("label", "")[1:-1]:
        rows.insert(0, f"<TR><TD>{legend}</TD></TR>")
    graph.attr(label=f"<{frameless(''.join(rows))}>", labelloc="b")
    return Picture(graph)
