"""`linalg` against NumPy, SciPy and closed forms."""

import itertools
import math

import numpy as np
import pytest
import scipy.linalg
from numpy.linalg import LinAlgError
from numpy.testing import assert_allclose, assert_array_equal

import autograd_core as ag
import nn
from autograd_core import Value, check_grad, grad, hessian, jacobian, jit, linalg
from autograd_core.support.observer import observed_by
from autograd_core.tracing.recorder import MAX_OPERANDS, MAX_OPERATIONS, Recorder

RNG = np.random.default_rng(0)
A, B, STACK = RNG.normal(size=(4, 4)), RNG.normal(size=(4, 2)), RNG.normal(size=(2, 4, 4))
POSITIVE = A @ A.T + np.eye(4)
values = np.frompyfunc(Value, 1, 1)


def numbers(result):
    cells = np.asarray(result, object)
    return np.reshape([(x + Value(0)).data for x in cells.flat], cells.shape)


def mixed(a):
    entries = [Value(x) if i % 2 else x for i, x in enumerate(a.flat)]
    return np.array(entries, object).reshape(a.shape)


def assert_same(found, expected):
    assert np.shape(found) == np.shape(expected)
    assert_allclose(numbers(found), expected, rtol=1e-12, atol=1e-14)


FORMS = [np.asarray, np.ndarray.tolist, values, mixed, lambda a: mixed(a).tolist()]
CALLS = [
    ("solve", A, B[:, 0]),
    ("solve", A, B),
    ("solve", STACK, B[:, 0]),
    ("solve", A, STACK),
    ("solve", np.array([[1e-20, 1], [1, 1]]), np.array([1, 2])),
    ("solve", np.eye(3)[::-1], np.arange(3)),
    *[(name, a) for name in ("inv", "det", "slogdet") for a in (A, -A[:1, :1], A[:3, :3], STACK)],
    ("det", 1 + 1e-3 * np.eye(3)),
    ("det", RNG.normal(size=(9, 9))),
    ("det", np.diag([1e60] * 8 + [1e-60] * 8)),
    ("slogdet", 1e200 * A),
    ("slogdet", np.array([[0, 1, 2], [0, 3, 4], [0, 5, 7]])),
    ("cholesky", POSITIVE),
    ("cholesky", np.array([POSITIVE, np.tril(POSITIVE)])),
    ("cholesky", np.diag([np.nan, 1])),
    ("norm", STACK),
]


@pytest.mark.parametrize(("name", "arguments"), [(call[0], call[1:]) for call in CALLS])
def test_values_are_numpys_for_every_form_of_input(name, arguments):
    for form in FORMS:
        found = getattr(linalg, name)(*map(form, arguments))
        assert_same(found, getattr(np.linalg, name)(*arguments))


@pytest.mark.parametrize("name", ["inv", "det", "slogdet", "cholesky", "norm"])
def test_numpys_own_names_lead_here(name):
    function = getattr(np.linalg, name)
    assert_same(function(ag.array(values(POSITIVE))), function(POSITIVE))
    assert check_grad(lambda a: np.sum(function(a)), POSITIVE[:2, :2]).ok


def test_numpys_solve_leads_here_from_either_argument_and_from_our_results():
    assert_same(jacobian(lambda b: np.linalg.solve(A, b))(B[:, 0]), np.linalg.inv(A))
    assert_same(np.linalg.solve(linalg.inv(values(A)), B), A @ B)
    assert_same(np.linalg.matrix_power(linalg.inv(values(A)), -2), A @ A)


def test_floats_give_floats_and_empty_matrices_work():
    assert linalg.inv(A).dtype == float
    assert isinstance(linalg.det(A), float)
    assert isinstance(linalg.slogdet(values(A)).logabsdet, Value)
    for name in ("inv", "det", "slogdet", "cholesky", "norm"):
        assert_same(getattr(linalg, name)(np.eye(0)), getattr(np.linalg, name)(np.eye(0)))


@pytest.mark.parametrize("options", list(itertools.product([0, "T", 2], [0, 1], [0, 1])))
def test_solve_triangular_is_scipys(options):
    for b in (B, B[:, 0]):
        found = linalg.solve_triangular(values(A), b, *options)
        assert_same(found, scipy.linalg.solve_triangular(A, b, *options))


@pytest.mark.parametrize("keepdims", [False, True])
def test_norms_are_numpys(keepdims):
    vectors = itertools.product([None, 0, 1, 2, 3, -1, 0.5, np.inf, -np.inf], [0, -1])
    matrices = itertools.product([None, "fro", 1, -1, np.inf, -np.inf], [(0, 1), (2, 0)])
    for options in [(None, None), *vectors, *matrices]:
        found = linalg.norm(values(STACK), *options, keepdims)
        assert_same(found, np.linalg.norm(STACK, *options, keepdims))
    assert linalg.norm(-3) == 3


