"""The rule table: every operation with its derivatives, each written once.

A row is a name, the forward function, and one partial per operand. A partial receives the
operands and then `out`, the operation's own result. So `lambda a, b, out: b` is ∂(a·b)/∂a.

To add a primitive, add a row:

    exp2 = define("exp2", math.exp2, lambda x, out: math.log(2.0) * out, ufunc=np.exp2)

Then export it from __init__.py and, for `x.exp2()`, add `exp2 = _unary(ops.exp2)` to `Value`.
What `help(exp2)` shows goes in support/descriptions.py.
`ufunc` is NumPy's twin, which gives IEEE's inf or nan where `math` raises. With a `form`, here
`lambda x: 2.0**x`, it compiles with no call to Python, and runs in pages. arrays/ has more rows.

Write a partial with arithmetic and other rows alone: no `if`, and no `math.f(x)`. The same line is
run on `Value`s for `grad(grad(exp2))`, on machine registers for `jit(exp2)`, and on symbols for
`explain`.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from .rule import Primitive, define, flat

# The table is laid out by hand, a row to a statement.
# fmt: off

# Arithmetic

add = define("add", operator.add, lambda a, b, out: 1.0, lambda a, b, out: 1.0,
             ufunc=np.add, symbol="+")
subtract = define("sub", operator.sub, lambda a, b, out: 1.0, lambda a, b, out: -1.0,
                  ufunc=np.subtract, symbol="-")
multiply = define("mul", operator.mul, lambda a, b, out: b, lambda a, b, out: a,
                  ufunc=np.multiply, symbol="*")
divide = define("div", operator.truediv, lambda a, b, out: 1.0 / b, lambda a, b, out: -out / b,
                ufunc=np.divide, symbol="/")
negative = define("neg", operator.neg, lambda x, out: -1.0, ufunc=np.negative, symbol="-")
identity = define("identity", operator.pos, lambda x, out: 1.0, ufunc=np.positive)

# The chain rule's product: zero if either factor is, even when the other is inf or nan.
chain = define("chain", lambda a, b: a * b if a and b else 0.0,
               lambda a, b, out: b, lambda a, b, out: a, symbol="*")

power: Primitive = define("pow", math.pow,
                          lambda x, y, out: chain(y, power(x, y - 1.0)),
                          lambda x, y, out: chain(out, log(x)),
                          ufunc=np.power, symbol="**")
sqrt = define("sqrt", math.sqrt, lambda x, out: 0.5 / out, ufunc=np.sqrt, latex=r"\sqrt{{{0}}}")
hypot = define("hypot", math.hypot, lambda x, y, out: x / out, lambda x, y, out: y / out,
               ufunc=np.hypot)

# Exponentials and logarithms

exp = define("exp", math.exp, lambda x, out: out, ufunc=np.exp, latex=r"e^{{{0}}}")
# Not out + 1, which rounds to 0 below x = -37.
expm1 = define("expm1", math.expm1, lambda x, out: exp(x), ufunc=np.expm1)
log: Primitive = define("log", math.log, lambda x, out: 1.0 / x, ufunc=np.log, latex=r"\ln({0})")
log1p = define("log1p", math.log1p, lambda x, out: 1.0 / (1.0 + x), ufunc=np.log1p)

# Trigonometry

sin: Primitive = define("sin", math.sin, lambda x, out: cos(x), ufunc=np.sin)
cos: Primitive = define("cos", math.cos, lambda x, out: -sin(x), ufunc=np.cos)
tan = define("tan", math.tan, lambda x, out: 1.0 + out * out, ufunc=np.tan)
# Not 1 - x², which loses its digits near ±1.
asin = define("asin", math.asin, lambda x, out: 1.0 / sqrt((1.0 - x) * (1.0 + x)),
              ufunc=np.arcsin)
acos = define("acos", math.acos, lambda x, out: -1.0 / sqrt((1.0 - x) * (1.0 + x)),
              ufunc=np.arccos)
atan = define("atan", math.atan, lambda x, out: 1.0 / (1.0 + x * x), ufunc=np.arctan)
# Not over x² + y², which overflows and underflows long before the slope does.
atan2 = define("atan2", math.atan2,
               lambda y, x, out: x / hypot(x, y) / hypot(x, y),
               lambda y, x, out: -y / hypot(x, y) / hypot(x, y), ufunc=np.arctan2)

sinh: Primitive = define("sinh", math.sinh, lambda x, out: cosh(x), ufunc=np.sinh)
cosh: Primitive = define("cosh", math.cosh, lambda x, out: sinh(x), ufunc=np.cosh)
# Not 1 - out², which rounds to 0 beyond |x| = 19.
tanh = define("tanh", math.tanh, lambda x, out: (1.0 / cosh(x)) ** 2, ufunc=np.tanh)

_BELL_HEIGHT = 2.0 / math.sqrt(math.pi)
erf = define("erf", math.erf, lambda x, out: _BELL_HEIGHT * exp(-(x * x)))
erfc = define("erfc", math.erfc, lambda x, out: -_BELL_HEIGHT * exp(-(x * x)))

# Activations


def _sigmoid(x: float) -> float:
    small = math.exp(-abs(x))  # never overflows
    return (small if x < 0.0 else 1.0) / (1.0 + small)


def _softplus(x: float) -> float:
    return (0.0 if x < 0.0 else x) + math.log1p(math.exp(-abs(x)))


# Not out * (1 - out), which rounds to 0 beyond x = 37.
sigmoid: Primitive = define("sigmoid", _sigmoid, lambda x, out: out * sigmoid(-x),
                            latex=r"\sigma({0})")
softplus = define("softplus", _softplus, lambda x, out: sigmoid(x))

# Kinks: slope 0 at 0, ties split evenly, and nan is passed on.


def _wins(a: float, b: float) -> float:
    return 1.0 if a > b else 0.0 if a < b else 0.5 if a == b else math.nan


wins = define("wins", _wins, flat, flat)
step = define("step", lambda x: 1.0 if x > 0.0 else 0.0 if x <= 0.0 else x, flat)
relu = define("relu", lambda x: 0.0 if x <= 0.0 else x, lambda x, out: step(x))
absolute = define("abs", abs, lambda x, out: step(x) - step(-x),
                  ufunc=np.absolute, latex=r"\left|{0}\right|")
maximum = define("maximum", lambda a, b: a if a > b or a != a else b,
                 lambda a, b, out: wins(a, b), lambda a, b, out: wins(b, a), ufunc=np.maximum)
minimum = define("minimum", lambda a, b: a if a < b or a != a else b,
                 lambda a, b, out: wins(b, a), lambda a, b, out: wins(a, b), ufunc=np.minimum)

# Choices. A condition is the number 1 or 0.

select = define("where", lambda condition, a, b: a if condition else b,
                flat, lambda condition, a, b, out: condition,
                lambda condition, a, b, out: 1.0 - condition)
stop_gradient = define("stop_gradient", operator.pos, flat)


def _comparison(test: Callable[[float, float], bool], symbol: str) -> Primitive:
    return define(test.__name__, lambda a, b: 1.0 if test(a, b) else 0.0, flat, flat, symbol=symbol)


less = _comparison(operator.lt, "<")
less_equal = _comparison(operator.le, "<=")
equal = _comparison(operator.eq, "==")
not_equal = _comparison(operator.ne, "!=")

# fmt: on

# Any number of operands. A dot's are its weights, then its inputs, then its bias.
# They add from left to right, as compiled code does. `sum` rounds otherwise from Python 3.12 on.


def _dot(*terms: float) -> float:
    count = len(terms) // 2
    products = map(operator.mul, terms[:count], terms[count:-1])
    weighted: float = reduce(operator.add, products, -0.0)  # 0.0 would lose the sign of a zero
    return weighted + terms[-1]


def _dot_partials(terms: Sequence[Any]) -> list[Any]:
    count = len(terms) // 2
    return [*terms[count:-1], *terms[:count], 1.0]


def _total(*terms: float) -> float:
    return reduce(operator.add, terms) if terms else 0.0


def _peak(*terms: float) -> float:
    return math.nan if any(map(math.isnan, terms)) else max(terms)


def _take(position: float, *column: float) -> float:
    return column[int(position)] if 0.0 <= position < len(column) else math.nan


def _take_partials(terms: Sequence[Any]) -> list[Any]:
    return [0.0, *[equal(terms[0], float(i)) for i in range(len(terms) - 1)]]


DOT = define("dot", _dot, variadic=_dot_partials)
TOTAL = define("total", _total, variadic=lambda terms: [1.0] * len(terms))
PEAK = define("peak", _peak, variadic=lambda terms: [0.0] * len(terms))  # a max with no gradient
TAKE = define("take", _take, variadic=_take_partials)  # a whole position from 0, then the entries
