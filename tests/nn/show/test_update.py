import numpy as np
import pytest

import nn
from autograd_core import Value
from tests.models import Custom, data, mazur, weights_of
from tests.nn.show.networks import state_of


def curve():
    return Custom(lambda m, x: m.a * (m.k * x[0]).tanh() + m.a, a=Value(0.5, "a"), k=Value(2.0))


@pytest.mark.parametrize(
    "make, X, y, loss",
    [
        (lambda: nn.MLP(3, [4, 2], "tanh", seed=0), *data(7, 3, 2), nn.mse),
        (lambda: nn.MLP(2, [3, 3], seed=0), data(4, 2, 1)[0], [0, 2, 1, 2], nn.cross_entropy),
        (lambda: nn.Perceptron(2, seed=0), [[0, 1], [1, 1]], [1, 0], nn.half_squared_error),
        (curve, [0.1, 0.5, -1], [1, 2, 3], lambda p, t: abs(p - t)),
    ],
)
def test_it_is_one_batch_update_of_fit_and_changes_nothing(make, X, y, loss):
    model = make()
    for weight in model.parameters():
        weight.grad = 7.0
    before = state_of(model)
    update = nn.explain_step(model, X, y, loss, lr=0.3)
    assert state_of(model) == before
    _, old, gradient, step, new = map(np.array, zip(*update.rows, strict=True))
    assert old.tolist() == weights_of(model).tolist()
    assert step == pytest.approx(-0.3 * gradient, rel=1e-15)
    options = {"loss": loss, "method": "batch", "lr": 0.3, "epochs": 1, "engine": "eager"}
    assert update.before == pytest.approx(nn.fit(model, X, y, **options).loss[0], rel=1e-14)
    assert new == pytest.approx(weights_of(model), rel=1e-14)
    assert update.after == pytest.approx(nn.fit(model, X, y, **options).loss[0], rel=1e-14)


def test_mazurs_update_in_text_and_html():
    model, x, target = mazur()
    model.layers[1].neurons[0].w[0].label = "<w5>"
    update = nn.explain_step(model, [x], [target], nn.half_squared_error, lr=0.5)
    assert "<w5> 0.4 0.082167 -0.041084 0.358916" in " ".join(str(update).split())
    assert "&lt;w5&gt;" in update._repr_html_()
    assert update._repr_html_().count("<tr>") == 13
    assert update.before == pytest.approx(0.298371109, abs=1e-9)


def test_other_modules_weights_go_by_label_or_path():
    assert [row.name for row in nn.explain_step(curve(), [1], [2]).rows] == ["a", "k"]


def test_a_large_model_shows_its_largest_steps():
    update = nn.explain_step(nn.MLP(10, [10, 1], seed=0), *data(3, 10, 1))
    largest = sorted(update.rows, key=lambda row: -abs(row.step))[:20]
    assert {line.split()[0] for line in str(update).split("\n")[2:-2]} == {r.name for r in largest}
    assert "all 121 weights" in str(update)


def test_a_step_that_overshoots_says_so():
    assert "smaller lr" in str(nn.explain_step(nn.Neuron(1, "identity", seed=0), [1], [5], lr=9))


def test_the_weights_come_back_if_the_loss_fails_after_the_step():
    model = nn.Neuron(1, "identity", seed=0)
    before = state_of(model)

    def loss(p, t):
        if p.data > 5:
            raise OverflowError
        return (p - t) ** 2

    with pytest.raises(OverflowError):
        nn.explain_step(model, [1], [4], loss, lr=10)
    assert state_of(model) == before


def test_an_update_is_saved_as_a_solution_is(tmp_path):
    line = nn.Neuron(1, "identity")
    line.w = [1.0]
    line.w[0].label = "<a_b>"
    update = nn.explain_step(line, [[2.0]], [3.0], lr=0.05)
    for suffix in ("txt", "html", "tex"):
        update.save(tmp_path / f"step.{suffix}")
    assert (tmp_path / "step.txt").read_text("utf-8") == f"{update}\n"
    assert "&lt;a_b&gt;" in (tmp_path / "step.html").read_text("utf-8")
    assert r"\_\text{b}{>}} & 1 & -4 & 0.2 & 1.2" in (tmp_path / "step.tex").read_text("ascii")
    with pytest.raises(ValueError, match=".tex, .html or .txt"):
        update.save(tmp_path / "step.pdf")
