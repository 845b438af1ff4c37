"""Which `Value`s are a model's weights, and what is said of those that it cannot find."""

import copy
import pickle
from collections import deque
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

import nn
from autograd_core import EagerWarning, Value, tanh
from tests.models import Custom, assert_engines_agree, data

X, Y = data(6, 2, 1)
LOOSE = Value(0.5)


@dataclass
class Gains:
    gain: Value


def closing_over(gain):
    return lambda m, x: m.w * gain * x[0]


HIDDEN = {
    r"box\.gain": lambda: {"function": lambda m, x: m.w * m.box.gain, "box": Gains(Value(1))},
    r"space\.gain": lambda: {
        "function": lambda m, x: m.w * m.space.gain,
        "space": SimpleNamespace(gain=Value(1)),
    },
    r"queue\[0\], \S*queue\[1\]": lambda: {
        "function": lambda m, x: m.w * sum(m.queue),
        "queue": deque([Value(1), Value(2)]),
    },
    "gain": lambda: {"function": closing_over(Value(1))},
    "LOOSE": lambda: {"function": lambda m, x: m.w * LOOSE},
}


@pytest.mark.parametrize("name", HIDDEN)
def test_fit_and_save_name_a_missed_weight_once(name, tmp_path):
    for action in [
        lambda model: nn.fit(model, X, Y, epochs=3),
        lambda model: nn.fit(model, X, Y, epochs=3, engine="eager"),
        lambda model: nn.save(model, tmp_path / "model"),
    ]:
        with pytest.warns(UserWarning, match=rf"misses: \S*{name}\. ") as caught:
            action(Custom(w=Value(0.1), **HIDDEN[name]()))
        assert len(caught) == 1


def test_a_missed_weight_behind_a_branch_that_the_first_row_does_not_take():
    model = Custom(lambda m, x: m.w * (LOOSE if x[0] > 0 else 1.0), w=Value(0.1))
    with pytest.warns(EagerWarning), pytest.warns(UserWarning, match="misses: LOOSE"):
        nn.fit(model, [-1, 1], [0, 1], epochs=2)


def test_a_model_whose_every_weight_is_missed():
    with pytest.raises(ValueError, match=r"no parameters to train.*misses: LOOSE"):
        nn.fit(Custom(lambda m, x: LOOSE * x[0]), X, Y)


def test_a_weight_given_to_the_optimizer_is_trained_but_not_saved(tmp_path):
    model = Custom(closing_over(gain := Value(1.0)), w=Value(0.1))
    nn.fit(model, X, Y, optimizer=nn.SGD([model.w, gain], 0.1), epochs=1)
    assert gain.data != 1.0
    with pytest.warns(UserWarning, match="the saved file leaves out"):
        nn.save(model, tmp_path / "model")


@pytest.mark.parametrize("engine", ["native", "eager"])
def test_nothing_is_said_of_weights_that_forward_does_not_use(engine, tmp_path, recwarn):
    model = Custom(lambda m, x: m.w * Value(2.0), w=Value(0.1), spare=Gains(Value(1)))
    nn.fit(model, X, Y, loss=lambda p, t: LOOSE * nn.mse(p, t), epochs=1, engine=engine)
    nn.save(model, tmp_path / "model")
    assert not recwarn.list


class Storing(nn.Module):
    def __init__(self):
        self.inner, self.log = nn.MLP(2, [1], seed=0), []

    def forward(self, x):
        self.last, self.first = x, x[0]
        self.log.append(x)
        return self.inner(x)


@pytest.mark.parametrize(
    "use",
    [
        lambda model: model.predict(X),
        lambda model: nn.fit(model, X, Y > 0.5, loss=nn.binary_cross_entropy_with_logits),
        lambda model: [model([Value(1.0), Value(2.0)]) for _ in range(600)],
        lambda model: (model([Value(1.0), Value(2.0)]), nn.fit(model, X, Y, epochs=1)),
    ],
)
@pytest.mark.filterwarnings("ignore:.*adds to Storing.log")
def test_a_stored_input_is_no_weight(use, tmp_path):
    use(model := Storing())
    for twin in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert len(twin.parameters()) == 3
        nn.save(twin, tmp_path / "model")
        assert nn.load(tmp_path / "model", into=Storing()).predict(X) == pytest.approx(
            twin.predict(X)
        )


@pytest.mark.filterwarnings("ignore:.*adds to Custom.block.log")
def test_a_weight_stays_one_when_it_is_passed_as_an_input():
    model = Custom(lambda m, x: m.block(m.code) * x[0], code=[Value(1), Value(2)], block=Storing())
    names = list(model.state_dict())
    model(model.code)
    nn.fit(model, X, Y, epochs=1)
    assert list(model.state_dict()) == names
    assert model.code[0].data != 1.0


def test_forward_may_return_an_iterator():
    layer, (x, y) = nn.Layer(2, 2, "identity", seed=0), data(6, 2, 2)
    listed = assert_engines_agree(
        Custom(lambda m, x: list(map(tanh, m.layer(x))), layer=layer), x, y
    )
    lazy = Custom(lambda m, x: map(tanh, m.layer(x)), layer=layer)
    lazy = assert_engines_agree(
        lazy, x, y, loss=lambda p, t: sum((a - b) ** 2 for a, b in zip(p, t, strict=False)) / 2
    )
    assert lazy.predict(x) == pytest.approx(listed.predict(x))


@pytest.mark.parametrize("forward", [lambda m, x: {0: m.w}, lambda m, x: {m.w}])
def test_forward_may_not_return_a_dict_or_a_set(forward):
    model = Custom(forward, w=Value(1.0))
    for action in (lambda: model.predict(X), lambda: nn.fit(model, X, Y)):
        with pytest.raises(TypeError, match=r"what forward returns .* got a (dict|set)"):
            action()
