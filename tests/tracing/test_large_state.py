import tracemalloc

import numpy as np
import pytest

from autograd_core.tracing.state.watch import Watch


def test_data_that_is_only_read_is_not_copied():
    data = np.ones((100_000, 10))

    def f(p):
        total = 0.0
        for column in data.T:
            total += np.sum(column * p)
        return total

    tracemalloc.start()
    watch = Watch([f])
    assert not watch.changed()
    holds = watch.test(50)
    assert holds()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes / 8
    data *= 2
    assert not holds()
    assert watch.what_changed() == "`data`"


def by_index(a):
    a[1, 1] = 5.0


def by_a_view(a):
    row = a[1]
    row += 1.0


def by_either(a):
    row = a[1] if len(a) else 0.0
    row += 1.0


def by_a_parameter(a):
    a *= 2.0


def by_keyword(a):
    np.add(a[1], 1.0, out=a[1])


def by_a_method(a):
    [row.fill(3.0) for row in a[1:2]]


@pytest.mark.parametrize(
    "edit", [by_index, by_a_view, by_either, by_a_parameter, by_keyword, by_a_method]
)
def test_a_small_edit_to_a_large_array_is_noticed_and_undone(edit):
    data = np.ones((50_000, 2))
    watch = Watch([lambda: edit(data)])
    edit(data)
    assert watch.changed()
    watch.restore()
    assert (data == 1.0).all()


def test_an_array_no_larger_than_the_trace_is_compared_in_full():
    data = np.ones(50_000)
    holds = Watch([lambda: data.sum()]).test(50_000)
    data[1] = 2.0
    assert not holds()


def test_the_place_that_changed_is_named():
    class Model:
        rate = 1.0

    model = Model()
    model.rate = 2.0
    watch = Watch([lambda x: model.rate * x])
    assert watch.what_changed() is None
    model.rate = 3.0
    assert watch.what_changed() == "`model.rate`"
