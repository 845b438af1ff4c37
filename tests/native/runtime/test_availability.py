"""Without llvmlite all runs eagerly, and with one that is too old the error names the cure."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import nn
from autograd_core import EagerWarning, grad, hessian, jit
from autograd_core.native.runtime.availability import can_compile

X = np.linspace(-1, 1, 12).reshape(6, 2)
LONG = np.linspace(0, 1, 600)


@pytest.fixture
def install(monkeypatch):
    def install(version):
        module = version and SimpleNamespace(__version__=version)
        monkeypatch.setitem(sys.modules, "llvmlite", module)
        can_compile.cache_clear()

    yield install
    can_compile.cache_clear()


def calls():
    slope = jit(grad(lambda x: x**3 if x > 0 else -x))
    return [slope(2.0), slope(-2.0), *jit(hessian(lambda p: p[0] ** 2 * p[1]))(X[0]).ravel()]


def rows():
    return jit(grad(lambda p, k: k * p[0] * p[1])).map(X, 3.0)


def long_arrays():
    return jit(grad(lambda p, t: np.sum(np.exp(p[0] * t) * p[1])))(X[0], LONG)


def training():
    return nn.fit(nn.MLP(2, [3, 1], seed=0), X, X[:, 0], epochs=3, lr=0.1, seed=0).loss


def prediction():
    return nn.MLP(2, [3, 2], seed=0).predict(X)


USES = [calls, rows, long_arrays, training, prediction]


@pytest.mark.parametrize("use", USES)
def test_without_llvmlite_results_are_the_same_with_one_warning(install, use):
    compiled = use()
    install(None)
    with pytest.warns(EagerWarning, match="pip install .* llvmlite") as caught:
        results = [use(), use()]
    assert [warning.filename for warning in caught] == [__file__]
    np.testing.assert_allclose(results, [compiled, compiled], rtol=1e-12)


def test_nothing_else_reaches_for_llvmlite():
    pytest.importorskip("sklearn")
    script = f"""
import sys
sys.modules["llvmlite"] = None
from {__name__} import USES, X
from nn.estimators import MLPClassifier
for use in USES:
    use()
print(MLPClassifier(epochs=2).fit(X, X[:, 0] > 0).predict_proba(X).shape)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "(6, 2)\n", done.stderr
    assert done.stderr.count("Warning") == 1


@pytest.mark.parametrize("use", USES)
def test_an_old_llvmlite_is_refused(install, use):
    install("0.44.0")
    with pytest.raises(ImportError, match=r'found 0\.44\.0.*pip install .*"numba>=0\.62"'):
        use()


@pytest.mark.parametrize("version", ["0.45.0rc1", "0.100.0", "1.0.0"])
def test_a_later_llvmlite_is_accepted(install, version):
    install(version)
    assert can_compile()
