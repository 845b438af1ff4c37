import copy

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import nn
from autograd_core import Value, softplus, sqrt

X = np.random.default_rng(0).uniform(-1, 1, (11, 2))
SIDE = (X[:, 0] > 0) * 1
MARKUP = "</script><img src=x onerror=alert(1)>$body"


class Wave(nn.Module):
    """Its weights are listed in another order than they were made, and one is tied, one unused."""

    def __init__(self):
        late, early = Value(0.7, MARKUP), Value(1.5)
        self.pair, self.unused, self.again = [early, late], Value(0.1), late

    def forward(self, x):
        return self.pair[0] * (self.again * x[0]).sin() + sum(x[1:])


class Doubled(nn.MLP):
    def __call__(self, x):
        return 2 * super().__call__(x)


def log_cosh(predicted, target):
    return (predicted - target).cosh().log()


def opened(visit, page, **options):
    """The page, with its model and runs in reach."""
    start, end = page.html.rsplit("</script>", 1)
    page.html = f"{start}Object.assign(window, {{ model, runs }});</script>{end}"
    return visit(page, **options)


def press(frame, button, updates):
    frame.click(button)
    expect(frame.locator("#progress")).to_contain_text(f"updates {updates} ")


def weights_in(frame):
    return frame.evaluate("[...model.weights]")


def numbers(model):
    return [weight.data for weight in model.parameters()]


def close(expected):
    return pytest.approx(expected, rel=1e-11, abs=1e-14)


def download(frame, folder, model):
    """Run the page's own line of Python on its file."""
    with frame.page.expect_download() as event:
        frame.click("#download")
    event.value.save_as(folder / event.value.suggested_filename)
    scope = {"nn": nn, "model": model}
    exec(frame.inner_text("#loading-line"), scope)
    return scope["model"]


