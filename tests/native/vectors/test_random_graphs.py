"""Generated graphs of every move, against the same graphs run with NumPy."""

import random
from dataclasses import replace

import numpy as np
import pytest

from autograd_core import ops
from autograd_core.native.codegen.lowering import MathModule
from autograd_core.native.codegen.machine import Target, assembly, host
from autograd_core.native.vectors import costs, kernels, stages
from tests.guard_pages import between_guard_pages
from tests.native.vectors.graphs import Sheet
from tests.test_limits import on_linux


def random_graph(seed, rows, steps=25):
    choose, rng, sheet = random.Random(seed), np.random.default_rng(seed), Sheet()
    numbers = [sheet.number(0.5), sheet.number(-1.25)]
    vectors = [
        sheet.array(rng.normal(size=rows)),
        sheet.array(rng.normal(size=3 * rows)),
        sheet.array(rng.integers(-2, 3, rows)),
        sheet.array(rng.random(rows) < 0.5),
        *sheet.columns(rng.normal(size=(rows, 3))),
    ]

    def vector():
        return choose.choice(vectors[-4:] if choose.random() < 0.6 else vectors)

    def like(x):
        return choose.choice([*[y for y in vectors if y.length == x.length][-4:], numbers[-1], 2.0])

    def rows_in(length, count):
        step = choose.choice([s for s in (1, 1, 2, 3) if (count - 1) * s < length])
        start = choose.choice([0, length - 1 - (count - 1) * step])
        last = start + (count - 1) * step
        if choose.random() < 0.2:
            return slice(last, start - 1 if start else None, -step)
        return slice(start, last + 1, step)

    def index(count, size):
        indices = rng.integers(-size, size, count)
        return choose.choice([lambda x: x, lambda x: x + 0.0])(sheet.array(indices))

    def among_zeros(length):
        x = vector()
        if choose.random() < 0.2:
            return choose.choice(numbers).put(length, choose.randrange(length))
        if x.length > length or choose.random() < 0.3:
            return x.put(length, index(x.length, length)) * choose.choice([1.0, 0.1])
        return x.put(length, rows_in(length, x.length))

    for _ in range(steps):
        x, length = vector(), choose.choice([rows, rows + 1, 3 * rows, 3])
        match choose.randrange(10):
            case 0 | 1:
                made = choose.choice([ops.add, ops.subtract, ops.chain, ops.maximum])(x, like(x))
            case 2:
                made = ops.tanh(ops.tanh(x) * like(x))
            case 3:
                made = ops.tanh(choose.choice([x.sum(), x.peak(), x[choose.randrange(x.length)]]))
            case 4 | 5:
                made = x[rows_in(x.length, min(length, x.length))]
            case 6:
                made = x[index(length, x.length)]
            case 7:
                made = choose.choice(numbers).spread(length)
            case _:
                made = among_zeros(length)
                for _ in range(choose.randrange(4)):
                    made = made + (like(made) if choose.random() < 0.3 else among_zeros(length))
        (vectors if made.length else numbers).append(made)
    return sheet, [*vectors[-3:], vector(), *numbers[-2:], 1.5, vector().sum()]


@pytest.fixture
def small_chunks(monkeypatch):
    for name, size in {"CHUNK_WORK": 1, "LEAST_SHARED_WORK": 1, "PIECE_WORK": 50_000}.items():
        monkeypatch.setattr(costs, name, size)


@pytest.mark.parametrize("rows", [1, 2, 7, 8, 33, 257])
def test_awkward_lengths_on_each_machine(target, rows):
    sheet, outputs = random_graph(rows + 1000 * target.lanes, rows)
    sheet.check(*outputs)


@pytest.mark.parametrize("seed", range(12))
def test_bits_do_not_depend_on_the_threads(seed, small_chunks, monkeypatch):
    sheet, outputs = random_graph(seed, 1500 + seed)
    compiled, seen = sheet.check(*outputs), set()
    for threads in (1, 2, 5):
        monkeypatch.setattr(stages, "available_threads", lambda threads=threads: threads)
        seen.add(sheet.run(compiled)[1].tobytes())
    assert len(seen) == 1


@on_linux
@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize("rows", [3, 13, 264, 515])
def test_nothing_is_touched_beyond_a_buffer(rows, at_end, small_chunks, monkeypatch):
    def guarded(count, dtype=float):
        return between_guard_pages(count, dtype, at_end)

    sheet, outputs = random_graph(rows, rows)
    for i, array in enumerate(sheet.arrays):
        cells = guarded(-(-array.nbytes // 8), array.dtype)
        sheet.arrays[i] = cells[-len(array) :] if at_end else cells[: len(array)]
        sheet.arrays[i][:] = array
    monkeypatch.setattr(stages, "allocate", guarded)
    monkeypatch.setattr(stages, "np", type("np", (), vars(np) | {"empty": guarded}))
    sheet.check(*outputs)


def test_eight_lanes_on_any_machine(monkeypatch):
    def without_avx512(lanes):
        module = MathModule(lanes)
        module.has_avx512 = False
        return module

    monkeypatch.setattr(kernels, "MathModule", without_avx512)
    monkeypatch.setattr(kernels, "_shared", {})
    monkeypatch.setattr(stages, "current_target", lambda: replace(host(), lanes=8))
    for rows in (5, 15, 267):
        sheet, outputs = random_graph(rows, rows)
        sheet.check(*outputs, ops.exp(sheet.columns(np.ones((rows, 2)))[1]) < 3.0)


@pytest.mark.parametrize(
    "other",
    [
        Target("x86_64-unknown-linux-gnu", "x86-64-v4", "+avx512f", lanes=8, registers=32),
        Target("aarch64-unknown-linux-gnu", "generic", "+neon", lanes=2, registers=32),
    ],
)
def test_the_routines_compile_for_other_machines(other):
    sheet, outputs = random_graph(0, 100)
    keys = sheet.compile(*outputs, ops.exp(sheet.array(np.ones(9))) < 3.0).variant.routines
    resized = [(write, other.lanes if lanes > 1 else 1, *rest) for write, lanes, *rest in keys]
    text = assembly(kernels.write_module(resized, other)[0], other)
    assert ("zmm" if other.lanes == 8 else ".2d") in text
