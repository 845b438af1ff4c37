"""Numbers and the user's labels as plain text, in HTML and in DOT."""

from __future__ import annotations

import html
import math
import re
import textwrap

_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_LONGEST_LINE, _MOST_LINES = 48, 6


def check_digits(digits: int) -> None:
    if isinstance(digits, bool) or not isinstance(digits, int) or not 1 <= digits <= 17:
        raise ValueError(f"digits must be a whole number from 1 to 17, got {digits!r}")


def number(x: float, digits: int = 4) -> str:
    """`digits` decimal places, or more to keep up to four significant figures of a small number."""
    if x == 0 or not math.isfinite(x):
        return f"{x + 0.0:g}"
    if not 1e-5 <= abs(x) < 1e6:
        return f"{x:.{digits}g}"
    places = max(digits, min(digits, 4) - 1 - math.floor(math.log10(abs(x))))
    return f"{x:.{places}f}".rstrip("0").rstrip(".")


def factor(x: float, digits: int = 4) -> str:
    """A number that can stand after an operator."""
    return f"({number(x, digits)})" if x < 0 else number(x, digits)


def counted(count: int, noun: str) -> str:
    shown = f"{count:,}" if count < 10**12 else f"about 10^{math.log10(count):.0f}"
    plural = "leaves" if noun == "leaf" else noun + "s"
    return f"{shown} {noun if count == 1 else plural}"


def is_word(name: str) -> bool:
    """Whether `name` can stand in a formula without brackets."""
    return all(c.isalnum() or c in "._′[]#" for c in name)


def printable(text: str) -> str:
    """XML cannot hold control characters, so spell them out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def in_html(text: str) -> str:
    # MathJax looks for $...$ and \(...\) in a notebook's HTML, but not across elements.
    escaped = re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(printable(text)))
    return escaped.replace("\n", "<br>")


def in_dot(text: str) -> str:
    """For one of Graphviz's HTML-like labels, where backslashes are escapes too."""
    lines = [
        part
        for line in printable(text).split("\n")
        for part in (textwrap.wrap(line, _LONGEST_LINE) if len(line) > _LONGEST_LINE else [line])
    ]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES - 1 :] = ["…"]
    return "<BR/>".join(in_one_line_of_dot(line) or " " for line in lines or [""])


def in_one_line_of_dot(text: str) -> str:
    return html.escape(printable(text)).replace("\\", "\\\\")
