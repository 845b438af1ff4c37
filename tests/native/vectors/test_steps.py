"""What each step of the compiler makes of the graphs that it is there for."""

import numpy as np
import pytest

from autograd_core import ops
from autograd_core.native.vectors import phrasing
from autograd_core.native.vectors.graph import are_disjoint, simplify
from autograd_core.native.vectors.kernels import phrase_loop
from tests.native.vectors.graphs import Sheet

ROWS = 2000


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def simplified(sheet, *outputs):
    return str(simplify(*sheet.tape(*outputs), 0)).splitlines()


def passes(stages):
    return [one for stage in stages.variant.plan.stages for one in stage.passes.values()]


def phrases(stages):
    return {key for key in stages.variant.routines if key[0] is phrase_loop}


def numbers_a_row(stages):
    return stages.variant.program.memory.size / ROWS


def test_repeats_go_and_work_on_numbers_is_done_once():
    sheet = Sheet()
    p, x = sheet.number(2.0), sheet.array(noise(9))
    grown = ops.exp(p.spread(9))
    assert simplified(sheet, (grown * x + x * grown).sum()) == [
        "%1 = source[>9]",
        "%2 = exp %0",
        "%3 = mul %2 %1",
        "%4 = add %3 %3",
        "%5 = sum[9>] %4",
        "results %5",
    ]


def test_picks_see_through_picks_and_places():
    sheet = Sheet()
    x = sheet.array(noise(20))
    table = x[2:][::3].put(12, slice(0, 12, 2)) + x[:6].put(12, slice(1, 12, 2))
    assert simplified(sheet, table[::2].sum())[1:3] == [
        "%1 = pick[20>6, 2:3] %0",
        "%2 = sum[6>] %1",
    ]


def test_columns_of_work_on_a_table_are_not_stored():
    sheet = Sheet()
    table = ops.exp(sheet.array(noise(ROWS, 3)))
    assert numbers_a_row(sheet.check((table[::3] * table[1::3]).sum())) < 0.1


def test_ranges_that_share_a_row_are_never_called_disjoint():
    ranges = [
        range(a, a + n * step, step) for a in range(6, 12) for n in (1, 3) for step in (1, 2, -2, 3)
    ]
    assert not any(are_disjoint([a, b]) for a in ranges for b in ranges if set(a) & set(b))
    assert are_disjoint([range(0, 9, 3), range(1, 9, 3), range(8, 0, -3), range(9, 10)])


def test_a_gradient_shares_the_pass_of_its_function():
    sheet = Sheet()
    columns = sheet.columns(noise(ROWS, 5))
    z = sum(sheet.number(0.1) * x for x in columns)
    slopes = [ops.chain(ops.sigmoid(z), x).sum() for x in columns]
    assert str(sheet.check(ops.softplus(z).sum(), *slopes).variant.plan).count("rows") == 1


def test_a_sum_of_places_and_scatters_is_built_in_the_results():
    sheet = Sheet()
    x, index = sheet.array(noise(ROWS)), sheet.array(np.arange(ROWS) // 2)
    shifted = [(x * float(i)).put(ROWS + 9, slice(i, ROWS + i)) for i in range(10)]
    total = sum(shifted, x.put(ROWS + 9, index)) + x.sum().put(ROWS + 9, 3)
    assert numbers_a_row(sheet.check(total)) < 0.1


def test_places_that_feed_a_jump_are_added_in_their_order():
    sheet = Sheet()
    ones = sheet.array(np.ones(9))
    late = (ones * (1e17 * ones.peak())).put(10, slice(0, 9))
    total = late + (ones * -1e17).put(10, slice(1, 10)) + ones.put(10, slice(1, 10))
    sheet.check(total < 0.5)


def test_a_loop_with_a_sum_in_each_turn_reuses_its_buffers_and_its_code():
    found = []
    for turns in (20, 50):
        sheet = Sheet()
        state = sheet.columns(noise(ROWS, 6))
        for _ in range(turns):
            mean = sum(state).sum() / (6.0 * ROWS)
            state = [ops.sin(x - mean) for x in state]
        stages = sheet.check(sum(state).sum())
        found.append(phrases(stages))
        assert numbers_a_row(stages) < 13
        assert max(len(one.computed) for one in passes(stages)) < 200
    assert len(found[1]) <= len(found[0])


def prices(sheet, steps):
    path = [sheet.number(1.0)]
    for shock in sheet.columns(noise(ROWS, steps)):
        path.append(path[-1] * ops.exp(0.01 * shock))
    return path[1:]


def test_a_later_pass_repeats_work_rather_than_store_every_step():
    sheet = Sheet()
    path = prices(sheet, 30)
    miss = sum(path).sum() / ROWS
    assert numbers_a_row(sheet.check(sum(ops.sin(miss * x) for x in path).sum())) < 1


def test_more_steps_need_no_more_code():
    counts = []
    for steps in (40, 160):
        sheet = Sheet()
        counts.append(len(phrases(sheet.check(sum(prices(sheet, steps)).sum()))))
    assert max(counts) <= 5


@pytest.mark.parametrize("seed", range(2))
def test_work_that_never_repeats_goes_a_line_at_a_time(seed, monkeypatch):
    monkeypatch.setattr(phrasing, "MOST_COMPILED", 1)
    sheet, rng = Sheet(), np.random.default_rng(seed)
    vectors = sheet.columns(noise(101, 3))
    for rule in rng.choice([ops.add, ops.subtract, ops.minimum], 300):
        vectors.append(0.7 * rule(vectors[-1], vectors[rng.integers(len(vectors))]))
    stages = sheet.check(vectors[-1], vectors[-1].sum())
    assert sum(len(key[2].lines) > 1 for key in phrases(stages)) == 1
