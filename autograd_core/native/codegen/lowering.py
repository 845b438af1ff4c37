"""How a primitive's forward value becomes machine code. Partials come from the rule table.

Most rows are in forms.py. A row may bring a `form` of its own, written with other rows. A primitive
with neither still compiles: the code calls its Python function.
"""

from __future__ import annotations

import math
from functools import cache, partial

from ... import ops
from ...arrays import elementary, rounding, special
from ...rule import TABLE, Primitive, flat
from ...tape.rules import FIXED_POWERS, to_single
from .forms import EASY_EXPONENTS, FORMS, INTRINSICS
from .ir import IRModule, Mode, Subroutine
from .real import Real, Real32
from .registers import Int, Pointer

# A longer form is compiled once and called: 200 copies of gammaln would take LLVM seconds.
_LONGEST_INLINE = 40
_SMALL_ORDERS = (2, 3)
# These are spelled out however long, since their slopes need the same logarithm or exponential.
_SHARING = {special.log_expit, special.xlogy, special.xlog1py}

_QUICK = {
    *[rule for rule in TABLE.values() if rule.symbol and rule is not ops.power],
    *(ops.identity, ops.stop_gradient, ops.absolute, ops.sqrt, ops.select, FIXED_POWERS[2]),
    *(ops.relu, ops.step, ops.wins, ops.maximum, ops.minimum),
    *(*INTRINSICS, rounding.sign, rounding.heaviside),
    *(elementary.fmax, elementary.fmin, elementary.beats),
}
# These have forms in float32 too. Any other rule is worked out in float64, and rounded.
_IN_SINGLES = {
    *(*_QUICK, *_SHARING, *FIXED_POWERS.values(), ops.chain, to_single, elementary.logaddexp),
    *(ops.exp, ops.log, ops.log1p, ops.tanh, ops.cosh, ops.sigmoid, ops.softplus),
}


def is_quick(rule: Primitive) -> bool:
    """Whether `rule` is a few instructions, and not dozens or a call."""
    return rule in _QUICK


def needs_python(rule: Primitive) -> bool:
    inside = getattr(rule, "inner_rules", ())  # those of the equation that a root solves
    return (rule not in FORMS and rule.form is None) or any(map(needs_python, inside))


def _call_python(rule: Primitive, operands: list[Real]) -> Real:
    """Call `rule` through CPython's C API, for each lane that holds real data.

    An exception stays set, later calls are skipped, and ctypes raises it when the code returns.
    """
    function, first = operands[0].function, operands[0]
    callback = rule.value
    function.module.callbacks.append(callback)

    def api(returns: str, name: str, *arguments: object) -> str:
        return function.emit(function.external(returns, name, *arguments))

    def release(reference: Pointer) -> None:
        function.do(function.external("void", "Py_DecRef", reference))

    def call_once(result: Real, lane: Int) -> Real:
        arguments = Pointer(function, api("ptr", "PyTuple_New", function.integer(len(operands))))
        for position, operand in enumerate(operands):
            number = Pointer(function, api("ptr", "PyFloat_FromDouble", operand.lane(lane)))
            api("i32", "PyTuple_SetItem", arguments, function.integer(position), number)
        target = function.integer(id(callback)).cast("inttoptr", Pointer)
        answer = Pointer(function, api("ptr", "PyObject_CallObject", target, arguments))
        release(arguments)

        def read() -> Real:
            number = Real(function, api("double", "PyFloat_AsDouble", answer))
            release(answer)
            return result.with_lane(lane, number)

        return function.conditional(answer.compare("icmp ne", "null"), read, result)

    def each_lane(lane: Int, state: list[Real]) -> list[Real]:
        error = Pointer(function, api("ptr", "PyErr_Occurred"))
        no_error = error.compare("icmp eq", "null")
        return [function.conditional(no_error, partial(call_once, state[0], lane), state[0])]

    lanes = first.lanes if function.mode.live_lanes is None else function.mode.live_lanes
    return function.fold(lanes, [first.like(math.nan)], each_lane)[0]


def _define_form(
    module: IRModule, rule: Primitive, lanes: int, mode: Mode, orders: tuple[float | None, ...]
) -> Subroutine:
    """A row's form as a function from reals to a real. `orders` are the operands that are known."""
    known = ".".join(f"{order:g}" for order in orders if order is not None)
    name = f"form.{rule.name}.{lanes}.{mode.exact}.{mode.contract}.{known}"
    function = Subroutine(module, name, mode, "noinline #0")
    function.parameters = [Real(function, f"%p{i}", lanes) for i in range(len(rule.partials))]
    operands = [x if n is None else n for x, n in zip(function.parameters, orders, strict=True)]
    result = function.parameters[0].like(rule.form(*operands))  # type: ignore[misc]
    function.finish(result.ir_type, result.name)
    return function


def _orders(rule: Primitive, operands: list[Real]) -> tuple[float | None, ...]:
    """Small constants such as the 3 of ζ(3, x), for which a form is far shorter."""
    return tuple(
        x.number if rule._is_built_in and slope is flat and x.number in _SMALL_ORDERS else None
        for slope, x in zip(rule.partials, operands, strict=True)
    )


class MathModule(IRModule):
    """A module in whose functions the primitives can be applied to `Real`s."""

    def __init__(self, lanes: int) -> None:
        super().__init__(has_avx512=lanes == 8)
        self._subroutine = cache(partial(_define_form, self))

    def lower(self, rule: Primitive, operands: list[Real]) -> Real:
        if type(operands[0]) is Real32:
            is_easy = rule is ops.power and operands[1].number in EASY_EXPONENTS
            if not (is_easy or rule in _IN_SINGLES):
                return self.lower(rule, [x.converted(Real) for x in operands]).converted(Real32)
        elif rule.form and rule not in FORMS and rule not in _SHARING:
            mode = operands[0].function.mode._replace(live_lanes=None)
            subroutine = self._subroutine(rule, operands[0].lanes, mode, _orders(rule, operands))
            if len(subroutine.lines[:-1]) > _LONGEST_INLINE:  # all but its `ret`
                if subroutine not in self.definitions:
                    self.definitions.append(subroutine)
                call = f"call {subroutine.signature(operands)}"
                return operands[0].renamed(operands[0].function.pure(call))
        form = FORMS.get(rule, rule.form)
        return operands[0].like(form(*operands)) if form else _call_python(rule, operands)
