import math
from graphlib import TopologicalSorter
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import autograd_core as ag
import nn
from autograd_core import Value, draw
from autograd_core.show.graph import Graph
from autograd_core.show.pictures.cells import NUMBER_SIZE
from autograd_core.show.pictures.overview import choose_view
from autograd_core.show.pictures.picture import scale_on_a_slide
from autograd_core.show.text import number
from tests.show.helpers import boxes, mazur_loss, texts


def fits_a_slide(picture):
    return NUMBER_SIZE * scale_on_a_slide(picture) >= 17  # pixels of type


def left_to_right(picture, start):
    found = ElementTree.fromstring(picture.svg).findall(".//{*}g[@class='node']//{*}text")
    return [x.text for x in sorted(found, key=lambda x: float(x.get("x"))) if x.text[0] == start]


def recurrence(label, steps=20):
    w, u, states = Value(0.9, "w"), Value(0.5, "u"), [Value(0.1, "initial")]
    for t in range(1, steps + 1):
        states.append(ag.tanh(w * states[-1] + u * math.sin(t)))
        states[-1].label = label and label.format(t)
    return states


def shared_layer(width, steps=20):
    layer, h = nn.Layer(width + 1, width, activation="tanh", seed=0), [0.0] * width
    for t in range(steps):
        h = list(np.ravel(layer([*h, math.sin(t)])))
    return nn.mse(h, [1.0] * width)


LABELS = st.sampled_from([None, None, None, "h", "h1", "a.x", "a.y", "b.x", "a.n0.in", "b.n1.out"])
OPERATIONS = st.tuples(st.integers(0, 3), st.integers(1, 4), st.integers(1, 40), LABELS)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    body=st.lists(OPERATIONS, min_size=1, max_size=25),
    repeats=st.integers(1, 12),
    depth=st.sampled_from([None, None, 0, 1, 2]),
    wrt=st.none() | st.integers(0, 300),
)
@example(body=[(1, 1, 1, "a.x"), (1, 1, 1, "b.x"), (1, 1, 1, "a.y")] * 2, repeats=1, depth=1, wrt=0)
def test_folding_makes_no_cycle_and_keeps_the_chain_rule(body, repeats, depth, wrt):
    nodes = [Value(0.3, "x")]
    for kind, near, far, label in body * repeats:
        a, b = nodes[-min(near, len(nodes))], nodes[far % len(nodes)]
        nodes.append([a * Value(0.7, label), a.tanh(), 0.5 * (a + b), a.sin() * b.cos()][kind])
        nodes[-1].label = label
    graph = Graph(nodes[-1], "draw")
    target = None if wrt is None else graph.order[wrt % len(graph.order)]
    view = choose_view(graph, depth, target)

    sinks = {box: [x.sink for x in view.arrows if x.source is box] for box in view.boxes}
    TopologicalSorter(sinks).prepare()  # raises on a cycle
    shown = {node for box in view.boxes for node in box.nodes}
    assert shown >= (set(graph.order) if target is None else graph.downstream_of([target]))
    for box in view.boxes:
        arrows = [arrow for arrow in view.arrows if arrow.source is box]
        if arrows and all(arrow.slope is not None for arrow in arrows):
            arriving = sum(x.slope * graph.grads[next(iter(x.sink.outputs))] for x in arrows)
            assert arriving == pytest.approx(graph.grads[next(iter(box.outputs))])


@pytest.mark.parametrize(("label", "name"), [(None, "step {}"), ("h", "step {}"), ("h{}", "h{}")])
@pytest.mark.parametrize("wrt", [None, "w"])
def test_a_recurrence_is_a_chain_in_time_order(label, name, wrt):
    states = recurrence(label)
    picture = draw(states[-1], wrt)
    titles = [name.format(t) for t in (1, 2, 3, 17, 18, 19, 20)]
    titles[2:4] = [f"{titles[2]} to {titles[3]}"]
    assert left_to_right(picture, name[0]) == titles
    assert fits_a_slide(picture)
    through_the_middle = math.prod(0.9 * (1 - h.data**2) for h in states[3:18])
    assert {number(through_the_middle), number(states[17].data)} <= set(texts(picture))