SCALARS = {
    "solve": lambda a: linalg.solve(a, a[0] ** 2) @ B[:3, 0],
    "inv": lambda a: linalg.inv(a)[0, 1],
    "det": linalg.det,
    "slogdet": lambda a: math.prod(linalg.slogdet(a)),
    "cholesky": lambda a: linalg.cholesky(a @ a.T + np.eye(3)).sum(),
    "solve_triangular": lambda a: linalg.solve_triangular(a, a[2]).sum(),
    "norm": lambda a: linalg.norm(a) + linalg.norm(a, 1) + linalg.norm(a[0], 3),
}


@pytest.mark.parametrize("f", SCALARS.values(), ids=SCALARS)
def test_derivatives_match_differences_to_the_third_order(f):
    assert check_grad(f, A[:3, :3]).ok
    slope = grad(lambda t: f(A[:3, :3] + t * A[1:, 1:]))
    assert check_grad(slope, 0.1).ok
    assert check_grad(grad(slope), 0.1).ok


@pytest.mark.parametrize("f", SCALARS.values(), ids=SCALARS)
def test_one_compiled_path_serves_every_order_of_pivots(f, capsys):
    compiled = jit(grad(lambda a: print("ran") or f(a)))
    matrices = np.random.default_rng(1).normal(size=(30, 3, 3))
    expected = [grad(f)(a) for a in matrices]
    compiled(matrices[0])
    capsys.readouterr()
    assert_allclose([compiled(a) for a in matrices], expected, rtol=1e-9, atol=1e-12)
    assert not capsys.readouterr().out
    assert_allclose(compiled.map(matrices), expected, rtol=1e-9, atol=1e-12)


def test_gradients_match_closed_forms():
    inverse, b = np.linalg.inv(A), B[:, 0]
    assert_same(jacobian(lambda b: linalg.solve(A, b))(b), inverse)
    assert_same(grad(lambda a: linalg.slogdet(a)[1])(A), inverse.T)
    assert_same(grad(lambda a: linalg.solve(a, b)[0])(A), -np.outer(inverse[0], inverse @ b))
    assert_same(jacobian(linalg.inv)(A), -np.einsum("ik,lj->ijkl", inverse, inverse))


@pytest.mark.parametrize("upper", [False, True])
def test_the_triangle_that_cholesky_does_not_read_has_no_gradient(upper):
    def log_det(a):
        return 2 * ag.log(linalg.cholesky(a, upper=upper).diagonal()).sum()

    inverse = np.linalg.inv(POSITIVE)
    expected = np.tril(inverse) + np.tril(inverse, -1)
    assert_same(grad(log_det)(POSITIVE), expected.T if upper else expected)
    assert check_grad(log_det, POSITIVE).ok
    assert_same(grad(lambda a: log_det((a + a.T) / 2))(POSITIVE), inverse)


def det_derivative(a, order):
    """The determinant is linear in each row, so a derivative replaces rows by unit vectors."""
    result = np.zeros(a.shape * order)
    for index in np.ndindex(result.shape):
        if len(set(index[::2])) == order:
            replaced = a.copy()
            replaced[list(index[::2])] = np.eye(len(a))[list(index[1::2])]
            result[index] = np.linalg.det(replaced)
    return result


def singular_matrices(n):
    rng = np.random.default_rng(n)
    for rank in range(n):
        yield rng.normal(size=(n, rank)) @ rng.normal(size=(rank, n))  # pivots of about 1e-16
        yield 1.0 * rng.integers(-2, 3, (n, rank)) @ rng.integers(-2, 3, (rank, n))
    for lost in [*itertools.combinations(range(n), 1), *itertools.combinations(range(n), 2)]:
        a = rng.normal(size=(n, n))
        a[:, lost] = 0
        yield from (a, a.T.copy())


def test_the_gradient_of_a_two_by_two_determinant():
    for f in (ag.value_and_grad(linalg.det), jit(ag.value_and_grad(linalg.det))):
        assert_array_equal(np.append(*f(np.array([[2.0, 5], [0, 3]]))), [6, 3, 0, -5, 2])
        assert_array_equal(np.append(*f(np.array([[1.0, 2], [2, 4]]))), [0, 4, -2, -2, 1])


@pytest.mark.parametrize("n", [3, 5])
def test_det_has_two_derivatives_at_every_rank(n):
    compiled = jit(grad(linalg.det))
    for a in singular_matrices(n):
        assert_allclose(grad(linalg.det)(a), det_derivative(a, 1), atol=1e-11)
        assert_allclose(compiled(a), det_derivative(a, 1), atol=1e-11)
        assert_allclose(hessian(linalg.det)(a), det_derivative(a, 2), atol=1e-11)


def test_det_has_a_third_derivative_at_every_rank():
    def along(t, a):
        return linalg.det(a + t * A)

    compiled = jit(third := grad(grad(grad(along))))
    for a in singular_matrices(4):
        ts = np.arange(-2, 3)  # five points fix a quartic
        expected = 6 * np.polyfit(ts, [np.linalg.det(a + t * A) for t in ts], 4)[1]
        assert_allclose([third(0.0, a), compiled(0.0, a)], expected, atol=1e-11)


