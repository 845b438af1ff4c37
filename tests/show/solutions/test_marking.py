import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nn
from autograd_core import Value, gradients, mark
from autograd_core.show.graph import Graph
from autograd_core.testing import expressions
from tests.models import mazur


def named(label, node):
    node.label = label
    return node


def circuit():
    """The sigmoid neuron of Stanford's CS231n notes, gate by gate."""
    w0, x0, w1, x1, w2 = map(Value, [2, -1, -3, -2, -3], ["w0", "x0", "w1", "x1", "w2"])
    s = named("s", w0 * x0 + w1 * x1 + w2)
    d = named("d", named("e", named("n", s * -1).exp()) + 1)
    return named("f", 1 / d)


def mazur_loss():
    model, x, target = mazur()
    return nn.half_squared_error(model(x), target)


def shown_gradients(y):
    graph = Graph(y, "a test")
    return {graph.original(node): slope for node, slope in graph.grads.items()}


def verdicts(report):
    return {answer.name: answer.slip or answer.verdict for answer in report.answers}


def test_rounding_on_the_way_is_allowed_for():
    answers = {"d": -0.53, "n": -0.20, "s": 0.20, "w0": -0.20, "x0": 0.40, "x1": -0.60}
    report = mark(circuit(), answers, digits=2)
    assert report.ok and report and report.first_wrong is None
    assert not mark(circuit(), {"x0": 0.41}, digits=2).ok
    assert verdicts(mark(circuit(), {"x0": 0.40})) == {"x0": "rounding"}
    assert mark(circuit(), {"x0": 0.393}).ok
    assert not mark(circuit(), {"x0": 0.393}, digits=4).ok


def test_a_new_mistake_is_told_from_one_carried_forward():
    report = mark(circuit(), {"w0": 0.197, "x0": -0.197, "s": -0.197, "d": 0.534, "f": 1})
    assert (report.ok, report.first_wrong) == (False, "d")
    assert list(verdicts(report).items()) == [
        ("f", "right"),
        ("d", "sign"),
        ("s", "carried forward"),
        ("x0", "missed local derivative"),
        ("w0", "carried forward"),
    ]


def test_one_slip_at_a_node_that_was_left_out_counts_once():
    report = mark(circuit(), {"w0": -0.534, "x0": 1.07, "x1": -1.60})
    assert list(verdicts(report).values()) == ["missed local derivative", *["carried forward"] * 2]
    assert "∂e/∂n" in report.answers[0].hint


@pytest.mark.parametrize(
    ("label", "claimed", "slip"),
    [
        ("layer1.neuron0.w0", 0.0822, "right"),
        ("layer1.neuron0.w0", -0.0822, "sign"),  # target − out
        ("layer1.neuron0.w0", 0.7414 * 0.5933, "missed local derivative"),
        ("layer1.neuron0.w1", 0.1385 * 0.45, "wrong local derivative"),  # w for its input
        ("layer1.neuron0.in", 0.7414 * 1.1059 * (1 - 1.1059), "wrong local derivative"),
        ("layer1.neuron0.in", 0.1868, "missed upstream gradient"),
        ("layer1.neuron0.out", 0.751, "rounding"),
        ("layer0.neuron0.in", 0.3775, "value for gradient"),
        ("layer0.neuron0.out", 0.0554, "= for +="),
        ("layer0.neuron0.out", -0.0190, "missed path"),
        ("layer0.neuron0.out", 0.0554 + 0.0190, "sign"),
        ("layer0.neuron0.w0", 0.000439, "right"),
        ("layer0.neuron0.w0", 0.0554 * 0.2413 * 0.05, "= for +="),
        ("layer0.neuron0.w0", 0.0, "wrong"),
        ("layer0.neuron0.w0", math.nan, "wrong"),
        ("layer0.neuron0.w0", math.inf, "wrong"),
    ],
)
def test_slips_on_mazurs_network(label, claimed, slip):
    assert verdicts(mark(mazur_loss(), {label: claimed})) == {label: slip}


