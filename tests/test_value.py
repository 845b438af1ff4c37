import copy
import gc
import math
import operator
import pickle
from fractions import Fraction

import numpy as np
import pytest
from pytest import approx

import autograd_core as ag
from autograd_core import NonFiniteWarning, Value, dot, total, where


def test_a_leaf():
    x = Value(2, label="x")
    assert (x.data, x.grad, x.label, x.op, x.inputs, x.partials) == (2.0, 0.0, "x", None, (), ())
    assert type(x.data) is float
    assert repr(x) == f"{x}" == "Value(data=2.0, grad=0.0, label='x')"
    assert f"{x:.3f}" == "2.000"
    assert not hasattr(x, "__dict__")


def test_children_are_not_taken_for_a_label():
    with pytest.raises(TypeError, match="no children"):
        Value(2.0, (Value(1.0), Value(1.0)))


def test_partials_are_recorded_for_values_only():
    a, b = Value(2.0), Value(5.0)
    assert (a * b).partials == (5.0, 2.0)
    assert (a * b).op == "mul"
    assert (a * b).grad == 0.0
    assert (3 / a).partials == (-0.75,)
    assert (3 - a).inputs[0] is a
    u = dot([a, 7], [3, b], 1)
    assert (u.op, u.data, u.partials) == ("dot", 42.0, (3.0, 7.0))
    assert [id(x) for x in u.inputs] == [id(a), id(b)]
    assert dot([a], [b]).data == 10
    assert [(7 + a)._operands[0], (7 * a)._operands[0]] == [7, 7]
    assert total([a, 1, b]).partials == (1.0, 1.0)


@pytest.mark.parametrize(
    "two", [2, 2.0, np.float32(2), np.float64(2), np.int8(2), Fraction(2), np.array(2.0)]
)
def test_any_real_number_on_either_side(two):
    x = Value(4.0)
    results = [x + two, two + x, x - two, two - x, x * two, two * x, x / two, two / x, x**two]
    assert [y.data for y in results] == [6, 6, 2, -2, 8, 8, 2, 0.5, 16]
    assert [y.partials[0] for y in results] == [1, 1, 1, -1, 2, 2, 0.5, -0.125, 8]
    assert all(type(y.data) is type(y.partials[0]) is float for y in results)
    assert Value(two).data == 2.0


def test_functions_of_plain_numbers_give_plain_numbers():
    results = [ag.exp(0), dot([1], [2], 3), total([]), where(True, 1, 2), ag.logsumexp([0])]
    assert results == [1.0, 5.0, 0.0, 1.0, 0.0]
    assert {type(x) for x in results} == {float}
    assert ag.log(0) == -math.inf


def test_comparisons_go_by_value_and_the_hash_by_identity():
    a, b = Value(1.0), Value(1.0)
    assert (a == b) is (a <= b) is (a >= b) is (a < 2) is (0 < a) is (a != 2) is True  # noqa: SIM300
    assert (a < b) is (a > b) is (a != b) is (a == "1") is bool(Value(0.0)) is False
    assert len({a, b}) == 2
    assert Value(math.nan) != Value(math.nan)


@pytest.mark.parametrize("name", ["lt", "le", "gt", "ge", "eq", "ne"])
@pytest.mark.parametrize("b", [0.0, 1.0, 2.0, math.nan])
def test_each_comparison_is_the_floats(name, b):
    test = getattr(operator, name)
    for pair in [(Value(1.0), b), (1.0, Value(b)), (Value(1.0), Value(b))]:
        assert test(*pair) is test(1.0, b)


def test_a_shared_node_sums_its_paths():
    a = Value(1.0)
    b = a + a
    (b + b).backward()
    assert a.grad == 4


def test_leaves_accumulate_and_interior_nodes_do_not():
    a, b, d = Value(3.0), Value(2.0), Value(1.0)
    e = (a + b) * d
    e.backward()
    e.backward()
    assert (a.grad, b.grad, d.grad, e.grad, e.inputs[0].grad) == (2, 2, 10, 1, 1)

    x = Value(3.0)
    h = x * x
    (2 * h).backward()
    x.grad = 0
    (5 * h).backward()
    assert x.grad == 30


def test_backward_answers_for_the_recorded_computation():
    x = Value(3.0)
    y = x * x
    x.data = 10
    y.backward()
    assert x.grad == ag.gradients(y, x) == 6
    with pytest.raises(ValueError, match="stale"):
        ag.gradients(y, [x], create_graph=True)


