"""`explain` writes out the chain rule for one derivative, as a worked solution."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any

from ... import ops
from ...tape.sweep import add_up, reverse_sweep
from ...value import Value
from ..captions import details, edge_formula
from ..composites import Composite
from ..formula import Formula, definition, in_letters, local_derivatives
from ..graph import Graph
from ..text import check_digits, counted, number
from . import documents
from .paths import Link, Routes
from .solution import Derivative, Factor, NodeSum, by_nodes, by_paths, unrelated
from .typesetting import Equalities, Math, Section, as_html, as_latex_rows, as_text

MOST_PATHS = 12
_MOST_FACTORS = 10
_MOST_GIVENS = 24
_MOST_NODES, _MOST_TERMS = 60, 6
_LONGEST_FORMULA = 90
_MOST_HIDDEN_NODES = 200


@dataclass(frozen=True)
class Chain:
    """One route from the output to the variable. `factors[i]` is ∂nodes[i]/∂nodes[i + 1]."""

    nodes: tuple[Value, ...]
    factors: tuple[float, ...]
    _is_limit: bool = field(default=False, repr=False)  # so that 0 × ∞ is not 0

    @property
    def product(self) -> float:
        """The product of the factors, which is this path's part of the derivative."""
        return math.prod(self.factors) if self._is_limit else _product(self.factors)


class _TooLong(Exception):
    """A formula has outgrown its line."""


def _product(factors: Iterable[float]) -> float:
    return reduce(ops.chain.forward, factors, 1.0)


def _which_operand(link: Link) -> str:
    """In `x * x`, each use of `x` is a path of its own."""
    if link.edge is None or sum(x is link.lower for x in link.upper.inputs) == 1:
        return ""
    if len(link.upper._operands) == 2:
        return ("[left]", "[right]")[link.edge]
    return f"[{link.upper._input_positions[link.edge]}]"


