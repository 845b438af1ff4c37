"""`playground`: what Python refuses, and the page in Chromium, held to Python's numbers."""

import math
import random

import numpy as np
import pytest
import scipy.special
from hypothesis import assume, given, settings
from numpy.testing import assert_allclose
from playwright.sync_api import expect

import autograd_core as ag
import nn
from autograd_core import Value, playground
from autograd_core.show.text import number
from autograd_core.testing import expressions

pytestmark = pytest.mark.filterwarnings("ignore::autograd_core.NonFiniteWarning")
bessel = ag.primitive(scipy.special.j0, lambda x, out: -scipy.special.j1(x), name="bessel")


@pytest.mark.parametrize(
    ("f", "x", "message"),
    [
        (lambda x: math.sin(x), 1.0, "without Python"),
        (lambda x: x * random.random(), 1.0, "without Python"),
        (lambda x: bessel(x), 1.0, "bessel cannot run in a page"),
        (lambda x: sum([x] * 200), 1.0, "at most 120"),
        (lambda x: sum([x] * 6000), 1.0, "at most 5,000"),
        (ag.total, [1.0] * 17, "from 1 to 16"),
        (lambda x: x, math.nan, "finite"),
        (lambda x: 2.0, 1.0, "does not depend on x"),
        (lambda x: x, [1.0, 2.0], "one number"),
        (Value(1.0), 1.0, "needs a function"),
    ],
)
def test_refusals(f, x, message):
    with pytest.raises((TypeError, ValueError), match=message):
        playground(f, x)


def move_to(frame, point):
    for field, x in zip(frame.locator("#sliders .number").all(), point, strict=True):
        field.fill(repr(x))
        field.press("Enter")


def grads_on(frame):
    labels = frame.locator(".node").evaluate_all("all => all.map(x => x.ariaLabel)")
    return {label.rpartition(": value")[0]: label.rpartition("grad ")[2] for label in labels}


@pytest.mark.parametrize("branches", [False, True])
def test_generated_graphs(tab, branches):
    """Through the page's own `evaluate`, which has the digits that the picture rounds away."""
    points = [[0.7, -0.4], [0.6, -0.3], [-1.3, 0.9], [2.5, 1.75]]
    compared = []

    @settings(max_examples=15)
    @given(expressions(branches=branches))
    def check(f):
        assume(isinstance(f([Value(x) for x in points[0]]), Value))
        tab.goto("about:blank")
        html = playground(f, points[0]).html
        tab.set_content(html.replace("</script>", "window.at = evaluate;</script>"))
        for point, got in zip(points, tab.evaluate("all => all.map(at)", points), strict=True):
            if got["guard"]:
                assert branches and point != points[0] and np.isnan(got["all"]).all()
            else:
                expected = np.hstack(ag.value_and_grad(f)(point))
                assert_allclose([got["loss"], *got["gradient"]], expected, rtol=1e-9, atol=1e-13)
                compared.append(point)

    check()
    assert all(point in compared for point in points)


def test_composites_where_labels_and_closed_over_values(visit):
    weight, name = Value(0.5, "weight"), "</script><b>&"
    doubled, weight.grad = 2 * weight, 7.0

    def f(p):
        a, b = p[name], p["b"]
        loss = nn.cross_entropy([a, a, b * doubled], 0) + nn.softmax([a, b])[1]
        return loss + ag.where(b > 0, b.sqrt(), b * b)

    frame = visit(playground(f, {name: 1.0, "b": 2.0}), in_notebook=True)
    assert (weight.data, weight.grad) == (0.5, 7.0)
    assert frame.locator(".name").all_inner_texts() == [name, "b"]
    move_to(frame, [0.3, -1.5])
    leaves = {name: Value(0.3), "b": Value(-1.5)}
    expected = ag.gradients(f(leaves), [*leaves.values(), weight])
    assert [grads_on(frame)[x] for x in (name, "b", "weight")] == list(map(number, expected))


def test_choosing_descent_and_divergence(visit, tab):
    frame = visit(playground(lambda p: p["a"] * p["a"] + p["b"] ** 2, {"a": 1.0, "b": 2.0}))
    assert frame.evaluate("document.documentElement.scrollHeight") <= 768
    assert frame.inner_text("#sum").count("upstream 1 × local 1") == 2
    frame.tap("#n1")
    assert "∂f/∂b" in frame.inner_text("#sum") and "local 4" in frame.inner_text("#sum")
    tab.keyboard.press("End")
    assert "∂f/∂f" in frame.inner_text("#sum")
    frame.click("#n0")
    assert "∂f/∂a" in frame.inner_text("#sum")
    frame.fill("#rate", "0.25")
    frame.click("#step")
    assert frame.inner_text("#result") == "f = 1.25"
    frame.fill("#rate", "100")
    frame.click("#run")
    frame.wait_for_selector("#status:has-text('Diverged')")
    frame.click("#reset")
    assert frame.inner_text("#result") == "f = 5"
    frame.click("#step")
    assert frame.inner_text("#result") == "f = 3.2"  # at a rate that Reset found


def test_another_branch_shows_no_numbers(visit):
    def f(x):
        return 3 * x if x > 0 else x * x

    page = playground(f, 0.2)
    assert __file__ not in page.html
    frame = visit(page, size=(390, 780))
    assert frame.evaluate("document.documentElement.scrollWidth") <= 390
    frame.click("#step")
    place = f"line {f.__code__.co_firstlineno + 1} of test_playground.py"
    assert f"branch at {place}." in frame.inner_text("#status")
    assert frame.inner_text("#result") == "f = ?" and set(grads_on(frame).values()) == {"?"}
    move_to(frame, [2.0])
    assert frame.inner_text("#result") == "f = 6"


def test_a_small_graph_and_long_names_are_whole_on_a_phone(visit):
    name = "the_weight_of_the_only_input"
    page = playground(lambda p: (ag.sigmoid(p[name] * 3 + p["b"]) - 1) ** 2, {name: 0.5, "b": -1})
    frame = visit(page, size=(390, 844))
    expect(frame.locator("#picture .graph")).to_be_in_viewport(ratio=0.99)
    expect(frame.locator("#sliders")).to_be_in_viewport(ratio=0.99)
    for part in frame.locator("#picture.cropped, .name, h1, h2").all():
        assert part.evaluate("x => x.id !== 'picture' && x.scrollWidth <= x.clientWidth")


def test_two_on_one_page_keep_apart(tab):
    tab.set_content(2 * playground(lambda x: x * x, 3.0)._repr_html_())
    first, second = tab.frames[1:]
    move_to(first, [2.0])
    assert [x.inner_text("#result") for x in (first, second)] == ["f = 4", "f = 9"]
