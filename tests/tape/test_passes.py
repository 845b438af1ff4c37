"""The passes over a tape, with no compiler behind them."""

import math

import autograd_core as ag
from autograd_core import Value, ops
from autograd_core.tape.activity import activity_of
from autograd_core.tape.passes import dependents, evaluate, feeds_a_jump
from autograd_core.tape.variadics import without_variadics
from autograd_core.tracing.checking.rehearsal import trace
from tests.native.tapes import structure_of

# With x and y in slots 0 and 1: x * y + stop_gradient(x), and exp(y) beside it.
STEPS = (
    (2, ops.multiply, (0, 1)),
    (3, ops.stop_gradient, (0,)),
    (4, ops.exp, (1,)),
    (5, ops.add, (2, 3)),
)


def test_a_tape_prints_as_a_listing():
    w = Value(3.0)
    tape = trace(lambda v: ([(w * v[0] + 1).exp()], None), [1.0]).tape
    assert str(tape.structure).splitlines() == [
        "1 inputs, 1 live, 1 constants",
        "%3 = mul [1, 0]",
        "%4 = add [3, 2]",
        "%5 = exp [4]",
        "outputs [5]",
    ]


def test_steps_run_on_floats_and_on_values():
    assert evaluate(STEPS, [2.0, 3.0].__getitem__) == {2: 6.0, 3: 2.0, 4: math.exp(3), 5: 8.0}
    x, y = Value(2.0), Value(3.0)
    evaluate(STEPS, [x, y].__getitem__)[5].backward()
    assert (x.grad, y.grad) == (3.0, 2.0)


def test_dependence_passes_a_flat_operand_and_activity_does_not():
    assert dependents(STEPS, [0]) == {0, 2, 3, 5}
    activity = activity_of(STEPS, 2, 0)
    assert [slot for slot in range(6) if slot in activity] == [0, 2, 5]
    assert list(map(activity.positions, range(2, 6))) == [[0], [], [], [0]]


def test_a_sweep_visits_only_what_is_behind_its_target():
    activity = activity_of(STEPS, 2, 0, 1)
    assert [activity.sweep_order(target).tolist() for target in (5, 4, 0)] == [[5, 2], [4], []]


def test_a_fork_is_swept_once_and_after_all_its_uses():
    steps = (1, ops.exp, (0,)), (2, ops.sin, (1,)), (3, ops.add, (1, 2))
    assert activity_of(steps, 1, 0).sweep_order(3).tolist() == [3, 2, 1]


def test_no_gradient_passes_a_peak_or_the_position_of_a_look_up():
    steps = (3, ops.TOTAL, (0, 1, 2)), (4, ops.PEAK, (0, 1)), (5, ops.TAKE, (0, 1, 2))
    assert list(map(activity_of(steps, 3, 0, 1, 2).positions, (3, 4, 5))) == [[0, 1, 2], [], [1, 2]]


def test_only_what_comes_before_a_jump_feeds_it():
    structure = structure_of(lambda x: [ag.cos(ops.step(ag.sin(ag.exp(x)))), ag.tanh(x)], 1)
    fed = [
        rule for rule, feeds in zip(structure.rules, feeds_a_jump(structure), strict=True) if feeds
    ]
    assert fed == [ops.exp, ops.sin]


def test_a_dot_is_spelled_out_with_the_same_value():
    plain = without_variadics(structure_of(lambda a, b, c, d, e: [-ag.dot([a, b], [c, d], e)], 5))
    assert plain.rules == (ops.multiply, ops.multiply, ops.add, ops.add, ops.negative)
    results = evaluate(plain.steps(), [2.0, 3.0, 5.0, 7.0, 11.0].__getitem__)
    assert results[plain.outputs[0]] == -42.0
    assert without_variadics(plain) is plain
