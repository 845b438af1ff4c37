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
    formula: Formula | None  # None if an earlier line has worked it out
    value: float
    letters: Formula | None = None  # as a textbook has it, such as p₀ − y₀


@dataclass(frozen=True)
class NodeSum:
    """A node's gradient, summed over its users; or its tangent, summed over its inputs.

    Each term is a product, of a local derivative and what the neighbour carries, unless that is
    the 1 from which the sweep starts.
    """

    derivative: Derivative
    value: float
    terms: Sequence[Sequence[Factor]]
    unlisted: int
    remainder: float


def _numbers(x: float, digits: int) -> list[Math]:
    return [Math.numbers(number(x, digits))]


def _is_a_number(shown: Factor, digits: int) -> bool:
    formula = shown.formula
    return formula is None or formula.text.replace("−", "-") == number(shown.value, digits)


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
    start: str, givens: Section, runs: Sequence[Sequence[NodeSum]], skipped: int, digits: int
) -> list[Section]:
    """`runs` are in the order of the sweep from `start`, with `skipped` nodes between them."""
    seed = Equalities(Math.derivative(start, start), [[Math.numbers("1")]])
    first, *later = [[_summed(carried, digits) for carried in run] for run in runs]
    gap = f"… and so on, through {counted(skipped, 'more node')} …"
    blocks = [Section("", first or [seed]), *[Section("", run, note=gap) for run in later]]
    return [_opening(givens), *blocks]


def _summed(carried: NodeSum, digits: int) -> Equalities:
    whole, terms = Math.derivative(*carried.derivative), carried.terms
    if len(terms) == len(terms[0]) == 1:
        return Equalities(whole, _worked_out(terms[0][0], digits).steps)
    symbols = [product(Math.derivative(*x.derivative) for x in term) for term in terms]
    formulas = [product(map(_written, term)) for term in terms]
    numbers = [_times([x.value for x in term], digits) for term in terms]
    if carried.unlisted:
        symbols.append(Math.words(f"… ({counted(carried.unlisted, 'more term')})"))
        formulas.append(Math.numbers("…"))
        numbers.append(_times([carried.remainder], digits))
    says_more = not all(_is_a_number(x, digits) for term in terms for x in term)
    steps = [symbols, *[formulas] * says_more, numbers, _numbers(carried.value, digits)]
    return Equalities(whole, steps)


def _written(shown: Factor) -> Math:
    formula = shown.letters if shown.letters is not None else shown.formula
    return Math.derivative(*shown.derivative) if formula is None else Math.of(_bracketed(formula))


def _bracketed(formula: Formula) -> Formula:
    if formula.binding >= PRODUCT:
        return formula
    return Formula(f"({formula.text})", rf"\left({formula.latex}\right)")