def test_a_step_in_the_middle_shows_when_asked_for():
    y = recurrence("h{}")[-1]
    assert {"h3 to h9", "h10", "h11 to h17"} <= set(texts(draw(y, wrt="h10")))
    assert "h20 = tanh(w · h19 + u · 0.9129)" in texts(draw(y))


def test_layers_written_by_hand_are_not_taken_for_a_loop():
    h = [0.5, -1.0, 2.0]
    for layer in range(4):
        h = [
            sum(Value(0.3, f"w{layer}{j}{i}") * x for i, x in enumerate(h)).tanh() for j in range(3)
        ]
    shown = texts(draw(h[0], wrt="w000"))
    assert any(text.endswith("off the paths from w000") for text in shown)


def test_a_depth_shows_a_loop_node_by_node():
    assert boxes(draw(recurrence(None)[-1], depth=1)) == 83


@pytest.mark.parametrize("width", [1, 3, 16])
def test_a_shared_layer_is_a_chain_in_time_order(width):
    picture = draw(shared_layer(width))
    titles = [x for x in left_to_right(picture, "s") if x.startswith("step")]
    assert (titles[0], titles[-1]) == ("step 1", "step 20")
    assert titles == sorted(titles, key=lambda title: int(title.split()[1]))
    assert fits_a_slide(picture)


def test_a_depth_gives_each_call_of_a_shared_layer_its_boxes():
    titles = left_to_right(draw(shared_layer(2, steps=3), depth=1), "n")
    assert [title[-2:] for title in titles if "#" in title] == ["#1", "#1", "#2", "#2", "#3", "#3"]


@pytest.mark.parametrize("sizes", [(784, 30), (64, 32)])
def test_a_big_network_follows_one_weights_chain_rule(sizes):
    model = nn.MLP(sizes[0], [sizes[1], 10], "sigmoid", output="sigmoid", seed=0)
    x = np.linspace(0, 1, sizes[0])
    loss = nn.mse(model(x), np.eye(10)[3])
    picture = draw(loss, wrt="layer0.neuron3.w40")
    loss.backward()
    weight = next(w for w in model.parameters() if w.label == "layer0.neuron3.w40")
    shown = texts(picture)
    assert {weight.label, "layer0.neuron3.in", "layer0.neuron3.out", "5 more"} <= set(shown)
    assert {number(x[40]), number(weight.grad)} <= set(shown)
    assert sum(text.startswith("layer1.") for text in shown) == 10
    assert fits_a_slide(picture)


def test_the_2_2_2_network_fits_a_slide_with_every_weight():
    model, loss = mazur_loss()
    assert {weight.label for weight in model.parameters()} <= set(texts(draw(loss)))
    assert fits_a_slide(draw(loss))


def test_depth_folds_by_layer_and_neuron():
    _, loss = mazur_loss()
    assert {"layer0", "layer1"} <= set(texts(draw(loss, depth=1)))
    # An arrow into a folded neuron goes through its activation: 0.4 × 0.1868.
    assert {"layer1.neuron0", "0.07473"} <= set(texts(draw(loss, depth=2)))
    assert "layer1.neuron0.w1" in texts(draw(loss))
    assert "0.5*x" in texts(draw(Value(1.0, "0.5*x") + 1, depth=1))


def test_an_activations_insides_fold_into_its_neuron():
    out = nn.MLP(2, [3, 1], activation=lambda u: u * ag.sigmoid(2 * u), seed=0)([1, 2])
    assert boxes(draw(out, depth=2)) == 5


@pytest.mark.slow
def test_big_graphs_stay_readable():
    model = nn.MLP(784, [30, 10], "sigmoid", seed=0)
    loss = nn.mse(model(np.linspace(0, 1, 784)), np.eye(10)[3])
    assert boxes(draw(loss)) <= 6
    assert "layer0.neuron3.w5" in texts(draw(loss, wrt="layer0.neuron3.w5"))
    assert boxes(draw(loss, depth=3)) <= 200
    y = Value(1.0, "x")
    for _ in range(100_000):
        y = y + 1
    assert {"x", "step 3 to step 99997", "step 100000"} <= set(texts(draw(y)))
    assert boxes(draw(ag.total(Value(1.0, f"x{i}") for i in range(5000)))) <= 20