def test_forks_and_products():
    x, w = Value(3.0, "x"), Value(5.0, "w")
    assert verdicts(mark(x + x, {x: 1})) == {"x": "= for +="}
    assert verdicts(mark(x * 2 + x * 7 + x * 20, {x: 22})) == {"x": "missed path"}
    assert verdicts(mark(x * w * 2, {x: 6})) == {"x": "wrong local derivative"}
    assert mark(x * 0.1 + x * 0.2 - x * 0.3, {x: 0}).ok
    assert not mark(x * 1e-20, {x: 0}).ok
    assert not mark((-x).relu(), {x: 1e-9}).ok
    assert mark(Value(0.0, "z").sqrt(), {"z": math.inf}).ok


def test_blanks_are_neither_ok_nor_wrong():
    for answers in ({}, {"s": None}, {"s": ..., "d": -0.534}):
        report = mark(circuit(), answers)
        assert (report.ok, report.first_wrong) == (False, None)
        assert "not answered yet" in repr(report).lower()


def test_the_report_keeps_the_solution_back_and_labels_as_text():
    x = Value(2.0, "<b>$x$")
    report = mark(x * 0.617, {x: 5})
    assert report.first_wrong == "<b>$x$" and x.grad == 0
    assert "617" not in repr(report) + report._repr_html_()
    assert "&lt;b&gt;" in report._repr_html_()


def test_keys_may_be_nodes_or_a_pictures_names_around_a_composite():
    logits = [Value(1.0), Value(2.0), Value(0.5)]
    loss = nn.cross_entropy(logits, 0)
    slopes = gradients(loss, logits)
    assert mark(loss, {loss: 1, **dict(zip(logits, slopes, strict=True))}).ok
    assert mark(loss, {"v1": slopes[0], "v2": -slopes[1]}).first_wrong == "v2"


def test_bad_answers_are_explained():
    x = Value(2.0, "x")
    for answers, error, words in [
        ([1.0], TypeError, "must be a dict"),
        ({0: 1.0}, TypeError, "a Value or a label"),
        ({"X": 1.0}, ValueError, "no node is labelled 'X'"),
        ({Value(2.0, "x"): 1.0}, ValueError, "not computed from"),
        ({x: 1.0, "x": 2.0}, ValueError, "twice"),
        ({x: [4]}, TypeError, "the answer for x"),
    ]:
        with pytest.raises(error, match=words):
            mark(x * x, answers)


@settings(max_examples=60, derandomize=True)
@given(expressions(), st.integers(1, 6), st.data())
def test_rounded_gradients_pass_and_a_planted_mistake_is_found(f, digits, data):
    y = f([Value(0.7), Value(-1.3)]) * Value(1.5)
    grads = shown_gradients(y)
    answers = {node: float(f"{slope:.{digits}g}") for node, slope in grads.items()}
    assert mark(y, answers, digits).ok
    node = data.draw(st.sampled_from([x for x in grads if 1e-6 < abs(grads[x]) < 1e6]))
    node.label = "planted"
    assert mark(y, answers | {node: -3 * grads[node]}, digits).first_wrong == "planted"


def test_a_path_that_brings_back_nothing_explains_no_answer():
    x = Value(-2.0, "x")
    gate = named("g", x.relu())
    for y in (gate + x, x * 3 + gate, gate + x * 3 + x * 4):
        [answer] = mark(y, {x: 0}).answers
        assert (answer.verdict, answer.slip) == ("wrong", None)
        assert "g's gradient × ∂g/∂x" in answer.hint
    assert verdicts(mark(gate + x * 3 + x * 4, {x: 3})) == {"x": "= for +="}


def test_the_method_is_not_circular_and_says_what_an_unlabelled_node_is():
    x = Value(1.5, "x")
    assert "one local derivative" in mark(x**4, {x: 15}).answers[0].hint
    assert "v1 is the result of the sin step" in mark(x.sin() * 3, {x: 15}).answers[0].hint


def test_one_of_three_equal_paths_is_not_taken_for_a_wrong_sign():
    w = Value(2.0, "w")
    assert "kept one" in str(mark(w * 20 + w * 20 + w * 20, {"w": 20}))