REFUSING = {
    "solve": (lambda a: linalg.solve(a, [1, 2])[0], [[1, 2], [2, 4]], "Singular"),
    "inv": (lambda a: linalg.inv(a)[0, 0], [[0, 2], [0, 4]], "Singular"),
    "triangular": (lambda a: linalg.solve_triangular(a, [1, 2])[1], [[0, 2], [2, 4]], "Singular"),
    "indefinite": (lambda a: linalg.cholesky(a)[0, 0], [[1, 2], [2, 1]], "positive definite"),
    "semidefinite": (lambda a: linalg.cholesky(a)[1, 1], [[1, 2], [2, 4]], "positive definite"),
}


@pytest.mark.parametrize(("f", "bad", "message"), REFUSING.values(), ids=REFUSING)
def test_numpys_error_is_raised_on_every_path(f, bad, message):
    good, bad = np.eye(2), np.array(bad, float)
    warm = jit(f)
    warm(good)
    for call in (f, grad(f), jit(f), jit(grad(f)), warm, lambda a: warm.map(np.array([good, a]))):
        with pytest.raises(LinAlgError, match=message):
            call(bad)


@pytest.mark.parametrize("engine", ["eager", "native"])
def test_fit_names_the_row_whose_matrix_is_refused(engine):
    def singular_data(out, target):
        return linalg.solve([[target[0], 1], [1, 1]], out)[0] ** 2

    def indefinite_output(out, target):
        return linalg.cholesky([[1, 0], [out[0] ** 2 + 2, 1]])[0, 0] * out[1]

    y = np.array([[3.0, 0], [2, 0], [1, 0], [0, 0]])
    for loss, message in [(singular_data, "row 2.*Singular"), (indefinite_output, "definite")]:
        with pytest.raises(LinAlgError, match=message):
            nn.fit(nn.MLP(4, [2], seed=0), A, y, loss=loss, epochs=1, engine=engine)


def test_the_largest_system_is_solved():
    a, b = np.split(np.random.default_rng(3).normal(size=(101, 100)), [100])
    assert_allclose(numbers(linalg.solve(values(a), b[0])), np.linalg.solve(a, b[0]), rtol=1e-9)


@pytest.mark.parametrize("f", [lambda a: linalg.solve(a, a[0]), linalg.inv, linalg.det])
def test_the_largest_matrix_fits_in_a_trace(f):
    """The counts are cubics in the size, so four small traces give them."""
    sizes, counts = [5, 6, 7, 8], []
    for n in sizes:
        a = values(np.random.default_rng(n).normal(size=(n, n)))
        with observed_by(recorder := Recorder()):
            f(a)
        counts.append([len(recorder.made), len(recorder.operands)])
    operations, operands = np.polyval(np.polyfit(sizes, counts, 3), linalg.MAX_SIZE)
    assert linalg.MAX_SIZE**3 < operations < MAX_OPERATIONS
    assert operands < MAX_OPERANDS


def test_the_hessian_of_a_squared_norm_at_zero_is_not_said_to_be_zero():
    with pytest.warns(ag.NonFiniteWarning, match="limit"):
        assert np.isnan(hessian(lambda x: np.linalg.norm(x) ** 2)(np.zeros(2)).diagonal()).all()


def test_two_equal_rows_are_singular_despite_rounding():
    for a in np.random.default_rng(2).normal(size=(20, 6, 6)):
        a[4] = a[1]
        with pytest.raises(LinAlgError):
            linalg.inv(a)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: linalg.det(B), LinAlgError, r"square.*\(4, 2\)"),
        (lambda: linalg.inv([1, 2]), LinAlgError, "square"),
        (lambda: linalg.solve(A, [1, 2]), ValueError, r"4 rows.*\(2,\)"),
        (lambda: linalg.solve([[1]], 2), ValueError, "vector or a matrix"),
        (lambda: linalg.inv(np.eye(101)), ValueError, "up to 100 x 100, got 101 x 101"),
        (lambda: linalg.det(np.broadcast_to(1.0, (10**5, 10**5))), ValueError, "up to 100"),
        (lambda: linalg.det([[1j]]), TypeError, "det needs a real number"),
        (lambda: linalg.det(np.ma.masked_less(A, 0)), TypeError, "masked"),
        (lambda: np.linalg.eig(ag.array(values(A))), TypeError, "np.linalg.eig.*eigh"),
        (lambda: linalg.norm(A, 2), ValueError, "singular values"),
        (lambda: linalg.norm(A[0], "fro"), ValueError, "vector"),
        (lambda: linalg.norm(STACK, 1), ValueError, "one axis"),
        (lambda: linalg.solve_triangular(A, B, "X"), ValueError, "trans"),
        (lambda: linalg.solve_triangular([[1]], [np.inf]), ValueError, "infs or NaNs"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
