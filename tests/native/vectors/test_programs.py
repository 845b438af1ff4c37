"""Generated array programs, rolled, are held to the same programs unrolled, and to NumPy.

A program is source text, so a failing one can be pasted into a script.
"""

import os
from contextlib import contextmanager
from dataclasses import dataclass
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from autograd_core import grad, hessian, hvp, jacobian, jit, value_and_grad
from autograd_core.native.vectors import Stages
from autograd_core.tracing.vectors import rolling

pytestmark = [
    pytest.mark.filterwarnings("ignore::autograd_core.NonFiniteWarning"),
    pytest.mark.filterwarnings("ignore:.* encountered in :RuntimeWarning"),
]
SHORTEST = 5  # `p` has 4 entries, and the shortest slice of the rows has 5
NO_FLAWS = st.just([])
FEW_ROWS = st.sampled_from([15, 16, 17, 18, 23, 31, 32, 33])
MANY_ROWS = st.builds(lambda k, more: 2**k + more, st.integers(6, 11), st.integers(-1, 2))

# In a step, S is any number so far, R any vector of n rows, and M any matrix of n by 3. Kinks lie
# at odd places, so that rounding cannot choose their side.
STEPS = {
    "R": [
        *("R + R", "R - S", "R * R", "S * R", "R / (1.5 + R**2)", "-R", "S / (2 + np.cos(R))"),
        *("np.sin(R)", "np.tanh(R)", "np.exp(-(R**2))", "np.log1p(R**2)", "np.sqrt(1 + R * R)"),
        *("np.arctan(R)", "np.logaddexp(R, S)", "np.hypot(R, 0.5)", "(1.5 + np.sin(R)) ** p[1]"),
        *("abs(R - 0.371)", "np.maximum(R, R + 0.371)", "np.minimum(R, S + 0.371)"),
        *("np.where(R > 0.371, R, S)", "np.where(mask, R, R)", "np.clip(R, -0.613, 0.371)"),
        *("np.where((R < 0.371) & ~mask | (R > 0.613), 0.5, R)", "(R > 0.371) * R"),
        *("R * counts", "R - mask", "R * (counts > 1)", "R + y", "y * S"),
        *("M @ p[:3]", "np.dot(M, p[1:])", "p[:3] @ M.T", "M[:, 0]", "M[:, -1]", "M.T[1]"),
        *("M.sum(axis=1)", "np.mean(M, axis=-1)", "M.max(axis=1)", "np.prod(M, axis=1)"),
        *("p[groups]", "R[links]", "R[::-1]", "R - R.mean()", "R / np.sqrt(1 + np.var(R))"),
    ],
    "M": [
        *("M * p[:3]", "M + R[:, None]", "R[:, None] * p[1:]", "M * M", "np.sin(M)", "M - S * X"),
        *("np.cumsum(M, axis=1)", "M - M.mean(axis=0)", "M[:, ::-1]", "M[links]"),
        *("np.where(M > 0.371, M, R[:, None])", "M @ np.outer(p[:3], p[1:])"),
        *("np.stack([R, R, R], axis=1)", "M - M.max(axis=1, keepdims=True)"),
    ],
    "S": [
        *("S * S", "np.sin(S) + S", "np.sum(R) / n", "R.mean()", "np.mean(M)", "R @ R / n"),
        *("np.max(R)", "R.min()", "np.var(R)", "R[0]", "R[-1]", "R[n // 2]", "M[3, 1]"),
        *("np.mean(R[1:] * R[:-1])", "np.mean((R[2:] - 2 * R[1:-1] + R[:-2]) ** 2)"),
        *("np.mean(R[:-1:2] * R[1::2])", "np.mean(R[::3])", "np.mean(R[-2:2:-2] ** 2)"),
        *("np.mean(np.diff(R) ** 2)", "(R @ M) @ p[:3] / n", "M.sum(axis=0)[1] / n"),
        "S if np.mean(R) > 0.0371 else -2 * S",
    ],
}
FIRST = {"S": ["p[0]", "p[3]"], "R": ["x", "(y * p[2])"], "M": ["(X * p[1])"]}
DATA = ("X", "y", "counts", "mask", "groups", "links")


@st.composite
def bodies(draw):
    """Lines that end by naming a `number` and a vector, `rows`, which depend on every step."""
    names, lines, unused = {kind: list(x) for kind, x in FIRST.items()}, [], {}

    def operand(kind):
        name = draw(st.sampled_from(names[kind][::-1]))
        unused.pop(name, None)
        return name

    for i in range(draw(st.integers(2, 8))):
        kind = draw(st.sampled_from("RRSM"))
        step = draw(st.sampled_from(STEPS[kind]))
        text = "".join(operand(x) if x in names else x for x in step)
        lines.append(f"{(name := f'{kind.lower()}{i}')} = {text}")
        names[kind].append(name)
        unused[name] = f"{name}.sum(axis=1)" if kind == "M" else name
    lines.append(f"rows = {' + '.join(['p[0] * x', *unused.values()])}")
    return [*lines, "number = np.sum(rows * np.cos(x)) / n"]


