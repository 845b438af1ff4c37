"""How `jit` takes long arrays, and what it says when they cannot stay rolled."""

import tracemalloc

import numpy as np
import pytest

from autograd_core import EagerWarning, NonFiniteWarning, grad, jacobian, jit, value_and_grad
from autograd_core.compiling import comparison
from autograd_core.compiling import vectors as unrolling
from autograd_core.support.sizes import TraceTooLarge
from autograd_core.tracing.vectors import rolling

rng = np.random.default_rng(0)
X, P = rng.normal(size=(30_000, 4)), rng.normal(size=4)


def squares(p, X):
    return np.sum((X @ p) ** 2)


@pytest.mark.parametrize("order", "CF")
def test_a_contiguous_argument_is_not_copied(order):
    data, slope = np.asarray(X, order=order), jit(grad(squares))
    slope(P, data)
    tracemalloc.start()
    found = slope(P, data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(found, 2 * X.T @ (X @ P))
    assert peak < X.nbytes / 4


@pytest.mark.parametrize("wrap", [lambda f: f, grad])
def test_an_array_too_large_to_check_on_floats_is_never_made(wrap):
    x, centres = rng.random(2_000_000), rng.random(26)
    squared = len(centres) * (x @ x) - 2 * x.sum() * centres.sum() + len(x) * (centres @ centres)
    compiled = jit(wrap(lambda p, x: p * np.sum((x[:, None] - centres) ** 2)))
    tracemalloc.start()
    found = compiled(1.0, x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == pytest.approx(squared, rel=1e-10)
    assert peak < 4 * x.nbytes


@pytest.mark.parametrize(
    "f",
    [
        lambda X: (X > 0).sum(0),
        lambda X: np.cumsum(np.count_nonzero(X, 0)) * 2 + 1,
        lambda X: np.array([(X > 0).sum(), (X < 0).sum()]),
        lambda X: (X > 0).sum(0) / 2,
    ],
)
def test_counts_keep_their_dtype_with_no_check_on_floats(f, monkeypatch):
    monkeypatch.setattr(comparison, "_LARGEST_ARRAY", 0)
    np.testing.assert_array_equal(jit(f)(X), f(X), strict=True)


def test_every_layout_and_dtype_gives_the_same_answer():
    slope, whole = jit(grad(squares)), np.rint(9 * X[:2000])
    wider = np.repeat(whole, 2, axis=1)
    forms = [wider[:, ::2], np.asfortranarray(wider)[:, ::2], whole[::-1], whole.astype(">f8")]
    for data in forms + [whole.astype(kind) for kind in (np.float32, np.int8, np.int64)]:
        np.testing.assert_allclose(slope(P, data), 2 * whole.T @ (whole @ P))


def test_new_contents_need_no_new_trace(capsys):
    def density(p, groups, y):
        print("ran")
        return np.sum((y - p[groups]) ** 2)

    slope = jit(grad(density))
    for _ in range(3):
        groups, y = rng.integers(4, size=20_000, dtype=np.int32), rng.normal(size=20_000)
        np.testing.assert_allclose(slope(P, groups, y), np.bincount(groups, 2 * (P[groups] - y)))
    assert capsys.readouterr().out.count("ran") == 2  # traced, and then on floats
    groups[777] = 4
    with pytest.raises(IndexError, match="4"):
        slope(P, groups, y)


def test_a_long_variable_keeps_its_place_in_a_structure():
    x = {"w": np.arange(5000), "b": 2}
    found = jit(grad(lambda x: x["b"] * np.sum(x["w"] ** 2)))(x)
    np.testing.assert_array_equal(found["w"], 4 * x["w"])
    assert found["b"] == np.sum(x["w"] ** 2)


def test_a_branch_on_a_sum_follows_the_true_sum():
    f = jit(lambda a, x: a * x.sum() if (a * x).mean() > 1.0 else -a)
    x = np.linspace(-1, 3, 20_001)
    assert [f(2.0, x), f(0.5, x), f(3.0, x)] == pytest.approx([40_002, -0.5, 60_003])


def test_a_new_closed_over_array_is_read():
    box = {"X": X}
    f = jit(lambda p: squares(p, box["X"]))
    f(P)
    box["X"] = 2 * X
    assert f(P) == pytest.approx(4 * squares(P, X))


def test_only_the_shorter_array_unrolls():
    def f(p, knots, X):
        return sum(x * x for x in knots) + squares(p, X)

    knots = np.linspace(0, 1, 1200)
    assert jit(f)(P, knots, X) == pytest.approx(f(P, knots, X))


def test_unrolling_a_slice_unrolls_its_array(monkeypatch):
    monkeypatch.setattr(rolling, "SHORTEST", 20)
    slopes = jit(jacobian(lambda x: x[2::2] - x[:-2:2]))(np.ones(60))
    np.testing.assert_array_equal(slopes, np.diff(np.eye(60)[::2], axis=0))


def test_a_slow_unrolling_names_its_call_once(monkeypatch):
    monkeypatch.setattr(unrolling, "SLOW_ROWS", 1000)
    f, x = jit(lambda x: np.cumsum(x)[-1]), np.ones(1000)
    with pytest.warns(UserWarning, match=r"np.cumsum at .*py:\d+ makes jit trace") as caught:
        assert [f(x), f(2 * x)] == [1000, 2000]
    assert len(caught) == 1


@pytest.mark.parametrize("product", [lambda X, p: X.dot(p), lambda X, p: X @ np.asarray(p)])
def test_a_product_that_numpy_keeps_from_us_is_named(product):
    rows = X[:10_000, :2]
    with pytest.warns(UserWarning, match=r"the use of `X` at .* 10,000 rows number by number"):
        assert jit(lambda p: product(rows, p)[0] + product(rows, p)[1])(P[:2]) == pytest.approx(
            rows[:2].sum(axis=0) @ P[:2]
        )


@pytest.mark.filterwarnings("ignore:.*number by number")
def test_a_refusal_names_the_call_that_unrolled():
    with pytest.raises(TraceTooLarge, match=r"np.sort at .* 60,000 rows .* limit"):
        jit(lambda X: np.sort(X, axis=0)[0])(np.zeros((60_000, 784)))


def test_a_write_to_a_long_argument_reaches_the_caller():
    def halve(x):
        x *= 0.5
        return x.sum()

    x = np.ones(1000)
    with pytest.warns(EagerWarning, match="writes to an argument"):
        assert jit(halve)(x) == 500
    assert (x == 0.5).all()


def test_a_nan_is_traced_to_its_operation_and_row():
    x = np.ones(20_000)
    x[12_345] = -2.0
    f = jit(value_and_grad(lambda a, x: np.sum(np.where(x > 9, np.sqrt(-a * x), np.log(a * x)))))
    with pytest.warns(NonFiniteWarning, match=r"log\(-2.0\) is nan, in row 12,345"):
        assert np.isnan(f(1.0, x)[0])


def test_a_zero_that_hides_a_pole_is_reported_but_a_choice_is_not():
    x = np.arange(2000.0)
    with pytest.warns(NonFiniteWarning, match="is nan.*sqrt.* in row 5"):
        assert np.isnan(jit(grad(lambda a: np.sum(np.sqrt(abs(x - 5) + a) ** 2)))(0.0))
    slope = jit(grad(lambda a: np.sum(np.where(x > 0, np.sqrt(x + a), 0.0))))(0.0)
    assert slope == pytest.approx(np.sum(0.5 / np.sqrt(x[1:])))


def zeroed_through_einsum(x):
    y = x * 2
    np.einsum("i->i", y)[:] = 0.0
    return y.sum()


def nudged_for_a_moment(a, Z=np.ones((1000, 9))):  # noqa: B008
    W = Z.copy()
    before = np.sum(a * W[:, 0])
    W[7, 0] += 99
    during = np.sum(a * W[:, 0])
    W[7, 0] -= 99
    return during - before


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::autograd_core.EagerWarning")
@pytest.mark.parametrize(
    ("f", "given", "right"),
    [
        (lambda k: k.sum() * k.sum() % 10, np.r_[np.full(999, 10**6), 1], 1),
        (lambda k: k.max() + k.max(), np.full(1000, 200, np.uint8), 144),
        (zeroed_through_einsum, np.ones(1000), 0),
        (lambda x: np.convolve(x, [1, np.inf])[0], np.full(1000, 3.0), 3),
        (nudged_for_a_moment, 1.0, 99),
    ],
)
def test_rolling_keeps_numpys_meaning(f, given, right):
    assert jit(f)(given) == f(given) == right
