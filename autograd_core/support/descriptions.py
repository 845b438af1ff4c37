"""What `help(tanh)` shows. An operation is a row of a table, so it has no docstring of its own.

Each method of `Stubs` lends its docstring and its signature to the row with the same name.
"""

import inspect
from typing import Any

_OPERANDS = """
Each argument may be a number, a `Value` or an array. Plain numbers give a plain number,
a `Value` gives a `Value`, and an array is worked on entry by entry.
"""


def _stub_of(rule: Any) -> Any:
    return getattr(Stubs, rule.name, None) if rule and rule._is_built_in else None


class RowDocstring:
    """A `__doc__` that differs for each row. The class, and a row with no stub, get `general`."""

    def __init__(self, general: str | None) -> None:
        self.general = general

    def __get__(self, rule: Any, owner: type | None = None) -> str | None:
        stub = _stub_of(rule)
        if not (stub and stub.__doc__):
            return self.general
        summary, _, rest = stub.__doc__.replace("\n        ", "\n").partition("\n")
        return f"{summary}\n{_OPERANDS}{rest}"


class RowSignature:
    """A `__signature__` that differs for each row. `inspect` takes None to mean "as usual"."""

    def __get__(self, rule: Any, owner: type | None = None) -> inspect.Signature | None:
        return inspect.signature(stub) if (stub := _stub_of(rule)) else None


def method_docstring(rule: Any) -> str | None:
    """The docstring of the method of `Value` that applies `rule`."""
    if not _stub_of(rule):
        return None
    operands = "self" if len(rule.partials) == 1 else "self, other"
    return f"The same as `{rule.name}({operands})`.\n\n{rule.__doc__}"


