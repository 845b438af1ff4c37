"""Generated loops, rolled, against the same loops written in plain Python."""

from types import SimpleNamespace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from autograd_core import array, grad, hessian, hvp, jit, scan, while_loop


def plain_scan(step, state, xs):
    outputs = []
    for x in xs:
        state, output = step(state, x)
        outputs.append(output)
    return state, array(outputs)


def plain_while(condition, step, state):
    while condition(state):
        state = step(state)
    return state


ROLLED = SimpleNamespace(scan=scan, while_loop=while_loop)
PLAIN = SimpleNamespace(scan=plain_scan, while_loop=plain_while)
# Each keeps its numbers moderate, and takes single numbers or arrays.
OPERATIONS = [
    lambda a, b: 0.5 * (a + b),
    lambda a, b: 0.7 * a - 0.2 * b,
    lambda a, b: np.tanh(a) * b,
    lambda a, b: np.sin(a + b),
    lambda a, b: a / (2 + b * b),
    lambda a, b: np.log(1 + a * a) - 0.3 * b,
    lambda a, b: np.where(a > 0.123, 0.9 * b, np.cos(a)),
    lambda a, b: a,
]
MOVES = [
    lambda u: np.roll(u, 1),
    lambda u: np.roll(u, -2) + 0.5 * np.roll(u, 1),
    lambda u: np.concatenate([u[:1], 0.5 * (u[2:] + u[:-2]), u[-1:]]),
    lambda u: u[::-1],
    lambda u: np.mean(u),
    lambda u: u[1],
]
PICK = st.integers(0, 50)
WORK = st.tuples(st.just("work"), st.sampled_from(OPERATIONS), PICK, PICK)
MOVE = st.tuples(st.just("move"), st.sampled_from(MOVES), PICK)


def loops(depth):
    lines = WORK | WORK | MOVE | (loops(depth - 1) if depth else WORK)
    turns = st.sampled_from([0, 1, 2, 5, 16, 21] if depth else [0, 2, 3])
    kinds = st.sampled_from(["scan", "scan", "while"])
    return st.tuples(kinds, turns, st.lists(lines, min_size=1, max_size=4), PICK, PICK)


def run(lib, line, known):
    """The numbers that one line adds to those that are `known`."""

    def pick(i, among=known):
        return among[-1 - i % len(among)]

    if line[0] == "work":
        return [line[1](pick(line[2]), pick(line[3]))]
    if line[0] == "move":
        return [line[1](pick(line[2], long))] if (long := [x for x in known if np.ndim(x)]) else []
    kind, turns, body, i, j = line

    def step(state, x):
        inside = [*known, x, *state[:2]]
        for each in body:
            inside += run(lib, each, inside)
        news = zip(inside[-2:], state, strict=False)
        a, b = [x + 0.1 * old if np.ndim(old) else np.mean(x) for x, old in news]
        return (a, b, state[2] + np.mean(pick(j, inside))), np.mean(pick(i, inside))

    first = pick(i), pick(j), 0.0
    if kind == "scan":
        (a, b, total), outputs = lib.scan(step, first, np.linspace(0, 1, turns) * known[0])
        return [0.1 * total, 0.1 * np.sum(outputs[::2]), a, b]
    _, (a, b, total) = lib.while_loop(
        lambda s: s[0] < min(turns, 5) * known[1],
        lambda s: (s[0] + 1.0, step(s[1], s[0])[0]),
        (0.0, first),
    )
    return [0.1 * total, a, b]


def program(lib, loop, width):
    def f(p):
        known = [p[0], p[1], p[2], *([p[2] * np.linspace(-1, 1, width)] if width else [])]
        return sum(np.mean(x * x + x) for x in run(lib, loop, known))

    return f


POINTS = np.array([[0.31, 0.93, -0.57], [-0.83, 0.47, 0.77], [0.59, 1.29, 0.21]])


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-10)


@settings(max_examples=settings.default.max_examples // 2)
@given(loops(1), st.sampled_from([lambda f: f, grad, grad, hessian]))
def test_short_states_in_jit_and_map(loop, derive):
    expected = [derive(program(PLAIN, loop, 0))(p) for p in POINTS]
    compiled = jit(derive(program(ROLLED, loop, 0)))
    assert_close([compiled(p) for p in POINTS], expected)
    assert_close(compiled.map(POINTS), expected)


@settings(max_examples=settings.default.max_examples // 5)
@given(loops(1).filter(lambda x: x[1] < 20), st.sampled_from([131, 259]), st.booleans())
def test_long_states(loop, width, is_second):
    def derive(f):
        return (lambda p: hvp(f)(p, POINTS[2])) if is_second else grad(f)

    compiled, expected = jit(derive(program(ROLLED, loop, width))), program(PLAIN, loop, width)
    assert_close(compiled(POINTS[0]), derive(expected)(POINTS[0]))
    assert_close(jit(program(ROLLED, loop, width)).map(POINTS), list(map(expected, POINTS)))
