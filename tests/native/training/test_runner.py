"""What the runner lets machine code read."""

import numpy as np
import pytest

from autograd_core.native.training.runner import Evaluator
from autograd_core.tracing.checking.rehearsal import trace


def test_the_runner_refuses_rows_of_another_shape():
    runner = Evaluator(trace(lambda v: ([v[0] + v[1]], None), [0.0, 0.0]).tape, [2], threads=1)
    for rows in (np.ones((3, 1)), np.ones((3, 2), np.float32), np.ones((3, 4))[:, ::2]):
        with pytest.raises(ValueError, match="C-ordered float64"):
            runner.evaluate([rows])
