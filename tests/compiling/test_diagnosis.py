import numpy as np
import pytest

from autograd_core import NonFiniteWarning, jacobian, jit, log, sqrt, value_and_grad, where


@pytest.mark.parametrize("rows", [300, 3000])
def test_a_sampler_is_told_the_cause_each_time_and_its_function_is_not_run(rows, capsys):
    x = np.linspace(0, 1, rows)
    density = jit(value_and_grad(lambda s: print("ran") or np.sum(np.log(s) + x / s)))
    density(1.0)
    capsys.readouterr()
    with pytest.warns(NonFiniteWarning) as caught:
        for step in range(1, 51):
            density(-float(step))
    causes = [str(warning.message).partition(": ")[2] for warning in caught]
    assert causes == [f"the logarithm log({-step}.0) is nan" for step in range(1, 51)]
    assert not capsys.readouterr().out


def test_a_nan_in_an_unused_branch_is_not_blamed():
    assert jit(value_and_grad(lambda x: where(x > 0, sqrt(x), x)))(-1.0) == (-1.0, 1.0)
    with pytest.warns(NonFiniteWarning, match=r"log\(-3.0\)"):
        jit(lambda x: where(x > 0, sqrt(x), log(3 * x)))(-1.0)


def test_a_tank_that_has_run_dry_is_silent_and_right():
    def levels(p, steps):
        h, seen = 1.0, []
        for _ in range(steps):
            seen.append(h := h + 0.01 * (p[0] - p[1] * sqrt(np.maximum(h, 0.0))))
        return seen

    p = np.array([-0.5, 3.0])
    assert levels(p, 150)[-1] < 0
    assert jit(jacobian(levels))(p, 2000)[:150] == pytest.approx(jacobian(levels)(p, 150))