class Explanation:
    """`value` is the derivative: the products of `paths`, plus `remainder` for those not listed."""

    def __init__(self, y: Value, wrt: Value | str, digits: int, by: str | None, mode: str) -> None:
        check_digits(digits)
        if by is None:
            by = "nodes" if mode == "forward" else "paths"
        if by not in ("paths", "nodes"):
            raise ValueError(f'by must be "paths" or "nodes", got {by!r}')
        self._graph, self._digits = Graph(y, "explain", wrt, mode), digits
        self._target = self._graph.find(wrt)
        self._routes = Routes(self._graph, self._target)
        self.value = self._graph.grads.get(self._target, 0.0)
        self.n_paths = self._routes.count()
        listed = self._routes.largest(MOST_PATHS)
        if self.n_paths == len(listed):
            listed.sort(key=lambda links: [(link.lower._serial, link.edge) for link in links])
        self.paths = [
            Chain(
                (y, *[self._graph.original(link.lower) for link in links]),
                tuple([link.slope for link in links]),
                bool(self._graph.doubt) and math.isnan(self.value),
            )
            for links in listed
        ]
        is_whole = self.n_paths == len(listed)
        self.remainder = 0.0 if is_whole else self.value - sum(path.product for path in self.paths)
        # Written now, so that a later edit of .data cannot get into it.
        self._mentioned: set[Value] = set()
        self._solution = self._write(listed, by)

    @cached_property
    def latex(self) -> str:
        """An `aligned` environment, for use in display mathematics."""
        return "\\begin{aligned}\n" + as_latex_rows(self._solution) + "\n\\end{aligned}"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the solution to `path`: as .txt, as .html, or as a whole LaTeX document, .tex."""
        rows = as_latex_rows(self._solution)
        documents.save(path, "The chain rule", repr(self), self._repr_html_(), rows)

    def __repr__(self) -> str:
        return as_text(self._solution)

    def _repr_html_(self) -> str:
        return as_html(self._solution)

    def _name(self, node: Value) -> str:
        if node in self._graph.names:
            return self._graph.names[node]
        # As after running a notebook's cell again, which makes a new leaf with the old label.
        name = "x" if node.label is None else str(node.label)
        return f"another {name}" if name in self._graph.names.values() else name

    def _write(self, listed: list[list[Link]], by: str) -> list[Section]:
        derivative = (self._name(self._graph.output), self._name(self._target))
        if not listed:
            return unrelated(derivative, self._givens(_MOST_GIVENS))
        if by == "nodes":
            runs, skipped = self._sweep()
            start = derivative[1] if self._graph.is_forward else derivative[0]
            return by_nodes(start, self._givens(None), runs, skipped, self._digits)
        paths = [
            (self._factors(links)[:: -1 if self._graph.is_forward else 1], path.product)
            for links, path in zip(listed, self.paths, strict=True)
        ]
        givens, rest = self._givens(_MOST_GIVENS), (self.n_paths - len(listed), self.remainder)
        return by_paths(derivative, self.value, givens, paths, rest, self._digits)

    def _givens(self, most: int | None) -> Section:
        """The forward pass, as far as the solution has mentioned it."""
        named = self._mentioned | {self._graph.output, self._target}
        for node in list(named):
            if isinstance(node, Composite) and len(node.inputs) <= _MOST_TERMS:
                named.update(filter(self._routes.is_stop, node.inputs))
        nodes = sorted(named, key=lambda node: node._serial)
        if most and len(nodes) > most:
            del nodes[most - 1 : -1]
        equations = []
        several = sum(isinstance(node, Composite) for node in nodes) > 1
        taken = set(map(self._name, nodes))
        for node in nodes:
            steps = [[Math.numbers(number(node._number, self._digits))]]
            is_new_name = node.label is None and node.inputs and not self._routes.by_label
            if is_new_name or isinstance(node, Composite):
                steps.insert(0, [Math.of(definition(node, self._symbol, self._digits))])
            equations.append(Equalities(Math.words(self._name(node)), steps))
            for letter, row in details(self._graph, node, self._digits):
                shown = Math.numbers(f"({row})" if "," in row else row)
                whose = f" in {self._name(node)}" * (several or letter in taken)
                equations.append(Equalities(Math.words(letter + whose), [[shown]]))
        return Section("where", equations, is_aside=True)

    def _sweep(self) -> tuple[list[list[NodeSum]], int]:
        """What each stop carries, in the mode's order; and how many are left out of the middle."""
        graph, is_forward = self._graph, self._graph.is_forward
        start = self._target if is_forward else graph.output
        arrivals = self._routes.links if is_forward else self._routes.uses

        def derivative(node: Value) -> Derivative:
            above, below = (node, start) if is_forward else (start, node)
            return self._name(above), self._name(below)

        def sender(link: Link) -> Value:
            return link.lower if is_forward else link.upper

        def share(link: Link) -> float:
            return _product([graph.carried[sender(link)], link.slope])

        def term(link: Link, is_one_of_many: bool) -> list[Factor]:
            if (node := sender(link)) is start:
                return [self._factor(link, is_one_of_many)]
            local, known = self._factor(link), Factor(derivative(node), None, graph.carried[node])
            return [local, known] if is_forward else [known, local]

        def summed(node: Value) -> NodeSum:
            links, rest = arrivals[node], []
            if len(links) > _MOST_TERMS:
                links = sorted(links, key=lambda link: -abs(share(link)))
                links, rest = links[: _MOST_TERMS - 1], links[_MOST_TERMS - 1 :]
            terms = [term(link, len(links) > 1) for link in links]
            remainder = sum(map(share, rest))
            return NodeSum(derivative(node), graph.carried[node], terms, len(rest), remainder)

        nodes = sorted(arrivals.keys() - {start}, key=lambda x: x._serial, reverse=not is_forward)
        skipped, half = max(0, len(nodes) - _MOST_NODES), _MOST_NODES // 2
        runs = [nodes[:half], nodes[-half:]] if skipped else [nodes]
        return [list(map(summed, run)) for run in runs], skipped

    def _factor(self, link: Link, is_part: bool = False) -> Factor:
        """`is_part` if the same symbol also stands for a sum, of which this is only one term."""
        which = _which_operand(link) or "[direct]" * is_part
        before = set(self._mentioned)
        formula = self._formula(link)
        used = {x for x in self._mentioned - before if self._name(x) in formula.text}
        self._mentioned = before | used | {link.upper, link.lower}
        names = (self._name(link.upper), self._name(link.lower) + which)
        return Factor(names, formula, link.slope, self._letters(link))

    def _letters(self, link: Link) -> Formula | None:
        """The textbook's form of a factor that is one edge of a composite, such as p₀ − y₀."""
        node = link.upper
        if not (isinstance(node, Composite) and node.rows()):
            return None
        edges = [i for i, x in enumerate(node.inputs) if x is link.lower and link.edge in (None, i)]
        is_one_edge = len(edges) == 1 and len(self._routes.inside(node)) == 1
        text = edge_formula(self._graph, node, edges[0]) if is_one_edge else None
        return in_letters(text) if text else None

    def _factors(self, links: list[Link]) -> list[Factor]:
        def factor(link: Link) -> Factor:
            is_fork = len(self._routes.uses[link.lower]) > 1
            return self._factor(link, is_fork and link.upper is self._graph.output)

        if len(links) <= _MOST_FACTORS:
            return list(map(factor, links))
        head, middle, tail = links[:3], links[3:-3], links[-3:]
        names = (self._name(middle[0].upper), self._name(middle[-1].lower))
        note = Formula.named(f"the product of {counted(len(middle), 'factor')}", self._digits)
        merged = Factor(names, note, _product(link.slope for link in middle))
        return [*map(factor, head), merged, *map(factor, tail)]

    def _symbol(self, node: Value) -> Formula | float:
        if self._routes.is_stop(node) and node in self._graph.grads:
            return Formula.named(self._name(node), self._digits)
        return node._number

    def _has_names(self, node: Value, levels: int) -> bool:
        """Whether spelling `node` out reaches a stop. Bare numbers say no more than its own."""
        if not levels or len(node._operands) > 3:
            return False
        return any(self._routes.is_stop(x) or self._has_names(x, levels - 1) for x in node.inputs)

    def _spelled_out(self, node: Value, levels: int = 3) -> Formula | float:
        """A stop's name, or what an unlabelled node is made of, as far as that stays short."""
        if self._routes.is_stop(node):
            self._mentioned.add(node)
        elif self._has_names(node, levels):
            whole = definition(node, lambda x: self._spelled_out(x, levels - 1), self._digits)
            return whole if len(whole.text) < _LONGEST_FORMULA else node._number
        return self._symbol(node)

    def _formula(self, link: Link) -> Formula:
        """The backward pass from one end of the link to the other, run on formulas."""
        inside = self._routes.inside(link.upper)
        in_words = f"summed through {counted(len(inside), 'operation')}"
        too_long = Formula.named(in_words, self._digits)
        if len(inside) > _MOST_HIDDEN_NODES:
            return too_long
        leads = {link.lower}
        for node in reversed(inside):
            if not leads.isdisjoint(node.inputs):
                leads.add(node)

        def edges(node: Value) -> Iterator[tuple[Value, Any]]:
            for edge, position in enumerate(node._input_positions):
                if node.inputs[edge] in leads and link.edge in (None, edge):
                    yield node.inputs[edge], self._partial(node, position)

        def short(slope: Any) -> Any:
            if len(Formula.of(slope, self._digits).text) > _LONGEST_FORMULA:
                raise _TooLong
            return slope

        try:  # each fork can double a formula, so stop at the first long one
            slopes = reverse_sweep(link.upper, inside, edges, lambda terms: short(add_up(terms)))
            for slope in slopes.values():
                short(slope)
        except _TooLong:
            return too_long
        return Formula.of(slopes.get(link.lower, 0.0), self._digits)

    def _partial(self, node: Value, position: int) -> Any:
        rule = node._rule
        if rule in (ops.DOT, ops.TOTAL):  # spell out only the one operand that is this partial
            (partial,) = rule.slopes(node._operands, node, [position])
            return self._spelled_out(partial) if isinstance(partial, Value) else partial
        return local_derivatives(node, [position], self._spelled_out, self._digits)[0]