@dataclass
class Program:
    body: list
    n: int
    seed: int
    is_closed: bool  # over its data, which otherwise are arguments
    flaws: list  # (array, position, number)

    def inputs(self):
        random, n = np.random.default_rng(self.seed), self.n
        shapes = {"p": 4, "x": n, "X": (n, 3), "y": n}
        inputs = {name: random.uniform(-1, 1, shape) for name, shape in shapes.items()}
        for name, position, number in self.flaws:
            inputs[name].flat[position % inputs[name].size] = number
        return inputs | {
            "counts": random.integers(0, 4, n),
            "mask": random.random(n) < 0.5,
            "groups": random.integers(-4, 4, n),
            "links": random.integers(-n, n, n),
        }

    def made(self, result, variable="p"):
        """The function, and its arguments, of which `variable` is the first."""
        inputs = self.inputs()
        names = [variable, "x" if variable == "p" else "p", *(() if self.is_closed else DATA)]
        lines = [f"def f({', '.join(names)}):", *self.body, f"return {result}"]
        note(source := "\n    ".join(lines))
        scope = {"np": np, "n": self.n} | {x: inputs[x] for x in inputs if x not in names}
        exec(source, scope)
        return scope["f"], [inputs[name] for name in names]


def programs(rows, flaws=NO_FLAWS):
    return st.builds(Program, bodies(), rows, st.integers(0, 99), st.booleans(), flaws)


def share(fraction):
    return settings(max_examples=max(1, round(fraction * settings().max_examples)))


@contextmanager
def staying_rolled():
    """Fails unless the passes over rows gave the answer, with nothing unrolled."""
    unroll = mock.patch.object(rolling.Unroll, "__init__", side_effect=AssertionError)
    run = mock.patch.object(Stages, "run", autospec=True, side_effect=Stages.run)
    with mock.patch.object(rolling, "SHORTEST", SHORTEST), unroll as unrolled, run as ran:
        unrolled.side_effect = lambda length, cause: pytest.fail(f"unrolled by {cause}")
        yield
    assert ran.called


def rolled(f, *args):
    with staying_rolled():
        return jit(f)(*args)


def unrolled(f, *args):
    with mock.patch.object(rolling, "SHORTEST", 10**9):
        return jit(f)(*args)


def assert_close(found, expected):
    assert np.shape(found) == np.shape(expected)
    size = np.max(np.abs(expected), where=np.isfinite(expected), initial=1.0)
    assert_allclose(found, expected, rtol=0, atol=1e-10 * size)


@share(0.25)
@given(programs(FEW_ROWS | MANY_ROWS))
def test_values_are_numpys(program):
    f, args = program.made(f"number, rows, {program.body[-3].split()[0]}")
    for found, expected in zip(rolled(f, *args), f(*args), strict=True):
        assert_close(found, expected)


DERIVATIVES = [
    (grad, "number", "p"),
    (grad, "number", "x"),
    (jacobian, "rows", "p"),
    (jacobian, "np.array([number, rows[1], np.mean(rows)])", "x"),
    (hessian, "number", "p"),
    (hvp, "number", "p"),
    (hvp, "number", "x"),
]


@pytest.mark.parametrize(("derive", "result", "variable"), DERIVATIVES)
@share(0.1)
@given(programs(FEW_ROWS))
def test_derivatives_are_those_of_the_unrolled_program(derive, result, variable, program):
    f, args = program.made(result, variable)
    if derive is hvp:
        args.insert(1, np.cos(np.arange(len(args[0]))))
    assert_close(rolled(derive(f), *args), unrolled(derive(f), *args))


@share(0.1)
@given(programs(MANY_ROWS))
def test_gradients_of_many_rows_are_the_eager_ones(program):
    f, args = program.made("number")
    both = grad(f, wrt=(0, 1))
    for found, expected in zip(rolled(both, *args), both(*args), strict=True):
        assert_close(found, expected)


@share(0.1)
@given(programs(FEW_ROWS))
def test_a_second_call_reads_its_own_arguments(program):
    f, args = program.made("number")
    others = [-x if x.dtype == float else x[::-1] for x in args]
    with staying_rolled():
        compiled = jit(grad(f))
        found = [compiled(*x) for x in (args, others, args)]
    assert_close(found[1], grad(f)(*others))
    assert_array_equal(found[2], found[0])


FLAW = st.tuples(
    st.sampled_from("xXy"), st.integers(-2, 20), st.sampled_from([np.nan, np.inf, -np.inf, 0.0])
)


@share(0.15)
@given(programs(FEW_ROWS, st.lists(FLAW, min_size=1, max_size=2)))
def test_nans_and_infinities_reach_only_what_they_reach_unrolled(program):
    f, args = program.made("np.sum(np.where(abs(rows) < 1e9, rows, 0.0))", "x")
    both = value_and_grad(f, wrt=(0, 1))
    (value, slopes), (_, expected) = rolled(both, *args), unrolled(both, *args)
    assert_close(value, f(*args))
    # Where a slope is not finite, the order of the products decides between inf and nan.
    slopes, expected = np.hstack(slopes), np.hstack(expected)
    assert_close(*[np.where(np.isfinite(x), x, np.nan) for x in (slopes, expected)])


@share(0.1)
@given(programs(st.sampled_from([2**15 + 1, 2**16 - 1, 100_003])))
def test_bits_do_not_depend_on_the_number_of_threads(program):
    f, args = program.made("number")
    results = []
    for cores in ({0}, {0, 1, 2}):
        with mock.patch.object(os, "sched_getaffinity", lambda _, x=cores: x, create=True):
            value, slopes = rolled(value_and_grad(f, wrt=(0, 1)), *args)
        results.append(np.hstack([value, *slopes]))
    assert results[0].tobytes() == results[1].tobytes()
    assert_close(results[0][0], f(*args))


def test_a_program_that_unrolls_is_noticed():
    with pytest.raises(pytest.fail.Exception, match="unrolled by"):
        rolled(grad(lambda x: np.sort(x)[3]), np.arange(20.0))
