from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import autograd_core as ag
from autograd_core import Value, grad, hessian, jit, value_and_grad
from autograd_core.calculus.forms import names_of
from autograd_core.calculus.forms.structures import flatten_variables

Pair = namedtuple("Pair", "a b")


@dataclass(frozen=True, slots=True)
class Layer:
    w: object
    b: object = 0.0
    name: str = "layer"


def test_a_ragged_list_keeps_its_structure(wrap):
    slope = wrap(grad(lambda p: (p[0] @ [1.0, 2.0] * p[1]).sum()))
    for scale in (1.0, 2.0):
        found = slope([np.eye(2), scale * np.array([3, 4])])
        assert type(found) is list
        assert found[0].tolist() == [[3 * scale, 6 * scale], [4 * scale, 8 * scale]]
        assert found[1].tolist() == [1, 2]
    assert type(slope(Pair(np.eye(2), 1))) is Pair


def test_dataclasses_and_lists_of_dicts_keep_theirs(wrap):
    slope = wrap(grad(lambda p: p[0]["layer"].w * p[1]["layer"].b))
    found = slope([{"layer": Layer(2, 3)}, {"layer": Layer(5, 7)}])
    assert found == [{"layer": Layer(7, 0)}, {"layer": Layer(0, 2)}]
    assert wrap(grad(lambda p: p.w**3))(Layer(Value(2.0))).w.data == 12
    assert list(names_of(flatten_variables([Layer([1])])[1], "x")) == ["x[0].w[0]", "x[0].b"]
    assert hessian(lambda p: p.w**2 * p.b)(Layer(3, 5)) == Layer(Layer(10, 6), Layer(6, 0))


def test_an_attribute_derived_from_the_fields_is_refused(wrap):
    @dataclass
    class Scale:
        log: float

        def __post_init__(self):
            self.scale = ag.exp(self.log)

    with pytest.raises(TypeError, match=r"Scale\.scale"):
        wrap(grad(lambda p: p.scale))(Scale(1.0))


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda p: p.a * p.b, Pair(1.0, 2.0)),
        (lambda p: p["pair"].a, {"pair": Pair(1.0, 2.0)}),
        (lambda p: p["a"], pd.Series({"a": 1.0})),
        (lambda p: p["a"].sum(), pd.DataFrame({"a": [1.0]})),
        (lambda p: p.size * p[1], namedtuple("Decay", "size rate")(5.0, 1.0)),
    ],
)
def test_asking_an_array_for_a_name_offers_a_dict(f, x, wrap):
    with pytest.raises((AttributeError, IndexError, TypeError), match="pass a dict"):
        wrap(grad(f))(x)


def shuffled(numbers, order):
    return pd.Series(numbers).iloc[order]


def with_a_hidden_entry(numbers, order):
    hidden = np.insert(np.zeros(len(numbers), bool), order[0], True)
    return np.ma.array(np.insert(numbers, order[0], -999.0), mask=hidden)


def same(x):
    return x


# How to put numbers in, and how to get at something that does arithmetic.
DATA = {
    "list": (lambda x, _: list(x), np.array),
    "array": (lambda x, _: np.array(x), same),
    "masked": (with_a_hidden_entry, same),
    "series": (shuffled, same),
    "frame": (lambda x, order: shuffled(x, order).to_frame("x"), same),
    "dict": (lambda x, _: {"x": np.array(x)}, lambda d: d["x"]),
    "dataclass": (lambda x, _: Layer(np.array(x)), lambda d: d.w),
}
# How to put two parameters in, and how to take them out.
PARAMETERS = {
    "list": (lambda a, b: [a, b], tuple),
    "array": (lambda a, b: np.array([a, b]), tuple),
    "masked": (lambda a, b: np.ma.masked_invalid([a, np.nan, b]), lambda p: p.compressed()),
    "series": (lambda a, b: pd.Series([a, b], index=[1, 0]), tuple),
    "frame": (lambda a, b: pd.DataFrame([[a, b]]), lambda p: np.asarray(p)[0]),
    "dict": (lambda a, b: {"b": b, "a": a}, lambda p: (p["a"], p["b"])),
    "dataclass": (Layer, lambda p: (p.w, p.b)),
    "ragged": (lambda a, b: [[a], b], lambda p: (p[0][0], p[1])),
}
# Each step beside its twin on complex numbers, whose imaginary part carries the true slope.
STEPS = [
    (lambda u, a, y: a * u, None),
    (lambda u, a, y: u - a, None),
    (lambda u, a, y: u * y + a, None),
    (lambda u, a, y: np.multiply(a, y) + u, None),
    (lambda u, a, y: np.subtract(y, a) * u, None),
    (lambda u, a, y: a / (1 + u**2), None),
    (lambda u, a, y: np.sin(u + a), None),
    (lambda u, a, y: ag.tanh(u), lambda u, a, y: np.tanh(u)),
    (lambda u, a, y: ag.hypot(u, y * y + 1), lambda u, a, y: np.sqrt(u * u + (y * y + 1) ** 2)),
    (lambda u, a, y: ag.where(y > 0, u, a), lambda u, a, y: np.where(y > 0, u, a)),
]
numbers = st.integers(-200, 200).map(lambda n: n / 100)


@pytest.mark.filterwarnings("error")
@given(st.data())
def test_the_same_numbers_in_any_container_give_the_same_answer(data):
    pack, unpack = DATA[data.draw(st.sampled_from(list(DATA)))]
    hold, take = PARAMETERS[data.draw(st.sampled_from(list(PARAMETERS)))]
    steps = data.draw(st.lists(st.sampled_from(STEPS), min_size=1, max_size=4))
    size = data.draw(st.integers(1, 4))
    orders = [data.draw(st.permutations(range(size))) for _ in "xy"]
    if pack is with_a_hidden_entry:
        orders[1] = orders[0]

    def f(p, x, y):
        a, b = take(p)
        u = b * unpack(x)
        for step, _ in steps:
            u = step(u, a, unpack(y))
        return (u * unpack(y)).sum().sum() if pack is DATA["frame"][0] else (u * unpack(y)).sum()

    def by_complex_step(a, b, x, y):
        u = b * np.array(x, complex)
        for step, twin in steps:
            u = (twin or step)(u, a, np.array(y))
        return (u * y).sum()

    compiled, compiled_value = jit(value_and_grad(f)), jit(f)
    for _ in range(2):  # the second call meets what the first one compiled
        a, b = data.draw(numbers), data.draw(numbers)
        x, y = (data.draw(st.lists(numbers, min_size=size, max_size=size)) for _ in "xy")
        arguments = hold(a, b), pack(x, orders[0]), pack(y, orders[1])
        plain = f(*arguments)
        slopes = [by_complex_step(a + 1e-30j, b, x, y), by_complex_step(a, b + 1e-30j, x, y)]
        assert plain == approx(slopes[0].real, abs=1e-10)
        assert compiled_value(*arguments) == approx(plain, abs=1e-10)
        for value, gradient in (value_and_grad(f)(*arguments), compiled(*arguments)):
            assert value == approx(plain, abs=1e-10)
            assert list(take(gradient)) == approx(np.imag(slopes) * 1e30, rel=1e-9, abs=1e-10)
