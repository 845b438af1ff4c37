"""`quad`: Gauss and Kronrod's rule, on panels that are halved until their errors are small."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ... import ops
from ...arrays.rounding import floor
from ...functions import where
from ...rule import as_operand
from ...support.observer import require
from ...tracing.recorder import Unfinished
from ...tracing.vectors.replay import unless_compared
from ...value import next_serial, numbers_of
from ..loops import has_finished, scan, while_loop
from .arguments import as_numbers, refuse_bad_tolerances
from .tangent import with_tangents, without_slope

MAX_PANELS = 20_000
_WIDEST = 1 / 8  # of the whole range, so that a narrow peak is less easily missed
_LEAST_SHARE = 1 / 256  # of the tolerance, for any panel. Beside a singularity they need that.

# From QUADPACK (Piessens and others, 1983): a point in (0, 1), and its weights in Kronrod's rule of
# 15 points and in Gauss's of 7. The other half is their mirror image.
_HALF = [
    (0.9914553711208126, 0.022935322010529224, 0.0),
    (0.9491079123427585, 0.06309209262997856, 0.1294849661688697),
    (0.8648644233597691, 0.10479001032225019, 0.0),
    (0.7415311855993945, 0.14065325971552592, 0.27970539148927664),
    (0.5860872354676911, 0.1690047266392679, 0.0),
    (0.4058451513773972, 0.19035057806478542, 0.3818300505051189),
    (0.20778495500789848, 0.20443294007529889, 0.0),
    (0.0, 0.20948214108472782, 0.4179591836734694),
]
_RULE = (
    np.array(
        [
            *[(1 - x, k, k - g) for x, k, g in _HALF],
            *[(1 + x, k, k - g) for x, k, g in _HALF[-2::-1]],
        ]
    )
    / 2
)


class _Panels(NamedTuple):
    """They go through one half of the range, from its end to the middle, where `u` is a half."""

    u: Any
    width: Any  # of the next
    count: Any
    value: Any
    error: Any
    tangent: Any


def quad(
    f: Callable[..., Any],
    a: Any,
    b: Any,
    args: Any = (),
    epsabs: float = 1.49e-8,
    epsrel: float = 1.49e-8,
) -> tuple[Any, Any]:
    """Give the integral of `f(x, *args)` from `a` to `b`, and an estimate of its error.

    The integral has derivatives with respect to the limits and to whatever `f` uses. The method is
    Gauss and Kronrod's rule of 15 points, on panels that are halved until they are accurate enough.

    Args:
        f: The function to integrate. It may have an integrable singularity at either limit.
        a: The lower limit, which may be infinite.
        b: The upper limit, which may be infinite.
        args: More arguments for `f`.
        epsabs: The absolute tolerance, which holds for first derivatives too.
        epsrel: The relative tolerance.

    >>> import math
    >>> from autograd_core import exp, grad
    >>> from autograd_core.integrate import quad
    >>> def area(k):
    ...     return quad(lambda x: exp(-k * x), 0, math.inf)[0]
    >>> round(area(2.0), 9), round(grad(area)(2.0), 9)
    (0.5, -0.25)
    """
    a, b = _limit(a, "a"), _limit(b, "b")
    refuse_bad_tolerances("quad", epsabs=epsabs, epsrel=epsrel)
    args = args if isinstance(args, tuple) else (args,)
    is_empty = (a == b) & (abs(a) == math.inf)
    # For an infinite limit, its sign; and the nearest finite number to stand for it.
    a_sign, b_sign = (where(abs(x) == math.inf, where(x < 0.0, -1.0, 1.0), 0.0) for x in (a, b))
    near_a = where(a_sign == 0.0, a, where(b_sign == 0.0, b, 0.0))
    near_b = where(b_sign == 0.0, b, near_a)
    since = next_serial()

    def position(u: Any, is_from_b: Any) -> tuple[Any, Any]:
        """x and dx/du. The points crowd towards the ends, which tames a singularity there."""
        near, far = u * u * (3.0 - 2.0 * u), (1.0 - u) * (1.0 - u) * (1.0 + 2.0 * u)
        from_a, from_b = where(is_from_b, far, near), where(is_from_b, near, far)
        x = where(is_from_b, near_b - (near_b - near_a) * near, near_a + (near_b - near_a) * near)
        slope = near_b - near_a
        for sign, own, other, turn in (
            (a_sign, from_a, from_b, -1.0),
            (b_sign, from_b, from_a, 1.0),
        ):
            x = x + where(sign == 0.0, 0.0, sign * ops.divide(other, own))
            slope = slope + where(sign == 0.0, 0.0, turn * ops.divide(ops.divide(sign, own), own))
        return x, where(is_empty, 0.0, slope * 6.0 * u * (1.0 - u))

    def height(u: Any, is_from_b: Any) -> Any:
        x, stretch = position(u, is_from_b)
        x = np.float64(x) if type(x) is float else x  # which overflows without raising
        found = as_numbers(f(x, *args), "the result of quad's f")
        if np.size(found) != 1:
            raise ValueError(f"quad's f must give one number, got shape {np.shape(found)}")
        return ops.chain(found.item() if np.ndim(found) else found, stretch)

    def advance(now: _Panels, is_from_b: Any) -> _Panels:
        def add_point(sums: Any, row: Any) -> tuple[Any, None]:
            u, weight, in_error = [as_operand(x, "quad") * now.width for x in row]
            y = height(now.u + u, is_from_b)
            return (sums[0] + weight * y, sums[1] + in_error * y), None

        (value, error), rates = with_tangents(
            lambda _: scan(add_point, (0.0, 0.0), _RULE)[0], 0.0, 0.0, since
        )
        (tangent, its_error), error = rates or (0.0, 0.0), without_slope(abs(error))
        is_known = abs(its_error) < math.inf
        is_rough = is_known & (abs(its_error) > allowed(now, now.tangent, tangent))
        is_good = error <= allowed(now, now.value, value)
        is_good = is_good & (unless_compared(where(is_rough, 1.0, 0.0)) == 0.0)
        u = now.u + now.width
        may_double = (floor(0.5 * u / now.width) == 0.5 * u / now.width) & (now.width < _WIDEST)
        return _Panels(
            where(is_good, u, now.u),
            now.width * where(is_good, where(may_double, 2.0, 1.0), 0.5),
            now.count + 1.0,
            where(is_good, now.value + value, now.value),
            where(is_good, now.error + error, now.error),
            where(is_good & is_known, now.tangent + tangent, now.tangent),
        )

    def allowed(now: _Panels, so_far: Any, more: Any) -> Any:
        size = without_slope(ops.maximum(abs(so_far), abs(so_far + more)))
        size = where(size < math.inf, size, math.nan)
        return ops.maximum(epsabs, epsrel * size) * ops.maximum(now.width, _LEAST_SHARE)

    def is_going(now: _Panels) -> Any:
        can_move = (now.width > 2.0**-50 * now.u + 1e-140) & (now.count < MAX_PANELS)
        return (now.u < 0.5) & can_move

    def half(now: _Panels, side: Any) -> tuple[_Panels, Any]:
        first = now._replace(u=0.0, width=_WIDEST)
        last = while_loop(
            is_going,
            lambda now: advance(now, as_operand(side, "quad") == 1.0),
            first,
            MAX_PANELS + 1,
        )
        return last, last.u

    with np.errstate(all="ignore"):
        last, (left, right) = scan(half, _Panels(*[0.0] * 6), np.array([0.0, 1.0]))
        if not has_finished((left == 0.5) & (right == 0.5)):
            u, is_from_b = where(left == 0.5, right, left), left == 0.5
            (x,) = numbers_of([position(u, is_from_b)[0]])
            raise Unfinished(
                f"quad cannot reach its tolerance near x = {x:.6g}. There f may be nan, or its "
                "integral infinite. If f has a singularity there, split the range at it."
            )
    return _plain(last.value), _plain(last.error)


def _plain(number: Any) -> Any:
    return float(number) if isinstance(number, float) else number


def _limit(limit: Any, name: str) -> Any:
    if np.ndim(limit := as_numbers(limit, f"quad's {name}")):
        raise ValueError(f"quad's {name} must be one number, got shape {np.shape(limit)}")
    require(limit == limit, limit, f"quad's {name} must be a number or infinite")
    return limit