def test_builtin_sum_of_many_leaves():
    leaves = [Value(1.0) for _ in range(100_000)]
    sum(leaves).backward()
    assert {leaf.grad for leaf in leaves} == {1.0}


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_is_its_own_graph(clone):
    a = Value(2.0, "a")
    a2, y2 = clone((a, a * a))
    y2.backward()
    assert (a2.grad, a.grad, a2.label, y2.op) == (4, 0, "a", "mul")
    assert ag.gradients(y2, a2, create_graph=True).data == 4


def test_a_graph_has_no_reference_cycles():
    while gc.collect():  # freeing what earlier tests left can make more garbage
        pass
    gc.disable()
    try:
        x = Value(1.0)
        dot([x], [x.tanh() * x]).backward()
        del x
        assert gc.collect() == 0
    finally:
        gc.enable()


@pytest.mark.parametrize("thing", ["1", None, 1j, [1, 2], np.array([1.0, 2.0])])
def test_only_real_numbers_make_values(thing):
    with pytest.raises(TypeError, match="real number") as caught:
        Value(thing)
    assert repr(thing) in str(caught.value)
    with pytest.raises(TypeError, match="real number"):
        Value(1.0).data = thing


@pytest.mark.parametrize("lose", [float, math.exp, lambda v: np.zeros(1).__setitem__(0, v)])
def test_a_gradient_is_never_dropped_silently(lose):
    with pytest.raises(TypeError, match=r"autograd_core\.exp.*dtype=object.*\.data"):
        lose(Value(1.0))


def test_bad_operands():
    x = Value(1.0)
    for call in (lambda: x + "1", lambda: None * x, lambda: ag.exp("1"), lambda: total([x, None])):
        with pytest.raises(TypeError):
            call()
    with pytest.raises(TypeError, match="takes 1 operand"):
        ag.exp(x, x)
    with pytest.raises(ValueError, match="2 expected, 1 given"):
        dot([x, x], [1])
    with pytest.raises(ValueError, match="at least one"):
        ag.logsumexp([])
    for number in (-2, 1.0, x):
        with pytest.raises(TypeError, match="condition"):
            where(number, x, x)


@pytest.mark.parametrize(
    ("f", "x", "message"),
    [
        (lambda x: x**0.5 + 1, -4, r"result.*the power pow\(-4.0, 0.5\) is nan"),
        (lambda x: 2 * x.log(), 0, r"the logarithm log\(0.0\) is -inf"),
        (lambda x: (x * 2).sqrt() * 3, 0, r"gradient.*slope of the square root sqrt\(0.0\) is inf"),
        (lambda x: x * 1e200 * 1e200, 1e-300, r"overflows at the product mul\(1e-300"),
        (lambda x: x * 1e308 + x * 1e308, 1e-300, "meet at the leaf add up to inf"),
        (lambda x: x + 1, math.nan, "the leaf is nan"),
        (lambda x: where(x > 0, x.sqrt(), 1 / (x + 1)), -1, r"division div\(1.0, 0.0\)"),
        (lambda x: (x * x.exp()).atan() + 1 / (1 / x.exp()).log1p().atan(), 1000, "division"),
    ],
)
def test_one_warning_names_where_it_began(f, x, message):
    with pytest.warns(NonFiniteWarning, match=message) as caught:
        f(Value(x)).backward()
    assert [warning.filename for warning in caught] == [__file__]


def test_the_warning_does_not_mix_old_and_new_numbers():
    x = Value(-4.0)
    y = x.sqrt()
    x.data = 4.0
    with pytest.warns(NonFiniteWarning, match="stale"):
        y.backward()


def test_a_grad_spoiled_earlier_is_named():
    x = Value(1.0, "x")
    x.grad = math.inf
    with pytest.warns(NonFiniteWarning, match="'x' has accumulated"):
        (x * 2).backward()


def test_logsumexp_at_the_extremes():
    assert ag.logsumexp([0.0, -50.0]) == approx(math.exp(-50), rel=1e-15, abs=0)
    assert ag.logsumexp([-math.inf] * 2) == -math.inf
    assert ag.logsumexp([math.inf, 0.0]) == math.inf
    assert math.isnan(ag.logsumexp([0.0, math.nan]))
    assert ag.grad(ag.logsumexp)([1e17, 1e17, -math.inf]).tolist() == [0.5, 0.5, 0.0]
