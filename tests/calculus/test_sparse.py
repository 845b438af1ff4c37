"""Sparse Jacobians and Hessians, and Hessian-vector products."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse

import autograd_core as ag
from autograd_core import grad, hessian, hvp, jacobian, jit
from autograd_core.support.observer import nested
from autograd_core.value import next_serial

both = pytest.mark.parametrize("run", [lambda f: f, jit], ids=["eager", "jit"])
X = np.random.default_rng(0).uniform(0.5, 1.5, 12)


def rosenbrock(x, a=100.0):
    return np.sum(a * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def recurrence(p, steps=10):
    states = [p[0]]
    for _ in range(steps):
        states.append(ag.sin(states[-1]) * p[1] + p[2])
    return states


FUNCTIONS = {
    "stencil": lambda x: x[2:] - 2 * x[1:-1] + x[:-2] + np.exp(x[1:-1]),
    "arrow": lambda x: [*(x * x[0]), np.sum(x**2)],
    "dense": lambda x: x / np.sum(x),
    "cumulative": lambda x: np.cumsum(x**2),
    "recurrence": recurrence,
    "repeats and constants": lambda x: [x[3], 2.0, x[3], ag.stop_gradient(x[1]) * x[0]],
    "dot": lambda x: [ag.dot(x[:3], [1.0, 0.0, x[7]], x[9]), ag.logsumexp(x[4:8])],
    "matrix": lambda x: np.outer(x[:2], x[2:5]),
    "number": lambda x: x[0] * x[5],
}


@both
@pytest.mark.parametrize("f", FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_sparse_jacobian_stores_just_the_dense_ones_nonzeros(run, f):
    found, dense = run(jacobian(f, sparse=True))(X), jacobian(f)(X).reshape(-1, len(X))
    assert type(found) is sparse.csr_array and found.has_canonical_format
    assert_allclose(found.toarray(), dense, rtol=1e-12)
    assert found.nnz == np.count_nonzero(dense)


def test_a_shared_node_may_have_many_variables():
    f, x = FUNCTIONS["cumulative"], np.arange(1.0, 50.0)
    assert_array_equal(jacobian(f, sparse=True)(x).toarray(), np.tril(np.tile(2 * x, (49, 1))))


@both
def test_a_sparse_hessian_is_scipys(run):
    found = run(hessian(rosenbrock, sparse=True))(X, 100.0)
    assert_allclose(found.toarray(), optimize.rosen_hess(X), rtol=1e-12)
    assert found.nnz == 3 * len(X) - 2
    assert run(hessian(np.sum, sparse=True))(X).nnz == 0


@both
def test_the_pattern_is_not_the_points_nor_the_callers_to_edit(run):
    f = run(jacobian(lambda t, x: t * ag.relu(x[1:]) * x[:-1], 1, sparse=True))
    at_zero = f(2.0, np.zeros(4))
    assert at_zero.nnz == 6
    at_zero.eliminate_zeros()
    assert_array_equal(f(2.0, np.ones(4)).indices, [0, 1, 1, 2, 2, 3])


@both
def test_each_branch_has_its_pattern_and_constant_zeros_are_left_out(run):
    f = run(jacobian(lambda x: np.eye(2) @ x if x[0] > 0 else x[::-1], sparse=True))
    assert [f([x, 1.0]).indices.tolist() for x in (1.0, -1.0, 2.0)] == [[0, 1], [1, 0], [0, 1]]


@pytest.mark.parametrize(
    "derivative",
    [
        jacobian(FUNCTIONS["arrow"], sparse=True),
        jacobian(lambda x: recurrence(x, len(x)), sparse=True),
        hessian(lambda x: np.sum((x[1:] - x[0]) ** 4), sparse=True),
    ],
)
def test_the_work_grows_with_the_nonzeros(derivative):
    def nodes_made(n):
        start = next_serial()
        with nested():  # as under jit, where each step of a sweep is a node
            derivative.build((np.full(n, 0.5),), {})
        return next_serial() - start

    assert nodes_made(600) < 2.2 * nodes_made(300)


@both
def test_an_infinite_entry_is_explained(run):
    with pytest.warns(ag.NonFiniteWarning, match="sqrt") as caught:
        found = run(jacobian(ag.sqrt, sparse=True))(np.array([4.0, 0.0]))
    assert found.data.tolist() == [0.25, np.inf] and len(caught) == 1
    with pytest.warns(ag.NonFiniteWarning, match="log"):
        run(jacobian(ag.log, sparse=True))(np.array([4.0, -1.0]))


@both
def test_a_zero_that_hides_a_pole_is_explained(run):
    with pytest.warns(ag.NonFiniteWarning, match="sqrt") as caught:
        run(jacobian(lambda x: ag.sqrt(x) ** 2, sparse=True))(np.array([4.0, 0.0, 0.0]))
    assert len(caught) == 1


def test_what_cannot_be_sparse_says_what_to_write():
    f = jacobian(lambda x: x * x, sparse=True)
    with pytest.raises(TypeError, match=r"for row in rows"):
        jit(f).map(np.ones((3, 2)))
    with pytest.raises(TypeError, match="Leave out sparse=True"):
        grad(lambda x: f(x).sum())(X)
    with pytest.raises(TypeError, match="cannot be given Values"):
        f(pd.Series([ag.Value(1.0)]))
    with pytest.warns(ag.EagerWarning, match="compile it alone"):
        assert_allclose(jit(lambda x: f(x))(X).diagonal(), 2 * X)


def test_pickles_old_and_new():
    f = jacobian(np.sin, sparse=True)
    assert pickle.loads(pickle.dumps(jit(f)))(X).nnz == len(X)
    del f.sparse
    assert type(pickle.loads(pickle.dumps(f))(X)) is np.ndarray


def test_scipy_is_not_imported_for_a_dense_jacobian():
    script = "import sys, autograd_core as ag; ag.jacobian(abs)(1); print('scipy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


@both
def test_hvp_is_scipys(run):
    product = run(hvp(rosenbrock))
    for v in (X[::-1], np.cos(X), np.arange(12), list(X), X[:, None]):
        assert_allclose(product(X, v, 100.0), optimize.rosen_hess_prod(X, np.ravel(v)), rtol=1e-11)
    assert run(hvp(lambda x: x**3))(2.0, 5.0) == 60.0
    assert run(hvp(np.sum))(X, X).tolist() == [0.0] * len(X)


@both
def test_hvp_matches_a_dicts_entries_by_name(run):
    product = run(hvp(lambda p: p["a"] ** 2 * p["b"]))
    assert product({"a": 2.0, "b": 3.0}, {"b": 10.0, "a": 1.0}) == {"a": 46.0, "b": 4.0}


@both
def test_hvp_nests_in_both_arguments(run):
    assert run(grad(lambda x: hvp(lambda y: y**4)(x, x)))(2.0) == 36 * 2.0**2


def test_hvp_maps():
    rows = X.reshape(3, 4)
    expected = [optimize.rosen_hess_prod(row, X[:4]) for row in rows]
    assert_allclose(jit(hvp(rosenbrock)).map(rows, X[:4]), expected, rtol=1e-11)


@both
def test_hvp_refuses_a_direction_that_does_not_fit(run):
    with pytest.raises(ValueError, match=r"shape of x, \(12,\), got \(3,\)"):
        run(hvp(rosenbrock))(X, X[:3])
    with pytest.raises(ValueError, match=r"v\['a'\] is missing"):
        run(hvp(lambda p: p["a"]))({"a": 1.0}, {"b": 1.0})
    with pytest.raises(TypeError, match=r"takes \(x, v"):
        run(hvp(rosenbrock))(X)


def test_compiled_results_share_nothing():
    """Some entries are constants, which are kept with the pattern."""
    compiled = jit(jacobian(lambda x: x[:-1] ** 2 - 3 * x[1:], sparse=True))
    expected = [[2.0, -3.0, 0.0], [0.0, 0.0, -3.0]]
    for _ in range(3):
        matrix = compiled(np.array([1.0, 0.0, 2.0]))
        matrix.check_format()
        assert (matrix.toarray().tolist(), matrix.nnz) == (expected, 4)
        matrix.eliminate_zeros()
        matrix *= 2
        matrix.resize((1, 2))
