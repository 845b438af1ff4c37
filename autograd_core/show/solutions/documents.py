"""Saves a worked solution as LaTeX, HTML or plain text."""

from __future__ import annotations

import os
import re
import unicodedata
from pathlib import Path

from ..latex import code_point

_LATEX = r"""\documentclass{article}
\usepackage{amsmath}
\usepackage[a4paper,landscape,margin=15mm]{geometry}
\allowdisplaybreaks
\begin{document}
\begin{align*}
%s
\end{align*}
\end{document}
"""
_HTML = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>%s</title>
<body style="font:14px system-ui,sans-serif;margin:16px 24px">%s</body>
</html>
"""
_SYMBOLS = {"′": "{}'", "−": "-", "·": r"\cdot", "×": r"\times", "…": r"\ldots", "∂": r"\partial"}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0307\u0308", "`'^~=.\"", strict=True))
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"


def save(path: str | os.PathLike[str], title: str, text: str, html: str, latex: str) -> None:
    """Write the form that the suffix names. `latex` is the rows of an `align` environment."""
    suffix = Path(path).suffix.lower()
    if suffix == ".tex":
        content = _LATEX % re.sub("[^\x00-\x7f]", lambda c: _in_ascii(c[0]), latex)
    elif suffix == ".html":
        content = _HTML % (title, html)
    elif suffix == ".txt":
        content = text + "\n"
    else:
        raise ValueError(f"a solution is saved as .tex, .html or .txt, got {os.fspath(path)!r}")
    Path(path).write_text(content, encoding="utf-8")


def _in_ascii(character: str) -> str:
    """pdfLaTeX stops at a character that it has no glyph for. At worst, give its code point."""
    plain = unicodedata.normalize("NFKD", character)
    script = {"<sub>": "_", "<supe": "^"}.get(unicodedata.decomposition(character)[:5])
    if character in _SYMBOLS:
        return rf"\ensuremath{{{_SYMBOLS[character]}}}"
    if plain in _GREEK:
        name = unicodedata.name(plain).split()[-1].lower().replace("lamda", "lambda")
        return rf"\ensuremath{{\{name.title() if plain.isupper() else name}}}"
    if script and plain.isascii():
        return rf"\ensuremath{{{{}}{script}{{{plain}}}}}"
    if len(plain) == 2 and plain[0].isascii() and plain[1] in _ACCENTS:
        return rf"\text{{\{_ACCENTS[plain[1]]}{{{plain[0]}}}}}"
    return rf"\text{{{code_point(character)}}}"