def test_each_method_gives_fits_losses_and_weights(visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, y = nn.MLP(2, [4, 3], "tanh", seed=0), np.arange(11) % 3
    start, table = numbers(model), pd.DataFrame(X, columns=[MARKUP, "é"])
    frame = opened(visit, nn.playground(model, table, y, nn.cross_entropy, batch_size=4, lr=0.3))
    for method, size, updates in [
        ("minibatch", 4, 3),
        ("stochastic", None, 11),
        ("batch", None, 1),
    ]:
        frame.select_option("#method", method)
        twin, losses, orders = copy.deepcopy(model), [], []
        for epoch in (1, 2):
            orders.append(order := frame.evaluate("[...runs[0].order]"))
            press(frame, "#one-epoch", epoch * updates)
            how = {"method": method, "batch_size": size, "lr": 0.3, "epochs": 1, "shuffle": False}
            losses += nn.fit(twin, X[order], y[order], loss=nn.cross_entropy, **how).loss
        assert sorted(order) == list(range(11)) and (orders[0] == order) == (method == "batch")
        assert frame.evaluate("runs[0].losses") == close(losses)
        assert weights_in(frame) == close(numbers(twin))
    names = [text.split(":")[0] for text in frame.locator("#runs li").all_inner_texts()]
    assert names == ["batch, rate 0.3", "stochastic, rate 0.3", "mini-batch of 4, rate 0.3"]
    loaded = download(frame, tmp_path, None)
    assert numbers(loaded) == weights_in(frame)
    with pytest.raises(ValueError, match="order"):
        loaded.predict(table[["é", MARKUP]])
    for part in ("#play", "#fitted-chart", "#loss-chart", "#network", "#download"):
        expect(frame.locator(part)).to_be_in_viewport(ratio=0.99)
    press(frame, "#reset", 0)
    assert weights_in(frame) == start == numbers(model)
    assert not any(weight.grad for weight in model.parameters())


@pytest.mark.parametrize(("make", "n_in"), [(Wave, 1), (lambda: Doubled(4, [1], seed=0), 4)])
def test_a_users_own_module_and_loss_train(visit, tmp_path, monkeypatch, make, n_in):
    monkeypatch.chdir(tmp_path)
    model, rows, y = make(), np.c_[X, X**2][:, :n_in], X[:, 1]
    frame = opened(visit, nn.playground(model, rows, y, log_cosh), size=(390, 800))
    frame.fill("#row", "7")
    frame.press("#row", "Enter")
    log_cosh(model(rows[7].tolist()), y[7]).backward()
    gradients = [weight.grad for weight in model.parameters()]
    expect(frame.locator("#sample-summary")).to_contain_text(f"target {y[7]:.3f}"[:-1])
    cells = frame.locator("#weight-rows td").all_inner_texts()
    assert list(map(float, cells[2::3])) == pytest.approx(gradients, rel=1e-3)
    assert (MARKUP in cells) == (make is Wave) and not frame.locator("img").count()
    frame.uncheck("#shuffle")
    frame.fill("#batch-size", "6")
    press(frame, "#one-update", 1)
    nn.fit(model, rows[:6], y[:6], loss=log_cosh, method="batch", lr=0.1, epochs=1)
    assert weights_in(frame) == close(numbers(model))
    assert numbers(download(frame, tmp_path, make())) == weights_in(frame)
    assert frame.evaluate("document.documentElement.scrollWidth") <= 390


def test_divergence_is_explained_and_reset_recovers(visit):
    model = nn.Neuron(2, "identity", seed=0)
    frame = opened(visit, nn.playground(model, X, SIDE, method="stochastic", lr=1e4))
    frame.click("#play")
    expect(frame.locator("#notice")).to_contain_text("diverged in epoch")
    expect(frame.locator("#notice")).to_contain_text("overshot")
    assert np.isfinite(weights_in(frame)).all()
    press(frame, "#reset", 0)
    assert weights_in(frame) == numbers(model)
    expect(frame.locator("#notice")).to_contain_text("lowered the learning rate from 10000 to")
    frame.press("#play", "Enter")
    frame.wait_for_function("runs[0].losses[3] < runs[0].losses[0]")
    frame.click("#play")
    expect(frame.locator("#runs li").last).to_have_text("stochastic, rate 10000: diverged")


def test_a_loss_that_is_spoiled_at_the_start_is_not_blamed_on_the_rate(visit):
    page = nn.playground(
        nn.Neuron(2), X, np.r_[[1] * 10, -1], lambda p, t: p * sqrt(t), batch_size=1
    )
    frame = visit(page)
    frame.click("#one-epoch")
    expect(frame.locator("#notice")).to_contain_text("row 10 is not finite")
    expect(frame.locator("#notice")).to_contain_text("not in the rate")


def test_a_loss_with_no_floor_is_not_blamed_on_the_rate(visit):
    model = nn.Neuron(2, "identity", seed=0)
    frame = visit(nn.playground(model, X, SIDE, lambda p, t: -p * p, "stochastic", lr=100))
    frame.click("#play")
    expect(frame.locator("#notice")).to_contain_text("no lowest point")


def test_on_a_phone_the_boundary_is_in_sight_while_a_weight_is_edited(visit):
    frame = visit(nn.playground(nn.MLP(2, [8, 1], seed=0), X, SIDE), size=(390, 664))
    field = frame.locator(".net-inspector td input").last
    field.tap()
    for part in (field, frame.locator("#fitted-chart")):
        expect(part).to_be_in_viewport(ratio=0.99)


def weighted(z, target):
    return 3 * target * softplus(-z) + (1 - target) * softplus(z)


@pytest.mark.parametrize(
    ("activation", "labels", "loss", "cut"),
    [
        ("sigmoid", SIDE, nn.binary_cross_entropy, 0.5),
        ("identity", SIDE, nn.binary_cross_entropy_with_logits, 0),
        ("identity", SIDE, weighted, 0),
        ("identity", SIDE, nn.mse, 0.5),
        ("tanh", 2 * SIDE - 1, nn.mse, 0),
        ("identity", 2 * SIDE - 1, lambda z, t: (1 - z * t).relu(), 0),
        ("identity", SIDE + 1, nn.mse, 1.5),
    ],
)
def test_the_boundary_is_where_the_loss_puts_it(activation, labels, loss, cut):
    reading = nn.playground(nn.Neuron(2, activation), X, labels, loss).data()["reading"]
    assert reading["cut"] == cut and reading["labels"] == SIDE.tolist()


@pytest.mark.parametrize("n_out", [1, 2])
def test_the_map_is_painted_by_class_and_its_points_can_be_chosen(visit, n_out):
    model, loss = nn.Layer(2, n_out, "identity"), nn.binary_cross_entropy_with_logits
    for neuron, sign in zip(model.neurons, (1, -1), strict=False):
        neuron.w = [sign * 2.0, 0.0]  # as a probability, one output would be cut at x₁ = 0.25
    labels, loss = ([0, 0, 1], loss) if n_out == 1 else ([1, 1, 0], nn.cross_entropy)
    frame = opened(visit, nn.playground(model, [[-1, -1], [-1, 1], [1, 1]], labels, loss))
    expect(frame.locator("#sample-summary")).to_contain_text("output -2")
    is_blue = """(canvas, share) => {
      const at = [share * canvas.width, 0.52 * canvas.height, 1, 1];
      const [red, , blue] = canvas.getContext("2d").getImageData(...at).data;
      return blue > red;
    }"""
    chart = frame.locator("#fitted-chart")
    assert [chart.evaluate(is_blue, share) for share in (0.49, 0.59)] == [False, True]
    chart.tap(position={"x": chart.bounding_box()["width"] - 50, "y": 30})
    expect(frame.locator("#row")).to_have_value("2")
    chart.press("ArrowLeft")
    expect(frame.locator("#row")).to_have_value("1")


def test_two_on_one_notebook_page_are_independent(tab):
    page = nn.playground(nn.Neuron(2, "sigmoid"), X, SIDE)
    tab.set_content(page._repr_html_() * 2)
    first, second = tab.frames[1:]
    press(second, "#one-epoch", 1)
    expect(first.locator("#progress")).to_contain_text("updates 0 ")
    with tab.expect_download():
        second.click("#download")


@pytest.mark.parametrize(
    "change",
    [
        {"model": "net"},
        {"loss": "mse"},
        {"method": "sgd"},
        {"method": "batch", "batch_size": 2},
        {"batch_size": 0},
        {"lr": 0},
        {"lr": float("nan")},
        {"X": X[:5]},
        {"X": X[:, :1]},
        {"X": X * np.nan},
        {"y": ["a"] * 11},
        {"y": [0] * 10 + [2], "loss": nn.binary_cross_entropy},
    ],
)
def test_what_fit_refuses_is_refused_in_the_same_words(change):
    arguments = {"model": nn.Neuron(2, "sigmoid"), "X": X, "y": SIDE} | change
    with pytest.raises((TypeError, ValueError)) as fits:
        nn.fit(**arguments)
    with pytest.raises(fits.type) as ours:
        nn.playground(**arguments)
    assert str(ours.value) == str(fits.value)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"model": nn.Neuron(2, lambda u: u if u > 0 else 0.1 * u)}, "branches .* at .*py:"),
        ({"loss": lambda p, t: p if t else -p}, "branches"),
        ({"X": np.ones((5001, 2)), "y": np.ones(5001)}, "at most 5,000 rows"),
        ({"X": np.ones((11, 20_000))}, "at most 200,000 numbers"),
        ({"model": nn.MLP(2, [50, 50, 1])}, "at most 2,000 weights, got 2,751"),
        ({"loss": lambda p, t: sum(p * k for k in range(6000))}, "limit is 20,000"),
    ],
)
def test_what_a_page_cannot_run_is_refused(change, words):
    with pytest.raises(ValueError, match=words):
        nn.playground(**{"model": nn.Neuron(2), "X": X, "y": SIDE} | change)


class Shifted(nn.Module):
    def __init__(self, shift=0):
        self.net, self.shift = nn.MLP(2, [1], seed=0), shift

    def forward(self, x):
        return self.net([v - self.shift for v in x])


def test_the_downloaded_file_has_the_plain_numbers_too(visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = opened(visit, nn.playground(model := Shifted(3), X, X[:, 0]))
    assert download(frame, tmp_path, Shifted()).predict(X).tolist() == model.predict(X).tolist()
