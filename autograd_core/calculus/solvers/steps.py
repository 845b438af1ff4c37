"""One step of each ODE method: `(fun, t, y, h) -> (the new y, an estimate of its error)`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...arrays.protocol import array
from ..derivatives import jacobian
from .elimination import solver_for

Slope = Callable[[Any, Any], Any]

# Dormand and Prince (1980). Each stage has its time, and the weights of the slopes before it.
_STAGES = (
    (1 / 5, [1 / 5]),
    (3 / 10, [3 / 40, 9 / 40]),
    (4 / 5, [44 / 45, -56 / 15, 32 / 9]),
    (8 / 9, [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729]),
    (1.0, [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656]),
    (1.0, [35 / 384, 0.0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84]),
)
_ERROR = [71 / 57600, 0.0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40]

# RODAS, from Hairer and Wanner's "Solving Ordinary Differential Equations II". Each stage has its
# time, its weight for ∂f/∂t, and the weights of the earlier stages in its point and in its slope.
_GAMMA = 0.25
_LAST = [1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950]
# fmt: off
_STIFF_STAGES: Sequence[tuple[float, float, list[float], list[float]]] = (
    (0.0, 0.25, [], []),
    (0.386, -0.1043, [1.544], [-5.6688]),
    (0.21, 0.1035, [0.9466785280815826, 0.2557011698983284],
     [-2.430093356833875, -0.2063599157091915]),
    (0.63, -0.0362, [3.314825187068521, 2.896124015972201, 0.9986419139977817],
     [-0.1073529058151375, -9.594562251023355, -20.47028614809616]),
    (1.0, 0.0, _LAST,
     [7.496443313967647, -10.24680431464352, -33.99990352819905, 11.70890893206160]),
    (1.0, 0.0, [*_LAST, 1.0],
     [8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136,
      -6.058818238834054]),
)
# fmt: on


def _mixed(weights: Sequence[float], vectors: Sequence[Any]) -> Any:
    first, *rest = [w * x for w, x in zip(weights, vectors, strict=True) if w]
    return sum(rest, first)


def explicit_step(fun: Slope, t: Any, y: Any, h: Any) -> tuple[Any, Any]:
    slopes = [fun(t, y)]
    for time, weights in _STAGES:
        new = y + _mixed(weights, slopes) * h
        slopes.append(fun(t + time * h, new))
    return new, _mixed(_ERROR, slopes) * h


def stiff_step(fun: Slope, t: Any, y: Any, h: Any) -> tuple[Any, Any]:
    """A Rosenbrock method has no iteration: each stage solves one linear system."""
    by_both = jacobian(lambda z: fun(z[0], z[1:]))(array([t, *y]) if _is_traced(t, y) else [t, *y])
    # An infinite slope, as of √y at 0, is left out: the control of the error makes up for it.
    by_both = np.where(abs(by_both) < np.inf, by_both, 0.0)
    by_time, by_state = by_both[:, 0], by_both[:, 1:]
    solve = solver_for(np.eye(len(y)) - by_state * (_GAMMA * h))
    stages: list[Any] = []
    for time, drift, in_point, in_slope in _STIFF_STAGES:
        point = y + _mixed(in_point, stages) if stages else y
        slope = fun(t + time * h, point)
        change = (slope + by_time * (drift * h) if drift else slope) * h
        stages.append(solve(_GAMMA * (change + _mixed(in_slope, stages) if stages else change)))
    return point + stages[-1], stages[-1]


def _is_traced(t: Any, y: Any) -> bool:
    return y.dtype == object or not isinstance(t, float)
