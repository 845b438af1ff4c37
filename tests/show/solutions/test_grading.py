"""Marking a worksheet: its names, its forward numbers, and the score."""

import re

import numpy as np
import pytest

import nn
from autograd_core import Value, mark
from tests.show.helpers import texts


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@pytest.fixture
def network():
    model = nn.MLP(2, [2, 2], "sigmoid", "sigmoid")
    model.load_vector([0.15, 0.2, 0.35, 0.25, 0.3, 0.35, 0.4, 0.45, 0.6, 0.5, 0.55, 0.6])
    return model, [0.05, 0.1], [0.01, 0.99], nn.half_squared_error


def loss_of(model, x, target, loss):
    return loss(model(x), target)


def solved(slip=0.0):
    """By hand, to four figures. `slip` is added to h₁.in."""
    first, second = np.array([[0.15, 0.2], [0.25, 0.3]]), np.array([[0.4, 0.45], [0.5, 0.55]])
    h = sigmoid(h_in := first @ [0.05, 0.1] + 0.35 + [slip, 0])
    out = sigmoid(out_in := second @ h + 0.6)
    delta = (miss := out - [0.01, 0.99]) * out * (1 - out)
    back = second.T @ delta
    values = {"h₁.in": h_in[0], "h₁.out": h[0], "ŷ₁.in": out_in[0], "E": miss @ miss / 2}
    grads = {"ŷ₁.out": miss[0], "ŷ₂.in": delta[1], "w₂₁⁽²⁾": delta[1] * h[0], "h₁.out": back[0]}
    grads["w12(1)"] = back[0] * h[0] * (1 - h[0]) * 0.1
    return [{name: f"{x:.4g}" for name, x in both.items()} for both in (grads, values)]


def test_the_diagram_is_a_worksheet_with_every_given_and_no_answer(network):
    sheet = texts(nn.draw(*network, blank=("data", "grad")))
    numbers = {float(x) for x in sheet if re.fullmatch(r"[-\d.]+", x)}
    assert numbers == {*network[0].to_vector(), 0.05, 0.1, 0.01, 0.99, 2}
    assert "E = 0.5 · ((ŷ₁.out − 0.01)² + (ŷ₂.out − 0.99)²)" in sheet
    assert "0.5933" in texts(nn.draw(*network, blank="grad"))
    with pytest.raises(ValueError, match="too large"):
        nn.draw(nn.MLP(9, [9, 1]), [1.0] * 9, blank="data")
    with pytest.raises(ValueError, match="needs a loss"):
        nn.draw(*network[:2], blank="grad")


def test_the_diagrams_names_are_marked(network):
    grads, values = solved()
    marks = mark(loss_of(*network), grads, values=values)
    assert (marks.ok, marks.score, len(marks.answers)) == (True, 1, 9)
    assert "∂E/∂w₁₂⁽¹⁾" in str(marks)


def test_a_forward_slip_costs_one_mark(network):
    grads, values = solved(slip=1.0)
    marks = mark(loss_of(*network), grads, values=values)
    assert [x.verdict for x in marks.answers] == ["wrong"] + ["carried forward"] * 8
    assert (marks.first_wrong, marks.score) == ("h₁.in", 8 / 9)
    grads["ŷ₁.out"] = "-" + grads["ŷ₁.out"]
    marks = mark(loss_of(*network), grads, values=values)
    assert [x.slip for x in marks.answers if x.name == "ŷ₁.out"] == ["sign"]


def test_a_forward_slip_is_carried_through_a_softmax():
    z = [(w := Value(2.0, "w")) * 1.5, Value(1.0)]
    z[0].label = "z"
    marks = mark(nn.cross_entropy(z, 1), {w: 1.5 * sigmoid(-1)}, values={"z": 0})
    assert [x.verdict for x in marks.answers] == ["wrong", "carried forward"]


@pytest.mark.parametrize("name", ["ŷ₁.out", "ŷ₁.in", "layer1.neuron0.out", "layer1.neuron0"])
def test_a_hint_names_only_what_the_sheet_shows(network, name):
    for claimed in (7, 1, -0.7414, 0.3707, 1.4827, 0.5, 0.1868, 0.5496, -0.1385):
        hint = mark(loss_of(*network), {name: claimed}).answers[0].hint
        assert not re.search(r"v\d|layer" if name[0] == "ŷ" else r"v\d", hint), hint


def test_required_answers_and_text():
    a, b = Value(2.0, "a"), Value(-0.5, "b")
    assert mark(a * b, {"a": -0.5}).score == 1
    assert mark(a * b, {"a": -0.5}, required=["a", b]).score == 0.5
    assert mark(a * b, {}).score == 0
    for text in (" -0.5 ", "−0.50", "-1/2", "-0,5", "-5e-1"):
        assert mark(a * b, {"a": text}).ok
    assert mark(a * b, {"a": ""}).answers[0].verdict == "not answered yet"
    for text in ("half", "1,000", "1/0"):
        with pytest.raises(ValueError, match="answer for a must be a number"):
            mark(a * b, {"a": text})
