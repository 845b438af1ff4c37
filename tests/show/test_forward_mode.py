import math

import pytest

import autograd_core as ag
import nn
from autograd_core import Value, draw, explain, stepper
from autograd_core.show.graph import Graph
from tests.show.helpers import mazur_loss, texts

VIEWERS = [draw, explain, stepper]


def textbook():
    """The example of Baydin and others, "Automatic differentiation in machine learning"."""
    a, b = Value(2.0, "a"), Value(5.0, "b")
    return a, b, ag.log(a) + a * b - ag.sin(b)


def tangents(picture):
    words = texts(picture)
    return sorted(words[i + 1] for i, word in enumerate(words) if word == "tangent")


def test_a_picture_shows_tangents_in_place_of_gradients():
    a, b, y = textbook()
    picture = draw(y, a, mode="forward")
    assert tangents(picture) == ["0", "0", "0.5", "1", "5", "5.5", "5.5"]
    assert "grad" not in picture.svg
    assert "tangent = ∂node/∂a" in picture.svg
    assert "1.7163" in tangents(draw(y, "b", mode="forward"))  # 2 − cos 5
    assert "5.5" not in texts(draw(y, a, mode="forward", blank=["tangent"]))
    assert a.grad == b.grad == 0


def test_each_tangent_is_what_reverse_mode_gives_from_that_node():
    model = nn.MLP(2, [2, 3], "tanh", seed=0)
    graph = Graph(nn.cross_entropy(model([0.5, -1.0]), 1), "draw", "layer0.neuron1.w0", "forward")
    assert sum(map(bool, graph.carried.values())) > 5
    for node, tangent in graph.carried.items():
        assert tangent == pytest.approx(explain(graph.original(node), graph.wrt).value, rel=1e-12)


def test_a_solution_goes_from_the_input_to_the_output():
    x = Value(3.0, "x")
    square = x * x
    square.label = "s"
    assert str(explain(square * x, x, mode="forward")).splitlines()[-2:] == [
        "∂s/∂x = x + x = 6",
        "∂y/∂x = ∂y/∂x[direct] + ∂y/∂s · ∂s/∂x = s + x · ∂s/∂x = 9 + 3 × 6 = 27",
    ]
    assert "= ∂s/∂x · ∂y/∂s" in str(explain(square.sin(), x, by="paths", mode="forward"))
    assert "∂x/∂x = 1" in str(explain(x, x, mode="forward"))


def test_the_stepper_makes_one_pass():
    a, _, y = textbook()
    frames = stepper(y, a, mode="forward").frames
    assert [x.caption.split()[0] for x in frames] == ["Start", *["Forward:"] * 5, "Result"]
    assert tangents(frames[0]) == ["0", "1", *"?????"]
    assert tangents(frames[-1]) == tangents(draw(y, a, mode="forward"))
    assert frames[2].caption.endswith("= 5 × 1 + 2 × 0 = 5")
    assert "v4 does not depend on a" in frames[4].caption
    assert "∂y/∂a = 5.5, the tangent of y" in frames[-1].caption
    assert "∂y/∂a = 5.5, the grad of a" in stepper(y, a).frames[-1].caption


def test_the_seed_may_be_an_interior_node():
    frames = stepper(textbook()[2], "v2", mode="forward").frames
    assert frames[2].caption.endswith("The seed is ∂v2/∂v2 = 1.")
    assert tangents(frames[-1]) == [*"0000111"]


def test_a_folded_box_shows_its_largest_tangent():
    assert "max |tangent|" in texts(
        draw(mazur_loss()[1], "layer0.neuron0.w0", depth=1, mode="forward")
    )


def test_a_limit_is_not_taken_for_zero():
    x = Value(0.0, "x")
    graph = Graph(ag.cos(ag.sqrt(x)), "draw", x, "forward")
    assert math.isnan(graph.carried[graph.output])


@pytest.mark.parametrize("viewer", VIEWERS)
def test_bad_arguments_are_named(viewer):
    a, _, y = textbook()
    with pytest.raises(ValueError, match="forward mode .* needs wrt"):
        viewer(y, None, mode="forward")
    with pytest.raises(ValueError, match='"reverse" or "forward", got \'backward\''):
        viewer(y, a, mode="backward")


def test_the_stepper_refuses_an_unrelated_input():
    with pytest.raises(ValueError, match="does not depend on"):
        stepper(textbook()[2], Value(1.0), mode="forward")


@pytest.mark.parametrize("viewer", VIEWERS)
def test_another_librarys_node_is_called_that(viewer):
    theirs = type("Value", (), {"__module__": "micrograd.engine", "backward": None})()
    a, _, y = textbook()
    for arguments in [(theirs, a), (y, theirs)]:
        with pytest.raises(TypeError, match=r"micrograd\.engine\.Value, .* another library's"):
            viewer(*arguments)
