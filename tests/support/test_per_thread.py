from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import pytest

from autograd_core import NonFiniteWarning, grad, jit, sqrt


def test_a_thread_that_inherits_a_context_is_outside_its_trace():
    """Each new thread does so on free-threaded Python."""
    contexts = []

    def f(x):
        contexts.append(copy_context())
        return x * x

    def later():
        with pytest.warns(NonFiniteWarning):
            grad(sqrt)(-1.0)
        return grad(sqrt)(4.0)

    assert jit(grad(f))(3.0) == 6.0
    with ThreadPoolExecutor(1) as pool:
        slope = pool.submit(contexts[0].run, later).result()
    assert type(slope) is float and slope == 0.25
