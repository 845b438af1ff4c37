import sysconfig

import numpy as np
import pytest

from autograd_core import grad, jit
from autograd_core.native.runtime import objects
from autograd_core.native.scalar import shortcut
from autograd_core.native.scalar.path import ScalarPath

ARGUMENTS = [3.0, np.array([1.0, 2.0])]


def square(x):
    return np.sum(x * x)


@pytest.mark.skipif(bool(sysconfig.get_config_var("Py_GIL_DISABLED")), reason="another layout")
@pytest.mark.parametrize("x", ARGUMENTS)
def test_a_path_that_is_in_use_takes_the_shortcut(monkeypatch, x):
    slope = jit(grad(square))
    for _ in range(100):
        slope(x)
    monkeypatch.delattr(ScalarPath, "call")
    assert np.array_equal(slope(x + 1), 2 * (x + 1))


@pytest.mark.parametrize("field", ["TYPE", "DATA", "NDIM", "SHAPE", "STRIDES", "DTYPE"])
def test_no_shortcut_is_made_where_a_field_lies_elsewhere(monkeypatch, request, field):
    request.addfinalizer(objects.layout_is_as_expected.cache_clear)
    objects.layout_is_as_expected.cache_clear()
    monkeypatch.setattr(objects, field, getattr(objects, field) - 1)
    monkeypatch.delattr(shortcut, "_definition")
    for x in ARGUMENTS:
        slope = jit(grad(square))
        assert np.array_equal([slope(x) for _ in range(100)], [2 * x] * 100)
