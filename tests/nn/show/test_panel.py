"""The network panel of nn.playground, in a real browser."""

import numpy as np
import pytest

import nn
from autograd_core import Value
from autograd_core.show.text import number
from nn.show.names import Names, layers_of
from nn.show.panel import Panel

FRAME = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
ROWS = """[...document.querySelectorAll(".net-inspector tbody tr")].map(
    row => [...row.cells].map(cell => cell.querySelector("input")?.value ?? cell.textContent))"""
PIXELS = """id => {
    const canvas = document.querySelector(".net-diagram canvas");
    const [a, b] = [canvas, document.getElementById(id)].map(x => x.getBoundingClientRect());
    const pen = canvas.getContext("2d"), side = b.height - 30; // less the words
    return [[0.15, 0.5], [0.85, 0.5], [0.5, 0.15], [0.5, 0.85]].map(([x, y]) =>
        [...pen.getImageData(b.x - a.x + x * side, b.y - a.y + 15 + y * side, 1, 1).data]);
}"""


def problem(n_in, sizes):
    rng = np.random.default_rng(0)
    model = nn.MLP(n_in, sizes, "tanh", seed=1)
    return model, rng.uniform(-2, 2, (12, n_in)), rng.uniform(-1, 1, (12, sizes[-1]))


def text(page, id):
    page.evaluate(FRAME)
    return page.text_content(f"#net-{id}")


def enter(field, words):
    field.fill(words)
    field.press("Enter")


def loss_of(model, x, y):
    return number(np.mean((model.predict([x]).ravel() - y) ** 2))


def check_neuron(page, model, x, y, c, i):
    layers = nn.explain_layers(model, x, y)
    layer, inputs = layers[c - 1], [*(layers[c - 2].h if c > 1 else x), 1.0]
    shown = [text(page, id) for id in ("in", "out", "error")]
    assert shown == [number(layer.u[i]), number(layer.h[i]), number(layer.H[i])]
    names, neuron = Names(layers_of(model, "")), model.layers[c - 1].neurons[i]
    weights, gradients = [*neuron.w, neuron.b], [*layer.G[:, i], layer.H[i]]
    expected = {
        names.weight(c, i, j): [number(w.data), f"{number(layer.H[i])} × {number(h)}", number(g)]
        for j, (w, h, g) in enumerate(zip(weights, inputs, gradients, strict=True))
    }
    rows = page.evaluate(ROWS)
    for name, *cells in rows:
        assert cells == expected[name]
    return [row[0] for row in rows]


def test_numbers_are_those_of_explain_layers_and_follow_edits(visit, tab):
    model, X, y = problem(2, [3, 2])
    page = visit(nn.playground(model, X, y))
    page.click("#net-next")
    for c, i in [(2, 0), (2, 1), (1, 0), (1, 1), (1, 2)]:
        page.click(f"#net-unit-{c}-{i}")
        assert len(check_neuron(page, model, X[1], y[1], c, i)) == (3 if c == 1 else 4)
    neuron, before = model.layers[0].neurons[2], text(page, "loss")
    assert before == loss_of(model, X[1], y[1])

    bias = page.get_by_label("b₃⁽¹⁾", exact=True).last
    bias.fill("−0.75")
    bias.press("ArrowUp")
    neuron.b = -0.65
    assert text(page, "loss") == loss_of(model, X[1], y[1]) != before
    page.locator("#net-slider").fill("1.5")
    neuron.b = 1.5
    check_neuron(page, model, X[1], y[1], 1, 2)
    bias.fill("<b>lots")
    bias.press("Enter")
    assert "needs a number such as -0.5, not “<b>lots”" in page.text_content("#complaint")
    check_neuron(page, model, X[1], y[1], 1, 2)

    start, end = (page.locator(f"#net-unit-{id}").bounding_box() for id in ("1-0", "2-0"))
    middles = [box["y"] + box["height"] / 2 for box in (start, end)]
    tab.touchscreen.tap((start["x"] + start["width"] + end["x"]) / 2, sum(middles) / 2)
    assert page.text_content("tr.chosen th") == "w₁₁⁽²⁾"

    page.click("#net-gradients")
    errors = nn.explain_layers(model, X[1], y[1])[0].H
    assert page.text_content("#net-unit-1-1 span") == number(errors[1], 2)


