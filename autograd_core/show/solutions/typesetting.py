"""Writes equations as plain text, as LaTeX and as HTML."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..formula import Formula
from ..latex import in_latex, number_in_latex, subscripts_in_latex
from ..text import in_html, is_word, printable

_WIDTH = 100  # of a line, in characters


class Math(NamedTuple):
    """One piece of an equation, in each language."""

    text: str
    latex: str
    html: str

    @classmethod
    def of(cls, formula: Formula) -> Math:
        return cls(printable(formula.text), formula.latex, in_html(formula.text))

    @classmethod
    def words(cls, text: str) -> Math:
        return cls(printable(text), in_latex(text), in_html(text))

    @classmethod
    def numbers(cls, text: str) -> Math:
        latex = number_in_latex(text).replace("×", r"\times").replace("…", r"\ldots")
        return cls(text, subscripts_in_latex(latex), re.sub("(?<!e)-", "−", text))

    @classmethod
    def derivative(cls, above: str, below: str) -> Math:
        text = "∂{}/∂{}".format(*[x if is_word(x) else f"({x})" for x in (above, below)])
        html = (
            '<span style="display:inline-block;vertical-align:middle;text-align:center;'
            'line-height:1.35;margin:3px 2px"><span style="display:block;padding:0 3px;'
            f'border-bottom:1px solid">∂{in_html(above)}</span>'
            f'<span style="display:block;padding:0 3px">∂{in_html(below)}</span></span>'
        )
        latex = rf"\frac{{\partial {in_latex(above)}}}{{\partial {in_latex(below)}}}"
        return cls(printable(text), latex, html)


def product(factors: Iterable[Math]) -> Math:
    texts, latexes, htmls = zip(*factors, strict=True)
    return Math(" · ".join(texts), r" \cdot ".join(latexes), " · ".join(htmls))


@dataclass(frozen=True)
class Equalities:
    """`left = steps[0] = steps[1] = ...`, where each step is the terms of a sum."""

    left: Math
    steps: Sequence[Sequence[Math]]
    is_tall: bool = False  # a line for each term, however short

    def lines(self) -> list[list[tuple[str, Math]]]:
        """Each term after its sign, in lines that fit a page."""
        steps = [[("+" if i else "=", x) for i, x in enumerate(step)] for step in self.steps]
        terms = [term for step in steps for term in step]
        if self.is_tall:
            return [[term] for term in terms]
        if sum(len(x.text) + 3 for _, x in terms) <= _WIDTH:
            return [terms]
        lines: list[list[tuple[str, Math]]] = []
        for sign, term in terms:
            is_new_step = sign == "=" and len(term.text) > 12
            if is_new_step or not lines or _length(lines[-1]) + len(term.text) > _WIDTH:
                lines.append([])
            lines[-1].append((sign, term))
        return lines


def _length(line: list[tuple[str, Math]]) -> int:
    return sum(len(term.text) + 3 for _, term in line)


@dataclass(frozen=True)
class Section:
    title: str
    equations: Sequence[Equalities]
    is_aside: bool = False  # small equations that may share a line
    note: str = ""  # a sentence before the equations


def as_text(blocks: Sequence[Section]) -> str:
    paragraphs = []
    for block in blocks:
        rows = [printable(text) for text in (block.title, block.note) if text]
        indent = "  " * bool(block.title)
        aligned = [x.left.text for x in block.equations if x.left.text[:1] == "∂"]
        width = max(map(len, aligned), default=0)
        for equation in block.equations:
            lines = [" ".join(f"{sign} {x.text}" for sign, x in line) for line in equation.lines()]
            left = equation.left.text
            if equation.is_tall:
                rows += [left, *[f"  {line}" for line in lines]]
            elif left.endswith(":"):
                rows.append(f"{indent}{left} {' '.join(lines)[2:]}")
            else:
                left = indent + left.ljust(width)
                rows += [f"{' ' * len(left) if i else left} {x}" for i, x in enumerate(lines)]
        paragraphs.append("\n".join(rows))
    return "\n\n".join(paragraphs)


def as_latex_rows(blocks: Sequence[Section]) -> str:
    paragraphs = []
    for block in blocks:
        rows = [rf"&\quad {in_latex(text)}" for text in (block.title, block.note) if text]
        for equation in block.equations:
            left = equation.left.latex
            for line in equation.lines():
                terms = " ".join(f"{sign} {x.latex}" for sign, x in line)
                rows.append(f"{left} &{terms}" if terms[0] == "=" else rf"&\quad {terms}")
                left = ""
        paragraphs.append(" \\\\\n".join(rows))
    return " \\\\[1.5ex]\n".join(paragraphs)


def as_html(blocks: Sequence[Section]) -> str:
    """Inline styles and inherited colours, so that it suits any theme and survives sanitising."""

    def unbroken(content: str) -> str:
        return f'<span style="display:inline-block">{content}</span>'

    def right(equation: Equalities) -> str:
        steps = [[x.html for x in step] for step in equation.steps]
        if not equation.is_tall:
            steps[-1] = [f"<b>{html}</b>" for html in steps[-1]]
        terms = [[unbroken(f"{'+' if i else '='} {x}") for i, x in enumerate(s)] for s in steps]
        style = "display:inline-table"  # whose baseline is that of its first line
        return " ".join(f'<span style="{style}"><span>{" ".join(x)}</span></span>' for x in terms)

    def row(equation: Equalities) -> str:
        style = "padding:0 4px;border:0;font-size:inherit;vertical-align:baseline;text-align:"
        return (
            f'<tr style="background:transparent"><td style="{style}right;white-space:nowrap">'
            f'{equation.left.html}</td><td style="{style}left">{right(equation)}</td></tr>'
        )

    def aside(equation: Equalities) -> str:
        return unbroken(" = ".join([equation.left.html, *[x.html for (x,) in equation.steps]]))

    parts = []
    for block in blocks:
        title = in_html(block.title)
        if block.is_aside:
            content = f"{title} " + ", &nbsp;".join(map(aside, block.equations))
            parts.append(f'<div style="margin:8px 0;opacity:0.8">{content}</div>')
            continue
        table = '<table style="margin:2px 0;border:0;font-size:inherit;table-layout:auto">'
        content = f"{in_html(block.note)}{table}{''.join(map(row, block.equations))}</table>"
        if title:  # titled blocks stand side by side, where there is room
            style = "display:inline-block;vertical-align:top;padding:0 16px 0 10px;margin:6px 0"
            content = f'<div style="{style};border-left:3px solid #999"><b>{title}</b>{content}'
        parts.append(f"{content}</div>" if title else f'<div style="margin:8px 0">{content}</div>')
    return f'<div style="line-height:1.6">{"".join(parts)}</div>'
