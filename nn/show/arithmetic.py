"""The lines of working for one sample: each in symbols, then in numbers, then its result.

A result is always the engine's own number. The formulas only say where it comes from.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from autograd_core import ops
from autograd_core.show.text import factor, number

from .. import losses
from ..layers import activation_name, step_passing_gradient
from .sample import Sample

_MOST_TERMS = 4
_SLOPES = [  # of each activation, in terms of its neuron's `in` and `out`
    (ops.sigmoid, "{out} {times} (1 − {out})"),
    (ops.tanh, "1 − {out}²"),
    (ops.softplus, "σ({in})"),
]
_SATURATED_SLOPES = [  # where `out` is too near ±1 to have the digits for those
    (ops.sigmoid, "σ({in}) {times} σ(−{in})"),
    (ops.tanh, "1 / cosh({in})²"),
]
_SLOPES_IN_WORDS = [
    (ops.identity, "out is in"),
    (ops.relu, "relu's slope is 1 where in > 0, and otherwise 0"),
    (ops.step, "a step is flat"),
    (step_passing_gradient, "a perceptron's step passes its gradient through"),
]
# Of each loss: its multiple of the sum, one output's term, and that output's slope.
_LOSSES = [
    (losses.half_squared_error, "½ × ", "({y} − {out})²", "{out} − {y}"),
    (losses.mse, "{mean}", "({y} − {out})²", "2{over} {times} ({out} − {y})"),
    (
        losses.binary_cross_entropy,
        "{mean}",
        "(−{y} {times} ln({out}) − (1 − {y}) {times} ln(1 − {out}))",
        "{mean}({out} − {y}) / ({out} {times} (1 − {out}))",
    ),
    (
        losses.binary_cross_entropy_with_logits,
        "{mean}",
        "(−{y} {times} ln(σ({out})) − (1 − {y}) {times} ln(1 − σ({out})))",
        "{mean}(σ({out}) − {y})",
    ),
]


def _equation(*sides: str) -> str:
    return " = ".join(dict.fromkeys(filter(None, sides)))


def _sum(terms: Sequence[str]) -> str:
    return " + ".join(terms if len(terms) <= _MOST_TERMS + 1 else [*terms[:2], "…", *terms[-2:]])


def _digits(x: float, *others: float) -> int:
    """Enough that `x`, as written, differs from each of `others` by what it really does."""
    gap = min((abs(x - other) for other in others if other != x), default=math.inf)
    return next((n for n in range(4, 17) if not abs(float(number(x, n)) - x) > 5e-4 * gap), 17)


def _look_up(table: Sequence[tuple[object, ...]], function: object) -> list[str]:
    return next(([*map(str, row[1:])] for row in table if row[0] is function), [])


class Arithmetic:
    """Neuron `i` of column `c` is given as `c, i`. Its weight `j` comes from unit `j`."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.names, self.last = sample, sample.names, len(sample.layers)

    def _out(self, c: int, i: int) -> str:
        return self.names.unit(c, i) + ".out" * bool(c)

    def _limits(self, c: int, i: int) -> list[float]:
        """The numbers that this neuron's output nears, and that its slope subtracts it from."""
        activation = self.sample.layers[c - 1][i].activation
        return [-1.0, 1.0] if _look_up(_SATURATED_SLOPES, activation) else []

    def forward(self, c: int, i: int) -> list[str]:
        sample, name = self.sample, self.names.unit(c, i)
        neuron, total = sample.layers[c - 1][i], sample.sums[c][i].data
        *weights, bias = [self.names.weight(c, i, j) for j in range(len(neuron.w) + 1)]
        symbols = [f"{w} · {self._out(c - 1, j)}" for j, w in enumerate(weights)]
        pairs = zip(neuron.w, sample.outs[c - 1], strict=True)
        numbers = [f"{factor(w.data)} × {factor(x.data)}" for w, x in pairs]
        sums = _sum([*symbols, bias]), _sum([*numbers, factor(neuron.b.data)])
        f = activation_name(neuron.activation)
        f = {"sigmoid": "σ", "step_passing_gradient": "step"}.get(f, f if f.isidentifier() else "f")
        applied = [f"{f}({name}.in)", f"{f}({number(total)})"]
        if neuron.activation is ops.identity:
            applied = [f"{name}.in"]
        out = sample.outs[c][i].data
        return [
            _equation(f"{name}.in", *sums, number(total)),
            _equation(f"{name}.out", *applied, number(out, _digits(out, *self._limits(c, i)))),
        ]

    def _with_output(self, template: str, i: int) -> tuple[str, str]:
        """A part of a loss's formula, in symbols and in numbers."""
        outs, n = self.sample.outs[-1], len(self.sample.outs[-1])
        both = {"mean": f"1/{n} × " * (n > 1), "over": f"/{n}" * (n > 1)}
        y, out = self.names.per_output("y", i), self._out(self.last, i)
        symbols = template.format(y=y, out=out, times="·", **both).replace("×", "·")
        target, output = self.sample.target[i], outs[i].data
        others = [target, 1.0] if "1 − {out}" in template else [target]
        y, out = factor(target, _digits(target, output)), factor(output, _digits(output, *others))
        return symbols, template.format(y=y, out=out, times="×", **both)

    def _softmax(self) -> tuple[list[float], list[float]] | None:
        """The probabilities `p` and `y`, if the loss's slopes are `p − y`."""
        outs, y = self.sample.outs[-1], self.sample.target
        if not self.names.has_logits:
            return None
        y = [float(k == y[0]) for k in range(len(outs))] if len(y) == 1 else y
        return (losses.softmax([z.data for z in outs]), y) if math.isclose(sum(y), 1) else None

    def loss(self, result: float) -> list[str]:
        outputs = range(len(self.sample.outs[-1]))
        if softmax := self._softmax():
            p, y = softmax
            used = [(k, self.names.per_output("p", k)) for k in outputs if y[k]]
            shown = [number(share, _digits(share, 1.0)) for share in p]
            logs = _sum([f"{number(y[k])} × " * (y[k] != 1) + f"ln({shown[k]})" for k, _ in used])
            return [
                "p = softmax(z.out), so "
                + ", ".join(f"{name} = {shown[k]}" for k, name in used[:4]),
                _equation(
                    "E", "−Σ yₖ · ln(pₖ)", f"−({logs})" if used[1:] else f"−{logs}", number(result)
                ),
            ]
        if not (formulas := _look_up(_LOSSES, self.sample.loss_function)):
            return [_equation("E", "loss(ŷ, y)", number(result))]
        terms = zip(*[self._with_output(formulas[1], i) for i in outputs], strict=True)
        sides = [
            scale + (f"({_sum(side)})" if len(side) > 1 else side[0])
            for scale, side in zip(self._with_output(formulas[0], 0), terms, strict=True)
        ]
        return [_equation("E", *sides, number(result))]

    def _arriving(self, c: int, i: int) -> tuple[str, ...]:
        """The working for ∂E/∂out."""
        sample = self.sample
        if c < self.last:
            symbols, numbers = [], []
            for k, neuron in enumerate(sample.layers[c]):
                name, error = self.names.unit(c + 1, k), sample.grad(sample.sums[c + 1][k])
                symbols.append(f"∂E/∂{name}.in · {self.names.weight(c + 1, k, i)}")
                numbers.append(f"{factor(error)} × {factor(neuron.w[i].data)}")
            return _sum(symbols), _sum(numbers)
        if softmax := self._softmax():
            symbols = [self.names.per_output(letter, i) for letter in "py"]
            p, y = (side[i] for side in softmax)
            return " − ".join(symbols), f"{number(p, _digits(p, y))} − {number(y, _digits(y, p))}"
        formulas = _look_up(_LOSSES, sample.loss_function)
        return self._with_output(formulas[2], i) if formulas else ()

    def error(self, c: int, i: int) -> list[str]:
        sample, name = self.sample, self.names.unit(c, i)
        total, out, slope = sample.sums[c][i], sample.outs[c][i], sample.slope(c, i)
        activation, working = sample.layers[c - 1][i].activation, []
        limits = self._limits(c, i)
        is_saturated = any(abs(out.data - limit) < 1e-10 for limit in limits)
        for template in _look_up(_SATURATED_SLOPES if is_saturated else _SLOPES, activation):
            symbols = {"in": f"{name}.in", "out": f"{name}.out", "times": "·"}
            shown = factor(out.data, _digits(out.data, *limits))
            numbers = {"in": number(total.data), "out": shown, "times": "×"}
            working = [template.format_map(symbols), template.format_map(numbers)]
        reason = "".join(f", as {words}" for words in _look_up(_SLOPES_IN_WORDS, activation))
        arriving, local = f"∂E/∂{name}.out", f"∂{name}.out/∂{name}.in"
        product = f"{factor(sample.grad(out))} × {factor(slope)}"
        return [
            _equation(arriving, *self._arriving(c, i), number(sample.grad(out))),
            _equation(local, *working, number(slope)) + reason,
            _equation(
                f"∂E/∂{name}.in", f"{arriving} · {local}", product, number(sample.grad(total))
            ),
        ]

    def gradient(self, c: int, i: int, j: int) -> str:
        sample, neuron = self.sample, self.sample.layers[c - 1][i]
        error, is_bias = sample.grad(sample.sums[c][i]), j == len(neuron.w)
        source, x = ("1", 1.0) if is_bias else (self._out(c - 1, j), sample.outs[c - 1][j].data)
        symbols = f"∂E/∂{self.names.unit(c, i)}.in · {source}"
        numbers = f"{factor(error)} × {factor(x)}"
        gradient, here = sample.grad(neuron.b if is_bias else neuron.w[j]), ops.chain(error, x)
        if math.isfinite(gradient) and not math.isclose(gradient, here):  # tied, or in the loss
            symbols, numbers = (
                f"{symbols} + its other uses",
                f"{numbers} + {factor(gradient - here)}",
            )
        return _equation(f"∂E/∂{self.names.weight(c, i, j)}", symbols, numbers, number(gradient))