def test_tiles_and_lines_have_the_colours_of_their_signs(visit):
    neuron = nn.Neuron(2, "identity")
    neuron.w = [1.0, 0.0]
    neuron.w[1].label = "<i>mine</i>"
    page = visit(nn.playground(neuron, [[1, 1], [-1, -1]], [5, 0]))

    def is_blue(id="net-unit-1-0"):
        page.evaluate(FRAME)
        return [blue > red for red, _, blue, _ in page.evaluate(PIXELS, id)]

    def line_is_blue():
        return page.evaluate("""() => {
            const canvas = document.querySelector(".net-diagram canvas");
            const [a, b, c] = [canvas, ...["0-0", "1-0"].map(x => document.getElementById(
                "net-unit-" + x))].map(x => x.getBoundingClientRect());
            const [x, y] = [(b.right + c.x) / 2, (b.top + b.bottom + c.top + c.bottom) / 4];
            const [red, , blue] = canvas.getContext("2d").getImageData(x - a.x, y - a.y, 1, 1).data;
            return blue > red;
        }""")

    assert is_blue()[:2] == [False, True] and line_is_blue()
    page.click("#net-gradients")
    assert not line_is_blue()  # the output is too low, so a larger weight lowers the loss
    fields = page.locator(".net-inspector td input")
    enter(fields.nth(0), "0")
    enter(fields.nth(1), "2")
    assert is_blue()[2:] == [True, False]
    assert page.text_content("tr.chosen th") == "<i>mine</i>"

    enter(fields.nth(0), "1e308")
    enter(fields.nth(1), "1e308")
    assert (text(page, "in"), text(page, "loss")) == ("inf", "inf")


@pytest.mark.parametrize("size", [(1366, 768), (390, 800)])
def test_a_large_network_shows_less_and_says_so(visit, size):
    model, X, y = problem(20, [12, *[2] * 12, 1])
    page = visit(nn.playground(model, X, y), size)
    assert "of 14" in text(page, "bar")
    while page.get_attribute("#net-earlier", "aria-disabled") == "false":
        page.press("#net-earlier", "Enter")
    page.press("#net-unit-1-0", "Enter")
    assert "of 20" in text(page, "heading-0")
    seen = set()
    for _ in range(10):
        seen.update(check_neuron(page, model, X[0], y[0], 1, 0))
        page.press("#net-heading-0", "Enter")
        if len(seen) == 21:
            break
    assert len(seen) == 21
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_panel_follows_training_and_reset(visit):
    model, X, y = problem(1, [3, 1])
    page = visit(nn.playground(model, X, y, method="batch", lr=0.1))
    first = text(page, "loss")
    enter(page.locator(".net-inspector td input").first, "1e6")
    assert text(page, "loss") != first
    page.click("#reset")
    page.wait_for_selector(f"#net-loss:text-is('{first}')")
    assert page.get_attribute("#net-slider", "max") == "4"
    for _ in range(3):
        page.click("#one-epoch")
    nn.fit(model, X, y, method="batch", lr=0.1, epochs=3)
    page.wait_for_selector(f"#net-loss:text-is('{loss_of(model, X[0], y[0])}')")
    check_neuron(page, model, X[0], y[0], 2, 0)


def test_a_tied_weight_shows_its_other_uses(visit):
    neuron = nn.Neuron(2, "identity")
    neuron.w = [0.5, neuron.w[0]]
    page = visit(nn.playground(neuron, [[1, 3]], [1]))
    assert page.evaluate(ROWS)[0][1:] == ["0.5", "2 × 1 + 6 from its other uses", "8"]


def test_only_a_network_of_known_wiring_has_a_panel():
    class Doubled(nn.Neuron):
        def forward(self, x):
            return 2 * super().forward(x)

    computed = nn.Neuron(1)
    computed.w[0] = Value(2.0).exp()
    assert Panel.of(Doubled(2), nn.mse) is None
    assert Panel.of(computed, nn.mse) is None
    assert Panel.of(nn.Layer(2, 1), nn.mse) is not None
