import joblib
import numpy as np
import pytest
from pytest import approx
from sklearn.datasets import load_diabetes, load_wine
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import nn
from nn.estimators import MLPClassifier, MLPRegressor

WINE = load_wine(return_X_y=True)


@pytest.mark.parametrize("estimator", [MLPClassifier(), MLPRegressor()], ids=repr)
@pytest.mark.filterwarnings("default")
@pytest.mark.slow
def test_scikit_learns_own_checks(estimator):
    # As for scikit-learn's own MLP. Repeating a row changes the batches, and weighting it does not.
    failing = {
        f"check_sample_weight_equivalence_on_{kind}_data": "the descent is stochastic"
        for kind in ("dense", "sparse")
    }
    results = check_estimator(estimator, expected_failed_checks=failing, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_the_defaults_work_on_raw_data():
    assert cross_val_score(MLPClassifier(random_state=0), *WINE, cv=3).mean() > 0.93
    assert (
        cross_val_score(MLPRegressor(random_state=0), *load_diabetes(return_X_y=True), cv=3).mean()
        > 0.4
    )


def test_any_labels_and_a_network_in_the_datas_own_units():
    X, names = WINE[0], np.array(["red", "white", "rosé"])[WINE[1]]
    first, second = (MLPClassifier(random_state=1, patience=5).fit(X, names) for _ in range(2))
    assert np.array_equal(first.predict_proba(X), second.predict_proba(X))
    assert first.predict_proba(X)[0] == approx([p.data for p in nn.softmax(first.model_(X[0]))])
    assert first.predict(X)[0] == "red"
    regressor = MLPRegressor(random_state=0).fit(X, 1e6 + 1e3 * X[:, :2])
    assert regressor.model_.predict(X) == approx(1e6 + 1e3 * X[:, :2], rel=1e-3)


def search(jobs):
    pipeline = make_pipeline(StandardScaler(), MLPClassifier(epochs=20, random_state=0))
    grid = GridSearchCV(pipeline, {"mlpclassifier__lr": [1e-6, 1e-2]}, cv=2, n_jobs=jobs).fit(*WINE)
    assert grid.best_params_ == {"mlpclassifier__lr": 1e-2}
    return grid.cv_results_["mean_test_score"].tolist()


def test_grid_search_in_processes():
    assert search(2) == search(1)


@pytest.mark.filterwarnings("default")
@pytest.mark.slow
def test_grid_search_on_a_dask_cluster():
    from dask.distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster):
        with joblib.parallel_config(backend="dask"):
            on_dask = search(2)
        assert cluster.scheduler.n_tasks > 0
    assert on_dask == search(1)
