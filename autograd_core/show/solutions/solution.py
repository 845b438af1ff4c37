"""Lays out a worked solution, either path by path or node by node."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..formula import PRODUCT, Formula
from ..text import counted, factor, number
from .typesetting import Equalities, Math, Section, product

Derivative = tuple[str, str]  # the names above and below the line
_MOST_PATHS_IN_SYMBOLS = 3


@dataclass(frozen=True)
class Factor:
    derivative: Derivative
    formula: Formula
    value: float
    letters: Formula | None = None  # as a textbook has it, such as p₀ − y₀


@dataclass(frozen=True)
class Gradient:
    """One node's gradient: a sum over its users, of their gradient times a local derivative."""

    name: str
    value: float
    terms: Sequence[tuple[float, Factor]]
    unlisted: int
    remainder: float


def _numbers(x: float, digits: int) -> list[Math]:
    return [Math.numbers(number(x, digits))]


def _is_a_number(shown: Factor, digits: int) -> bool:
    return shown.formula.text.replace("−", "-") == number(shown.value, digits)


def _worked_out(shown: Factor, digits: int) -> Equalities:
    formulas = [shown.letters, None if _is_a_number(shown, digits) else shown.formula]
    steps = [[Math.of(formula)] for formula in formulas if formula is not None]
    return Equalities(Math.derivative(*shown.derivative), [*steps, _numbers(shown.value, digits)])


def _times(numbers: Sequence[float], digits: int) -> Math:
    return Math.numbers(" × ".join(factor(x, digits) for x in numbers))


def _opening(givens: Section) -> Section:
    return replace(givens, title="Given")


def unrelated(derivative: Derivative, givens: Section) -> list[Section]:
    zero = Equalities(Math.derivative(*derivative), [[Math.numbers("0")]])
    return [
        _opening(givens),
        Section("", [zero], note="{} does not depend on {}.".format(*derivative)),
    ]


def by_paths(
    derivative: Derivative,
    value: float,
    givens: Section,
    paths: Sequence[tuple[Sequence[Factor], float]],
    rest: tuple[int, float],
    digits: int,
) -> list[Section]:
    """`paths` are factors with their product. `rest` is the count and the sum of those left out."""
    whole, (unlisted, remainder) = Math.derivative(*derivative), rest
    if len(paths) == 1 and len(paths[0][0]) == 1:
        return [_opening(givens), Section("", [_worked_out(paths[0][0][0], digits)])]
    symbols = [
        product([Math.derivative(*x.derivative) for x in factors] or [Math.numbers("1")])
        for factors, _ in paths[:_MOST_PATHS_IN_SYMBOLS]
    ]
    if more := len(paths) - len(symbols) + unlisted:
        symbols.append(Math.words(f"… ({counted(more, 'more path')})"))
    blocks = [Section("", [Equalities(whole, [symbols], is_tall=True)]), givens]
    for index, (factors, result) in enumerate(paths):
        steps = [[_times([x.value for x in factors], digits)]] * (len(factors) > 1)
        label = Math.words("product")._replace(text="product:")
        equations = [_worked_out(shown, digits) for shown in factors]
        equations.append(Equalities(label, [*steps, _numbers(result, digits)]))
        blocks.append(Section(f"Path {index + 1}" if len(paths) > 1 else "The factors", equations))
    terms = [result for _, result in paths] + [remainder] * bool(unlisted)
    steps = [[_times([term], digits) for term in terms]] * (len(terms) > 1)
    note = unlisted and (
        f"These are the {len(paths)} largest paths. The rest, "
        f"{counted(unlisted, 'path')}, add up to {number(remainder, digits)}."
    )
    total = Equalities(whole, [*steps, _numbers(value, digits)])
    return [*blocks, Section("", [total], note=note or "")]


def by_nodes(
    output: str, givens: Section, runs: Sequence[Sequence[Gradient]], skipped: int, digits: int
) -> list[Section]:
    """`runs` are the gradients in backward order, with `skipped` nodes between one and the next."""
    seed = Equalities(Math.derivative(output, output), [[Math.numbers("1")]])
    first, *later = [[_summed(output, gradient, digits) for gradient in run] for run in runs]
    gap = f"… and so on, through {counted(skipped, 'more node')} …"
    blocks = [Section("", first or [seed]), *[Section("", run, note=gap) for run in later]]
    return [_opening(givens), *blocks]


def _summed(output: str, gradient: Gradient, digits: int) -> Equalities:
    (_, first), *others = gradient.terms
    if first.derivative[0] == output and not others:
        whole = Math.derivative(output, gradient.name)
        return Equalities(whole, _worked_out(first, digits).steps)
    symbols, formulas, numbers = [], [], []
    for upstream, shown in gradient.terms:
        is_direct = shown.derivative[0] == output
        before = [] if is_direct else [Math.derivative(output, shown.derivative[0])]
        symbols.append(product([*before, Math.derivative(*shown.derivative)]))
        formula = shown.letters if shown.letters is not None else shown.formula
        formulas.append(product([*before, Math.of(_bracketed(formula))]))
        numbers.append(_times([upstream, shown.value][is_direct:], digits))
    if gradient.unlisted:
        symbols.append(Math.words(f"… ({counted(gradient.unlisted, 'more term')})"))
        formulas.append(Math.numbers("…"))
        numbers.append(_times([gradient.remainder], digits))
    says_more = not all(_is_a_number(shown, digits) for _, shown in gradient.terms)
    steps = [symbols, *[formulas] * says_more, numbers, _numbers(gradient.value, digits)]
    return Equalities(Math.derivative(output, gradient.name), steps)


def _bracketed(formula: Formula) -> Formula:
    if formula.binding >= PRODUCT:
        return formula
    return Formula(f"({formula.text})", rf"\left({formula.latex}\right)")
