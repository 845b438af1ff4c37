import numpy as np
import pytest
import scipy.optimize
import scipy.special
from pytest import approx

import autograd_core as ag
from autograd_core import Value, check_grad, value_and_grad

UFUNCS = "exp expm1 log log1p sqrt sin cos tan arcsin arccos arctan sinh cosh tanh abs fabs "
UFUNCS += "negative positive square reciprocal"


@pytest.mark.parametrize("name", UFUNCS.split())
def test_ufuncs_on_values_and_object_arrays(name):
    ufunc = getattr(np, name)
    assert ufunc(Value(0.3)).data == approx(ufunc(0.3))
    assert check_grad(lambda x: ufunc(x[0]) + np.sum(ufunc(x)), [0.3, 0.6]).ok


def test_numpy_idioms(wrap):
    t, matrix = np.linspace(0, 1, 5), np.arange(10.0).reshape(5, 2)

    def f(p):
        curve = p[0] * np.exp(-p[1] * t)
        curve += t * p[0]
        curve -= p[1]
        mixed = np.arctan2(p[0], t + 1) + np.hypot(p, p[::-1]).sum() + np.power(2.0, p[1])
        return np.std(curve + matrix @ p) + np.dot(mixed, t) * np.mean(curve) + np.linalg.norm(p)

    point = np.array([1.5, 0.7])
    value, slopes = wrap(value_and_grad(f))(point)
    assert value == approx(f(point))
    assert slopes == approx(scipy.optimize.approx_fprime(point, f), rel=1e-5)


def test_our_functions_map_over_any_array():
    x = Value(2.0)
    mixed = np.array([[x, -1.0]])
    assert ag.maximum(mixed, 0)[0, 0].partials == (1.0,)
    assert ag.where(np.array([True, False]), x, [5, 6]).tolist() == [2, 6]
    assert ag.relu(np.array([-1, 2])).dtype == np.float64
    assert scipy.special.expit(x).op == "sigmoid"
    with pytest.raises(TypeError, match="dtype=object"):
        floats = np.zeros(2)
        floats += x


def test_a_scalar_first_operand_is_broadcast():
    assert ag.maximum(0.0, [[-1.0], [2.0]]).tolist() == [[0], [2]]
    assert ag.maximum(np.array(1.0), [0.0, 2.0]).tolist() == [1, 2]
    assert type(ag.relu(np.array(2.0))) is float


def test_ufuncs_on_lone_values_go_to_the_rule_table():
    x, y = Value(2.0), Value(2.0)
    assert [scipy.special.erf(x).op, scipy.special.erfc(x).op] == ["erf", "erfc"]
    assert np.maximum(x, y).partials == np.minimum(x, y).partials == (0.5, 0.5)
    out = np.empty(2, dtype=object)
    assert np.multiply(x, [3.0, 4.0], out=out) is out
    assert [node.data for node in out] == [6, 8]
