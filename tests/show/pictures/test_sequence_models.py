"""What pictures and worked solutions say of a model with many classes and shared weights."""

import pytest

import nn
from autograd_core import Value, dot, draw, explain, total
from tests.show.helpers import texts


@pytest.mark.parametrize(
    ("k", "p", "y"),
    [
        (0, "p₀ = 0.004762, …", "y₀ = 1, …"),
        (11, "…, p₁₁ = 0.05714, …", "…, y₁₁ = 1, …"),
        (19, "…, p₁₉ = 0.09524", "…, y₁₉ = 1"),
    ],
)
def test_of_many_classes_the_true_one_is_shown(k, p, y):
    logits = [Value(float(i)).log() for i in range(1, 21)]  # so pᵢ is (i + 1) / 210
    loss = nn.cross_entropy(logits, k)
    assert {p, y} <= set(texts(draw(loss, wrt=logits[3])))
    assert p in str(explain(loss, logits[3]))


class Scorer(nn.Module):
    def __init__(self):
        self.rows = [[Value(0.1 * i), Value(0.2)] for i in range(30)]

    def forward(self, xs):
        return total(nn.cross_entropy([dot(row, x) for row in self.rows], 2) for x in xs)


def test_a_picture_names_the_weight_and_the_positions_as_the_solution_does():
    model = Scorer()
    loss = model([[1.0, 2.0], [3.0, -1.0]])
    assert {"rows.2.0", "loss#1", "loss#2"} <= set(texts(draw(loss, wrt="rows.2.0")))
    assert "∂loss#2/∂rows.2.0" in str(explain(loss, "rows.2.0"))


def test_a_dot_product_is_written_with_no_bias_unless_it_has_one():
    q, k = [Value(1.0, "q0"), Value(2.0, "q1")], [Value(3.0, "k0"), Value(4.0, "k1")]
    assert "= q0 · k0 + q1 · k1 = 11" in str(explain(dot(q, k).tanh(), "q0"))
    assert "= q0 · k0 + q1 · k1 + 5 = 16" in str(explain(dot(q, k, 5.0).tanh(), "q0"))
    assert "= dot(q0, q1, …, k1) = 110" in str(explain(dot(q * 10, k * 10).tanh(), "q0"))


def test_an_input_with_no_name_near_it_is_written_as_its_number():
    w, x = Value(0.5, "w"), Value(2.0) * Value(3.0) + Value(1.0)
    score = w * x
    score.label = "score"
    assert "∂score/∂w = 7\n" in str(explain(score.tanh(), w))