def explain(
    y: Value, wrt: Value | str, digits: int = 4, by: str | None = None, mode: str = "reverse"
) -> Explanation:
    """Write out the chain rule for ∂y/∂wrt as a worked solution.

    It gives the derivative in symbols, then the formula of each factor, and then the numbers. A
    factor runs from one labelled node to the next. If no node between the leaves and `y` has a
    label, each edge is a factor. You need not call `backward()` first, and no `grad` changes.

    Args:
        y: The result to differentiate, such as a loss.
        wrt: The node to differentiate with respect to. Give the node, its label, or its name in a
            model's `named_parameters()`.
        digits: The number of decimal places. A small number gets more where it needs them.
        by: "paths" writes a product for each path between `y` and `wrt`, and adds them up. It lists
            the 12 largest paths, and the sum of the rest. "nodes" works out each node's derivative
            once, as backpropagation does. It lists the first and last 30 nodes, and in a long sum
            the 5 largest terms and the rest as one. The default is "paths" in reverse mode, and
            "nodes" in forward mode.
        mode: "reverse" starts from `y`, and finds gradients, ∂y/∂node. "forward" starts from `wrt`,
            and finds tangents, ∂node/∂wrt.

    The result prints as text and displays in Jupyter. It also has:

    - `value`: the derivative, which counts every path, whether or not it is listed.
    - `paths`: up to 12 of the largest paths, each with its `nodes`, `factors` and `product`,
      starting from `y`.
    - `n_paths` and `remainder`: how many paths there are, and the sum of those not listed.
    - `latex`: an `aligned` environment, for KaTeX, MathJax 3 or 4, or LaTeX with `amsmath`.
    - `save(path)`: writes a .txt file, an .html file, or a whole .tex document for `pdflatex`.

    >>> from autograd_core import Value, explain
    >>> x = Value(2.0, "x")
    >>> solution = explain((3 * x) ** 2, x)
    >>> solution.paths[0].factors, solution.value
    ((12.0, 3.0), 36.0)
    """
    return Explanation(y, wrt, digits, by, mode)
