"""Numbers and the user's labels in LaTeX that KaTeX, MathJax and pdfLaTeX all read alike."""

from __future__ import annotations

import re
from unicodedata import normalize

from .text import printable

# Without its textmacros extension, MathJax prints most commands inside \text as they are spelled.
# So whatever needs a command stands outside, as mathematics.
_COMMANDS = {c: "\\" + c for c in "{}$&#%_"} | {
    "\\": r"\backslash",
    "^": r"\hat{\phantom{x}}",
    "`": r"\grave{\phantom{x}}",
    "~": r"{\sim}",
    "<": "{<}",
    ">": "{>}",
    "|": r"\vert",
    '"': r'\texttt{"}',  # TeX's other fonts have only curly quotes
}
_REFUSED_AS_TEXT = "‼ℋℌℐℒℛℨℬℭℰℱℳ↤∉∌∏∐∑∫∬∭∮∯∰∷∹≔≕≘≙≚≛≝≞≟≠⋀⋁⋂⋃⌜⌝⌞⌟⟂⟦⟧⦃⦄⦵⨀⨁⨂⨄⨆⩴𝚤"  # by KaTeX
_SIGNS = _COMMANDS | {c: f"{{{c}}}" for c in _REFUSED_AS_TEXT}
_SIGN = re.compile(f"([{re.escape(''.join(_SIGNS))}])")
# KaTeX stops at these: accents that it lacks, accents on no letter, separators and private use.
_UNREADABLE = re.compile(
    "[\u0305\u0309\u030d-\u0326\u0328-\u036f\u2028\u2029\ue000-\uf8ff]"
    f"|(?:(?<!\\w)|(?<=[_{_REFUSED_AS_TEXT}]))[\u0300-\u036f]"
)
_LIGATURE = re.compile(r"(?<=([-', ]))(?=\1)")  # TeX makes one character of each such pair


def in_latex(text: str) -> str:
    """`text` as one group, which reads as it is written."""
    if len(text) == 1 and text.isascii() and text.isalpha():
        return text
    line = normalize("NFC", printable(text)).replace("\n", " ")
    line = _UNREADABLE.sub(lambda match: code_point(match[0]), line)
    if not _SIGN.search(line) and not _LIGATURE.search(line):
        return _as_text(line)
    return "{" + "".join(_SIGNS.get(x) or _as_text(x) for x in _SIGN.split(line) if x) + "}"


def _as_text(words: str) -> str:
    return r"\text{" + _LIGATURE.sub(r"}\\text{", words) + "}"


def code_point(character: str) -> str:
    return f"[U+{ord(character):04X}]"


def number_in_latex(shown: str) -> str:
    shown = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", shown)
    return shown.replace("inf", r"\infty").replace("nan", r"\text{nan}")


def subscripts_in_latex(text: str) -> str:
    return re.sub("[₀-₉]+", lambda index: f"_{{{normalize('NFKC', index[0])}}}", text)
