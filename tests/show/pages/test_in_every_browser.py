"""Each page as people use it. `PAGE_BROWSER=firefox` or `webkit` takes the place of Chromium."""

import os

import numpy as np
import pytest

import nn
from autograd_core import Value, playground, sigmoid, stepper, value_and_grad
from autograd_core.show.text import number
from tests.show.pages.people import InChromium, InWebDriver

pytestmark = pytest.mark.slow
X = np.random.default_rng(0).uniform(-2, 2, (400, 2))
INPUT, WEIGHT = "#sliders .number", ".net-inspector tbody tr:last-child input"
# The share of the loss plot's height that a blue curve covers.
CURVE = """(() => {
  const canvas = document.querySelector("#loss-chart"), { width, height } = canvas;
  const pixels = canvas.getContext("2d").getImageData(0, 0, width, height).data, rows = new Set();
  for (let i = 0; i < pixels.length; i += 4) {
    if (pixels[i + 3] > 200 && pixels[i + 2] - pixels[i] > 60) rows.add(Math.floor(i / 4 / width));
  }
  return rows.size / height;
})()"""


@pytest.fixture(scope="module")
def elsewhere():
    person = InWebDriver(os.environ["PAGE_BROWSER"])
    yield person
    person.driver.quit()


@pytest.fixture
def at(request, tmp_path):
    """Open a page, with the scripts' `names` in reach. Gives the person who is at it."""
    get = request.getfixturevalue
    person = get("elsewhere") if "PAGE_BROWSER" in os.environ else InChromium(get("tab"))

    def at(page, names=""):
        start, end = page.html.rsplit("</script>", 1)
        html = f"{start}Object.assign(window, {{ isReady: true, {names} }});</script>{end}"
        person.open(html, tmp_path / f"{len(list(tmp_path.iterdir()))}.html")
        person.wait_until("window.isReady")  # WebKit's driver may return before a module has run
        return person

    yield at
    assert person.js("errors") == []


def bowl(p):
    return p["x"] ** 2 + 10 * p["y"] ** 2


def classifier(**settings):
    model, loss = nn.MLP(2, [8, 8, 1], "tanh", seed=0), nn.binary_cross_entropy_with_logits
    return nn.playground(model, X, np.hypot(*X.T) < 1.5, loss, **settings)


def line(**settings):
    return nn.playground(nn.Neuron(2, "identity", seed=0), X[:40], X[:40] @ [1, 2], **settings)


def epochs(person, count):
    done = person.js("runs[0].losses.length")
    person.js(f"[...Array({count})].forEach(() => document.getElementById('one-epoch').click())")
    person.wait_until(f"runs[0].failure || runs[0].losses.length === {done + count}")
    return person.read("#notice")


def test_a_field_takes_the_number_that_was_meant_or_keeps_its_own(at):
    person = at(playground(bowl, {"x": 2.0, "y": 1.0}), "state")
    person.click("#step")
    before = person.js("state.here.x")
    for text in ["1-2", "1e", "1,000", "1/0", "<b>"]:
        person.enter(INPUT, text)
        assert person.read("#complaint") == f"x needs a number such as -0.5, not “{text}”."
        assert person.read(INPUT, "value") == number(before[0])
    person.enter(INPUT, "7", then="Escape")
    assert (person.js("state.here.x"), person.js("state.path.length")) == (before, 2)
    for text, x in [("1/3", 1 / 3), ("0,5", 0.5), ("−1", -1)]:
        person.enter(INPUT, text, then="Tab")
        f, gradient = value_and_grad(bowl)({"x": x, "y": before[1]})
        assert person.read("#result") == f"f = {number(f)}"
        assert person.js("state.here.gradient") == pytest.approx([*gradient.values()], rel=1e-14)


