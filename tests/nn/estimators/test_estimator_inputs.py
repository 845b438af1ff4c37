import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from sklearn.base import clone

from nn.estimators import MLPClassifier, MLPRegressor

X = np.random.default_rng(0).normal(size=(90, 3)).clip(0) * [1, 50, 0.1]
LABELS = (X[:, :2] > [0.3, 10]).astype(int)
y, WEIGHTS = LABELS.sum(axis=1), np.arange(90) % 4
BOTH = pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])


def weights_of(estimator, *data):
    return clone(estimator).fit(*data).model_.to_vector()


@BOTH
def test_a_weight_counts_as_repeats_when_there_is_one_batch(kind):
    estimator = kind(4, batch_size=500, epochs=20, lr=0.01, random_state=0)
    repeated = weights_of(estimator, X.repeat(WEIGHTS, axis=0), y.repeat(WEIGHTS))
    assert weights_of(estimator, X, y, WEIGHTS) == approx(repeated, rel=1e-7)
    assert weights_of(estimator, X, y) != approx(repeated, rel=1e-3)


@BOTH
def test_neither_the_weights_scale_nor_silenced_rows_matter(kind):
    estimator = kind(4, epochs=9, patience=2, random_state=0)
    expected = weights_of(estimator, X, y, WEIGHTS)
    for scale in (1e-300, 1e307):
        assert weights_of(estimator, X, y, WEIGHTS * scale) == approx(expected, rel=1e-9)
    spoiled = np.where(WEIGHTS[:, None], X, 1e200), np.where(WEIGHTS, y, 0)
    assert np.array_equal(weights_of(estimator, *spoiled, WEIGHTS), expected)
    with pytest.raises(ValueError, match="holds -1 at row 0"):
        estimator.fit(X, y, WEIGHTS - 1)


@BOTH
def test_sparse_rows_give_the_same_bits_up_to_the_limit(kind):
    estimator = kind(4, epochs=3, random_state=0)
    expected = estimator.fit(X, y).predict(X)
    for form in (sparse.csc_matrix, sparse.coo_array):
        assert np.array_equal(estimator.fit(form(X), y).predict(form(X)), expected)
    for call in (lambda x: estimator.fit(x, y), estimator.predict):
        with pytest.raises(ValueError, match="50,000,000 cells"):
            call(sparse.coo_array((90, 10**9)))


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, sparse.csr_matrix])
def test_multilabel(form):
    fitted = MLPClassifier(4, lr=0.05, random_state=0).fit(X, form(LABELS))
    assert fitted.score(X, LABELS) > 0.95
    assert np.array_equal(fitted.predict_proba(X) > 0.5, fitted.predict(X))
    assert fitted.classes_.tolist() == [0, 1]
    with pytest.raises(ValueError, match="only 0 and 1"):
        fitted.fit(X, form(2 * LABELS))


@pytest.mark.parametrize("targets", [y, LABELS])
def test_log_probabilities_far_in_the_tails(targets):
    fitted = MLPClassifier(4, lr=0.05, random_state=0).fit(X, targets)
    assert np.exp(fitted.predict_log_proba(X)) == approx(fitted.predict_proba(X))
    logs = fitted.predict_log_proba(1e6 * np.vstack([X, -X]))
    assert np.isfinite(logs).all()
    assert logs.min() < -1e4