class Stubs:
    """These are never called."""

    @staticmethod
    def sqrt(x: Any, /) -> Any:
        """The square root of `x`.

        Derivative: `1 / (2 * sqrt(x))`, which is inf at 0.

        Domain: `x` ≥ 0. A negative number gives nan.

        >>> from autograd_core import Value, sqrt
        >>> x = Value(4.0)
        >>> out = sqrt(x)
        >>> out.backward()
        >>> out.data, x.grad
        (2.0, 0.25)
        """

    @staticmethod
    def hypot(x: Any, y: Any, /) -> Any:
        """The length of the vector (`x`, `y`): `sqrt(x**2 + y**2)`, without overflow.

        Derivative: `x / hypot(x, y)` for `x`, and `y / hypot(x, y)` for `y`. Both are nan at (0,
        0).

        Domain: all numbers.

        >>> from autograd_core import Value, hypot
        >>> x, y = Value(3.0), Value(4.0)
        >>> out = hypot(x, y)
        >>> out.backward()
        >>> round(out.data, 4), round(x.grad, 4), round(y.grad, 4)
        (5.0, 0.6, 0.8)
        """

    @staticmethod
    def exp(x: Any, /) -> Any:
        """The number e to the power `x`.

        Derivative: `exp(x)`.

        Domain: all numbers. Above about 709.78 the result is inf.

        >>> from autograd_core import Value, exp
        >>> x = Value(1.0)
        >>> out = exp(x)
        >>> out.backward()
        >>> round(out.data, 4), round(x.grad, 4)
        (2.7183, 2.7183)
        """

    @staticmethod
    def expm1(x: Any, /) -> Any:
        """`exp(x) - 1`, computed so that it stays accurate when `x` is near 0.

        Derivative: `exp(x)`.

        Domain: all numbers.

        >>> from autograd_core import Value, expm1
        >>> x = Value(1.0)
        >>> out = expm1(x)
        >>> out.backward()
        >>> round(out.data, 4), round(x.grad, 4)
        (1.7183, 2.7183)
        """

    @staticmethod
    def log(x: Any, /) -> Any:
        """The natural logarithm of `x`.

        Derivative: `1 / x`.

        Domain: `x` > 0. At 0 the result is -inf, and below 0 it is nan.

        >>> from autograd_core import Value, log
        >>> x = Value(2.0)
        >>> out = log(x)
        >>> out.backward()
        >>> round(out.data, 4), x.grad
        (0.6931, 0.5)
        """

    @staticmethod
    def log1p(x: Any, /) -> Any:
        """`log(1 + x)`, computed so that it stays accurate when `x` is near 0.

        Derivative: `1 / (1 + x)`.

        Domain: `x` > -1. At -1 the result is -inf, and below -1 it is nan.

        >>> from autograd_core import Value, log1p
        >>> x = Value(1.0)
        >>> out = log1p(x)
        >>> out.backward()
        >>> round(out.data, 4), x.grad
        (0.6931, 0.5)
        """

    @staticmethod
    def sin(x: Any, /) -> Any:
        """The sine of `x`, an angle in radians.

        Derivative: `cos(x)`.

        Domain: finite numbers.

        >>> from autograd_core import Value, sin
        >>> x = Value(1.0)
        >>> out = sin(x)
        >>> out.backward()
        >>> round(out.data, 4), round(x.grad, 4)
        (0.8415, 0.5403)
        """

    @staticmethod
    def cos(x: Any, /) -> Any:
        """The cosine of `x`, an angle in radians.

        Derivative: `-sin(x)`.

        Domain: finite numbers.

        >>> from autograd_core import Value, cos
        >>> x = Value(1.0)
        >>> out = cos(x)
        >>> out.backward()
        >>> round(out.data, 4), round(x.grad, 4)
        (0.5403, -0.8415)
        """

    @staticmethod
    def tan(x: Any, /) -> Any:
        """The tangent of `x`, an angle in radians.

        Derivative: `1 + tan(x)**2`.

        Domain: finite numbers.

        >>> from autograd_core import Value, tan
        >>> x = Value(1.0)
        >>> out = tan(x)
        >>> out.backward()
        >>> round(out.data, 4), round(x.grad, 4)
        (1.5574, 3.4255)
        """

    @staticmethod
    def asin(x: Any, /) -> Any:
        """The angle whose sine is `x`, in radians from -π/2 to π/2.

        Derivative: `1 / sqrt(1 - x**2)`, which is inf at both ends.

        Domain: -1 to 1. Any other number gives nan.

        >>> from autograd_core import Value, asin
        >>> x = Value(0.6)
        >>> out = asin(x)
        >>> out.backward()
        >>> round(out.data, 4), round(x.grad, 4)
        (0.6435, 1.25)
        """

    @staticmethod
    def acos(x: Any, /) -> Any:
        """The angle whose cosine is `x`, in radians from 0 to π.

        Derivative: `-1 / sqrt(1 - x**2)`, which is -inf at both ends.

        Domain: -1 to 1. Any other number gives nan.

        >>> from autograd_core import Value, acos
        >>> x = Value(0.6)
        >>> out = acos(x)
        >>> out.backward()
        >>> round(out.data, 4), round(x.grad, 4)
        (0.9273, -1.25)
        """

    @staticmethod
    def atan(x: Any, /) -> Any:
        """The angle whose tangent is `x`, in radians from -π/2 to π/2.

        Derivative: `1 / (1 + x**2)`.

        Domain: all numbers.

        >>> from autograd_core import Value, atan
        >>> x = Value(1.0)
        >>> out = atan(x)
        >>> out.backward()
        >>> round(out.data, 4), round(x.grad, 4)
        (0.7854, 0.5)
        """

    @staticmethod
    def atan2(y: Any, x: Any, /) -> Any:
        """The angle of the point (`x`, `y`), in radians from -π to π. Note that `y` comes first.

        Derivative: `x / (x**2 + y**2)` for `y`, and `-y / (x**2 + y**2)` for `x`. Both are nan at
        (0, 0).

        Domain: all numbers.

        >>> from autograd_core import Value, atan2
        >>> y, x = Value(1.0), Value(2.0)
        >>> out = atan2(y, x)
        >>> out.backward()
        >>> round(out.data, 4), round(y.grad, 4), round(x.grad, 4)
        (0.4636, 0.4, -0.2)
        """

    @staticmethod
    def sinh(x: Any, /) -> Any:
        """The hyperbolic sine of `x`: `(exp(x) - exp(-x)) / 2`.

        Derivative: `cosh(x)`.

        Domain: all numbers.

        >>> from autograd_core import Value, sinh
        >>> x = Value(1.0)
        >>> out = sinh(x)
        >>> out.backward()
        >>> round(out.data, 4), round(x.grad, 4)
        (1.1752, 1.5431)
        """

    @staticmethod
    def cosh(x: Any, /) -> Any:
        """The hyperbolic cosine of `x`: `(exp(x) + exp(-x)) / 2`.

        Derivative: `sinh(x)`.

        Domain: all numbers.

        >>> from autograd_core import Value, cosh
        >>> x = Value(1.0)
        >>> out = cosh(x)
        >>> out.backward()
        >>> round(out.data, 4), round(x.grad, 4)
        (1.5431, 1.1752)
        """

    @staticmethod
    def tanh(x: Any, /) -> Any:
        """The hyperbolic tangent of `x`: `sinh(x) / cosh(x)`, an S-shaped curve from -1 to 1.

        Derivative: `1 / cosh(x)**2`, which equals `1 - tanh(x)**2`.

        Domain: all numbers.

        >>> from autograd_core import Value, tanh
        >>> x = Value(0.5)
        >>> out = tanh(x)
        >>> out.backward()
        >>> round(out.data, 4), round(x.grad, 4)
        (0.4621, 0.7864)
        """

    @staticmethod
    def erf(x: Any, /) -> Any:
        """The error function: `2 / sqrt(pi)` times the integral of `exp(-t**2)` from 0 to `x`.

        Derivative: `2 / sqrt(pi) * exp(-x**2)`.

        Domain: all numbers.

        >>> from autograd_core import Value, erf
        >>> x = Value(1.0)
        >>> out = erf(x)
        >>> out.backward()
        >>> round(out.data, 4), round(x.grad, 4)
        (0.8427, 0.4151)
        """

    @staticmethod
    def erfc(x: Any, /) -> Any:
        """`1 - erf(x)`, computed so that it stays accurate when `x` is large.

        Derivative: `-2 / sqrt(pi) * exp(-x**2)`.

        Domain: all numbers.

        >>> from autograd_core import Value, erfc
        >>> x = Value(1.0)
        >>> out = erfc(x)
        >>> out.backward()
        >>> round(out.data, 4), round(x.grad, 4)
        (0.1573, -0.4151)
        """

    @staticmethod
    def sigmoid(x: Any, /) -> Any:
        """`1 / (1 + exp(-x))`, an S-shaped curve from 0 to 1. `expit` is another name for it.

        Derivative: `sigmoid(x) * sigmoid(-x)`.

        Domain: all numbers. It never overflows.

        >>> from autograd_core import Value, sigmoid
        >>> x = Value(0.0)
        >>> out = sigmoid(x)
        >>> out.backward()
        >>> out.data, x.grad
        (0.5, 0.25)
        """

    @staticmethod
    def softplus(x: Any, /) -> Any:
        """`log(1 + exp(x))`, a smooth version of `relu`.

        Derivative: `sigmoid(x)`.

        Domain: all numbers. It never overflows.

        >>> from autograd_core import Value, softplus
        >>> x = Value(0.0)
        >>> out = softplus(x)
        >>> out.backward()
        >>> round(out.data, 4), x.grad
        (0.6931, 0.5)
        """

    @staticmethod
    def relu(x: Any, /) -> Any:
        """The rectifier: `x` if `x` is positive, and otherwise 0.

        Derivative: 1 above 0, and 0 elsewhere. At 0 itself it is taken to be 0.

        Domain: all numbers.

        >>> from autograd_core import Value, relu
        >>> x = Value(2.0)
        >>> out = relu(x)
        >>> out.backward()
        >>> out.data, x.grad
        (2.0, 1.0)
        """

    @staticmethod
    def step(x: Any, /) -> Any:
        """The step function: 1 if `x` is positive, and otherwise 0.

        Derivative: 0 everywhere, even at the jump.

        Domain: all numbers.

        >>> from autograd_core import Value, step
        >>> x = Value(2.0)
        >>> out = step(x)
        >>> out.backward()
        >>> out.data, x.grad
        (1.0, 0.0)
        """

    @staticmethod
    def abs(x: Any, /) -> Any:
        """The absolute value of `x`, which is its distance from 0.

        Derivative: 1 above 0, and -1 below. At 0 itself it is taken to be 0.

        Domain: all numbers.

        >>> from autograd_core import Value
        >>> x = Value(-2.0)
        >>> out = abs(x)
        >>> out.backward()
        >>> out.data, x.grad
        (2.0, -1.0)
        """

    @staticmethod
    def maximum(a: Any, b: Any, /) -> Any:
        """The larger of `a` and `b`. Unlike Python's `max`, it is not a branch under `jit`.

        Derivative: 1 for the larger, and 0 for the other. If they are equal, each gets 0.5.

        Domain: all numbers. If either is nan, so is the result.

        >>> from autograd_core import Value, maximum
        >>> a, b = Value(2.0), Value(3.0)
        >>> out = maximum(a, b)
        >>> out.backward()
        >>> out.data, a.grad, b.grad
        (3.0, 0.0, 1.0)
        """

    @staticmethod
    def minimum(a: Any, b: Any, /) -> Any:
        """The smaller of `a` and `b`. Unlike Python's `min`, it is not a branch under `jit`.

        Derivative: 1 for the smaller, and 0 for the other. If they are equal, each gets 0.5.

        Domain: all numbers. If either is nan, so is the result.

        >>> from autograd_core import Value, minimum
        >>> a, b = Value(2.0), Value(3.0)
        >>> out = minimum(a, b)
        >>> out.backward()
        >>> out.data, a.grad, b.grad
        (2.0, 1.0, 0.0)
        """

    @staticmethod
    def stop_gradient(x: Any, /) -> Any:
        """The same number as `x`, but treated as a constant: no gradient passes through it.

        Derivative: 0.

        Domain: all numbers.

        >>> from autograd_core import Value, stop_gradient
        >>> x = Value(3.0)
        >>> out = stop_gradient(x)
        >>> out.backward()
        >>> out.data, x.grad
        (3.0, 0.0)
        """

    @staticmethod
    def gamma(x: Any, /) -> Any:
        """The gamma function of `x`. For a positive whole number, it is the factorial of `x - 1`.

        Derivative: `gamma(x) * digamma(x)`.

        Domain: all numbers except 0, -1, -2 and so on. From 172 up the result is inf.

        >>> from autograd_core import Value, gamma
        >>> x = Value(4.0)
        >>> out = gamma(x)
        >>> out.backward()
        >>> round(out.data, 4), round(x.grad, 4)
        (6.0, 7.5367)
        """

    @staticmethod
    def gammaln(x: Any, /) -> Any:
        """`log(abs(gamma(x)))`, without overflow. `lgamma` is another name for it.

        Derivative: `digamma(x)`.

        Domain: all numbers except 0, -1, -2 and so on, where the result is inf.

        >>> from autograd_core import Value, gammaln
        >>> x = Value(4.0)
        >>> out = gammaln(x)
        >>> out.backward()
        >>> round(out.data, 4), round(x.grad, 4)
        (1.7918, 1.2561)
        """

    @staticmethod
    def digamma(x: Any, /) -> Any:
        """The digamma function ψ of `x`, which is the derivative of `gammaln(x)`.

        Derivative: the trigamma function ψ′.

        Domain: all numbers except 0, -1, -2 and so on.

        >>> from autograd_core import Value, digamma
        >>> x = Value(1.0)
        >>> out = digamma(x)
        >>> out.backward()
        >>> round(out.data, 4), round(x.grad, 4)
        (-0.5772, 1.6449)
        """

    @staticmethod
    def betaln(a: Any, b: Any, /) -> Any:
        """The logarithm of the beta function: `gammaln(a) + gammaln(b) - gammaln(a + b)`.

        Derivative: `digamma(a) - digamma(a + b)` for `a`, and `digamma(b) - digamma(a + b)` for
        `b`.

        Domain: as for `gammaln`.

        >>> from autograd_core import Value, betaln
        >>> a, b = Value(2.0), Value(3.0)
        >>> out = betaln(a, b)
        >>> out.backward()
        >>> round(out.data, 4), round(a.grad, 4), round(b.grad, 4)
        (-2.4849, -1.0833, -0.5833)
        """

    @staticmethod
    def erfinv(y: Any, /) -> Any:
        """The inverse of `erf`: the number whose error function is `y`.

        Derivative: `sqrt(pi) / 2 * exp(erfinv(y)**2)`.

        Domain: -1 to 1. The ends give -inf and inf, and any other number gives nan.

        >>> from autograd_core import Value, erfinv
        >>> y = Value(0.5)
        >>> out = erfinv(y)
        >>> out.backward()
        >>> round(out.data, 4), round(y.grad, 4)
        (0.4769, 1.1126)
        """

    @staticmethod
    def ndtr(x: Any, /) -> Any:
        """The probability that a standard normal variable is at most `x`.

        Derivative: `exp(-x**2 / 2) / sqrt(2 * pi)`, the normal density.

        Domain: all numbers.

        >>> from autograd_core import Value, ndtr
        >>> x = Value(1.0)
        >>> out = ndtr(x)
        >>> out.backward()
        >>> round(out.data, 4), round(x.grad, 4)
        (0.8413, 0.242)
        """

    @staticmethod
    def log_ndtr(x: Any, /) -> Any:
        """`log(ndtr(x))`, computed so that it stays accurate far into the tails.

        Derivative: the normal density at `x`, divided by `ndtr(x)`.

        Domain: all numbers.

        >>> from autograd_core import Value, log_ndtr
        >>> x = Value(-40.0)
        >>> out = log_ndtr(x)
        >>> out.backward()
        >>> round(out.data, 4), round(x.grad, 4)
        (-804.6084, 40.025)
        """

    @staticmethod
    def ndtri(p: Any, /) -> Any:
        """The inverse of `ndtr`: the standard normal quantile at the probability `p`.

        Derivative: `sqrt(2 * pi) * exp(ndtri(p)**2 / 2)`.

        Domain: 0 to 1. The ends give -inf and inf, and any other number gives nan.

        >>> from autograd_core import Value, ndtri
        >>> p = Value(0.975)
        >>> out = ndtri(p)
        >>> out.backward()
        >>> round(out.data, 4), round(p.grad, 4)
        (1.96, 17.1101)
        """

    @staticmethod
    def log_expit(x: Any, /) -> Any:
        """`log(sigmoid(x))`, computed so that it stays accurate when `x` is far from 0.

        Derivative: `sigmoid(-x)`.

        Domain: all numbers.

        >>> from autograd_core import Value, log_expit
        >>> x = Value(-1000.0)
        >>> out = log_expit(x)
        >>> out.backward()
        >>> round(out.data, 4), round(x.grad, 4)
        (-1000.0, 1.0)
        """

    @staticmethod
    def logit(p: Any, /) -> Any:
        """The log odds of a probability: `log(p / (1 - p))`. It is the inverse of `sigmoid`.

        Derivative: `1 / (p * (1 - p))`.

        Domain: 0 to 1. The ends give -inf and inf.

        >>> from autograd_core import Value, logit
        >>> p = Value(0.75)
        >>> out = logit(p)
        >>> out.backward()
        >>> round(out.data, 4), round(p.grad, 4)
        (1.0986, 5.3333)
        """

    @staticmethod
    def xlogy(x: Any, y: Any, /) -> Any:
        """`x * log(y)`, except that it is 0 when `x` is 0, even if `y` is 0 too.

        Derivative: `log(y)` for `x`, and `x / y` for `y`.

        Domain: `y` > 0, or `x` = 0.

        >>> from autograd_core import Value, xlogy
        >>> x, y = Value(3.0), Value(2.0)
        >>> out = xlogy(x, y)
        >>> out.backward()
        >>> round(out.data, 4), round(x.grad, 4), round(y.grad, 4)
        (2.0794, 0.6931, 1.5)
        """

    @staticmethod
    def xlog1py(x: Any, y: Any, /) -> Any:
        """`x * log1p(y)`, except that it is 0 when `x` is 0, even if `y` is -1.

        Derivative: `log1p(y)` for `x`, and `x / (1 + y)` for `y`.

        Domain: `y` > -1, or `x` = 0.

        >>> from autograd_core import Value, xlog1py
        >>> x, y = Value(3.0), Value(1.0)
        >>> out = xlog1py(x, y)
        >>> out.backward()
        >>> round(out.data, 4), round(x.grad, 4), round(y.grad, 4)
        (2.0794, 0.6931, 1.5)
        """