def test_a_rate_typed_during_a_run_is_used_once_entered(at):
    person = at(playground(lambda x: x**4, 1.0), "state")
    person.enter("#rate", "0.001")
    person.press("ArrowUp")
    assert person.read("#rate", "value") == "0.002"
    person.click("#run")
    person.enter("#rate", "1e-4", then=None)
    person.wait_until("state.path.length > 3")
    person.press("Enter")
    person.wait_until("state.path.at(-1).rate === 1e-4")
    assert set(person.js("state.path.slice(1).map(x => x.rate)")) == {0.002, 1e-4}


def test_typing_in_the_training_page_loses_nothing(at):
    person = at(line(), "model, runs")
    epochs(person, 2)
    for field, text in [("#lr", "1e"), ("#lr", "−1"), ("#batch-size", "0,5"), ("#row", "1-2")]:
        before = person.read(field, "value")
        person.enter(field, text)
        assert text in person.read("#complaint") and person.read(field, "value") == before
    assert person.js("runs.map(run => run.losses.length)") == [2]
    person.click("#play")
    person.enter(WEIGHT, "", then=None)
    person.js("model.onEdit(() => (window.edits ??= []).push(model.weights[2]))")
    person.wait_until(f"runs[0].updates > {person.js('runs[0].updates') + 20}")
    person.type("25")
    person.press("Enter")
    assert person.js("edits") == [25]


def test_training_gives_fits_numbers_and_shuffling_one_batch_keeps_them(at):
    model, y = nn.MLP(2, [3, 1], "tanh", seed=0), X[:20, 0]
    person = at(nn.playground(model, X[:20], y, method="batch"), "model, runs")
    epochs(person, 2)
    person.click("#shuffle")
    epochs(person, 1)
    history = nn.fit(model, X[:20], y, method="batch", lr=0.1, epochs=3)
    assert person.js("runs[0].losses") == pytest.approx(history.loss, rel=1e-11)
    weights = [weight.data for weight in model.parameters()]
    assert person.js("[...model.weights]") == pytest.approx(weights, rel=1e-11)


def leave_and_come_back(person, tmp_path):
    person.open("<head></head>Elsewhere", tmp_path / "elsewhere.html")
    person.back()
    person.wait_until("window.isReady")


def test_controls_and_numbers_agree_after_back(at, tmp_path):
    """Whether the browser kept the page alive or loads it afresh."""
    person = at(playground(bowl, {"x": 1.0, "y": 1.0}), "state")
    person.enter("#rate", "0.03")
    person.enter(INPUT, "1.5")
    leave_and_come_back(person, tmp_path)
    shown = [float(person.read(x, "value")) for x in ("#rate", INPUT, "#sliders input")]
    assert shown == person.js("[state.rate, state.here.x[0], state.here.x[0]]")

    at(line(), "runs")
    person.enter("#lr", "0.03")
    person.click("#shuffle")
    leave_and_come_back(person, tmp_path)
    shown = [float(person.read("#lr", "value")), person.read("#shuffle", "checked")]
    assert shown == person.js("[runs[0].settings.lr, runs[0].settings.shuffle]")

    at(stepper(Value(3.0) ** 2))
    person.press("End")
    leave_and_come_back(person, tmp_path)
    assert f"Step {int(person.read('#position', 'value')) + 1} " in person.read("#counter")


def test_a_dragged_weight_does_not_run_away(at):
    person = at(line(), "model")
    for _ in range(2):
        person.drag("#net-slider", 0.55, 0.7, 0.9, 1.02, 0.98, 1.02, 0.98, 1.02)
        assert person.js("model.weights[0]") == 4


def test_a_slider_reaches_saturation_and_its_range_comes_back(at):
    person = at(playground(sigmoid, 0.5))
    for typed, reach in [("1000", "2000"), ("0.5", "10")]:
        person.enter(INPUT, typed)
        assert person.read("#sliders input", "max") == reach
    person.drag("#sliders input", 0.52, 0.8, 1.02)
    assert (person.read(INPUT, "value"), person.read("#result")) == ("10", "f = 1")


def test_a_rate_that_is_too_high_is_named_and_reset_trains(at):
    person = at(classifier(), "runs")
    for rate in ["10", "1e3", "1e300"]:
        person.enter("#lr", rate)
        for count in (1, 8):
            assert "learning rate is too high" in epochs(person, count)
    person.click("#reset")
    assert "from 1e+300 to 0.1" in person.read("#notice")
    assert "too high" not in epochs(person, 30)
    assert person.js("runs[0].losses.at(-1) < 0.6 * runs[0].firstLoss")
    person.js("runs.forEach((run, i) => (run.colour = i ? 'faint' : 'positive'))")
    epochs(person, 1)
    assert person.js(CURVE) > 0.3  # and not a flat line


def test_a_loss_that_overflows_climbs_and_reset_trains(at):
    person = at(line(method="batch", lr=1e4), "runs")
    assert "diverged" in epochs(person, 100)
    assert person.js("runs[0].losses.at(-1)") > 1e299
    assert person.js(CURVE) > 0.6
    person.click("#reset")
    assert "too high" not in epochs(person, 20)
    assert person.js("runs[0].losses.at(-1) < 0.1 * runs[0].firstLoss")


def test_an_edit_or_rounding_is_not_blamed_on_the_rate(at):
    person = at(line(lr=0.01), "runs")
    epochs(person, 2)
    person.enter(WEIGHT, "50")
    assert all("too high" not in epochs(person, 1) for _ in range(3))
    model, y = nn.Neuron(2, "identity", seed=0), X[:40] @ [0.1, 0.7] + 0.3
    nn.fit(model, X[:40], y, method="batch", lr=0.2, epochs=500, engine="eager")
    at(nn.playground(model, X[:40], y, method="stochastic", lr=0.2), "runs")
    assert all("too high" not in epochs(person, 3) for _ in range(2))
    assert person.js("Math.max(...runs[0].losses)") < 1e-28


@pytest.mark.parametrize(
    ("f", "x", "rate", "lowest"),
    [
        (bowl, {"x": 1.0, "y": 1.0}, None, [0, 0]),
        (lambda x: 1e-8 * (x - 1) ** 2, -1.0, None, [1]),
        (lambda x: x * x - 2 * x + 1, -1.0, "0.9", [1]),
    ],
)
def test_descent_settles_only_at_the_bottom_and_blames_nothing(at, f, x, rate, lowest):
    person = at(playground(f, x), "state, descend, commentary")
    if rate:
        person.enter("#rate", rate)
    said = person.js("""(() => {
      const said = [];
      while (said.length < 2000 && !said.at(-1)?.includes("settled")) {
        descend(); // as Step does, without drawing
        said.push(commentary());
      }
      return said;
    })()""")
    assert "settled" in said[-1] and not [words for words in said if "too long" in words]
    assert person.js("state.here.x") == pytest.approx(lowest, abs=1e-8)


def test_space_is_the_next_step_whatever_was_pressed_last(at):
    x = Value(3.0, "x")
    page = stepper(x * x + x)
    person = at(page)
    for button in ("#next", "#next", "#previous"):
        person.click(button)
    person.press("Space")
    assert person.read("#counter") == "Step 3 of 6"
    person.js("document.getElementById('full-screen').focus()")
    person.press("Space")
    assert person.read("#title") == page.frames[3].caption.split("\n")[0]
    assert not person.js("document.fullscreenElement")


def test_the_picture_can_be_read_in_the_systems_theme(at):
    person = at(stepper(Value(3.0, "x") ** 2))
    ink, paper = person.js("""["#n0 text", "#n0 polygon"].map((selector) => {
      const pen = document.createElement("canvas").getContext("2d");
      pen.fillStyle = getComputedStyle(document.querySelector(selector)).fill;
      pen.fillRect(0, 0, 1, 1);
      return pen.getImageData(0, 0, 1, 1).data[1];
    })""")
    assert abs(ink - paper) > 180
