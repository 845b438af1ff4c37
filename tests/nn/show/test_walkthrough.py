import math
import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

import nn
from autograd_core import draw
from tests.models import mazur
from tests.nn.show.networks import CASES, closed_forms, numbers_in, sigmoid, state_of

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FUNCTIONS = {"σ": sigmoid, "ln": math.log, "tanh": math.tanh, "relu": lambda u: max(u, 0)}
FUNCTIONS["softplus"] = lambda u: math.log1p(math.exp(u))
IN_PYTHON = str.maketrans({"×": "*", "−": "-", "²": "**2", "½": "0.5"})
FUNCTIONS["cosh"] = math.cosh


def check_arithmetic(player, slack=2e-4):
    """Work out each line's numbers as a student would. Returns how many sides were checked."""
    count = 0
    for line in [line for step in player.steps for line in step.lines]:
        sides = [side.translate(IN_PYTHON) for side in line.rstrip(".").split(" = ")[1:]]
        numeric = rf"([-+*/(). \de]|{'|'.join(FUNCTIONS)})+"
        results = [eval(side, dict(FUNCTIONS)) for side in sides if re.fullmatch(numeric, side)]
        for result in results[:-1]:
            assert result == pytest.approx(results[-1], rel=2e-3, abs=slack), line
            count += 1
    return count


@pytest.mark.parametrize("case", CASES)
def test_the_captions_add_up_and_the_model_is_unchanged(case):
    model, x, target, loss = CASES[case]()
    for weight in model.parameters():
        weight.grad = 7.0
    before = state_of(model)
    player = nn.stepper(model, x, target, loss, lr=0.1)
    assert check_arithmetic(player) >= len(player.steps) - 4
    nn.draw(model, x, target, loss)
    assert state_of(model) == before


@pytest.mark.parametrize(
    ("activation", "total", "target", "loss"),
    [
        *[("sigmoid", total, 0, nn.mse) for total in (6, 12, -12, 40)],
        *[("tanh", total, 0, nn.mse) for total in (6, -6, -25)],
        ("sigmoid", 12, 1, nn.half_squared_error),
        ("sigmoid", 12, 0, nn.binary_cross_entropy),
        ("sigmoid", 12, 1, nn.binary_cross_entropy),
    ],
)
def test_a_saturated_neurons_working_has_the_digits_to_check_it(activation, total, target, loss):
    neuron = nn.Neuron(1, activation)
    neuron.w, neuron.b = [float(total)], 0.0
    assert check_arithmetic(nn.stepper(neuron, [1], target, loss), slack=0) >= 6


def test_numbers_appear_in_the_order_of_backpropagation_and_end_on_the_update():
    model, x, target = mazur()
    loss, expected = nn.half_squared_error, closed_forms(*CASES["mazur"]())
    earlier_graph = loss(model(x), target)
    frames = [numbers_in(frame) for frame in nn.stepper(model, x, target, loss, lr=0.5).frames]
    draw(earlier_graph)  # which would refuse a graph whose weights had changed
    order = ["in-1-1", "out-2-0", "E", "din-2-0", "dw-2-0-0", "dout-1-0", "dw-1-0-0"]
    first = [next(k for k, frame in enumerate(frames) if id in frame) for id in order]
    assert [0, *first] == sorted({0, *first})
    assert frames[-6] == pytest.approx(expected, rel=6e-4)
    nn.fit(model, [x], [target], loss=loss, method="batch", lr=0.5, epochs=1, engine="eager")
    after = closed_forms(model, x, target, loss)
    expected |= {id: after[id] for id in after if not id.startswith("d")}
    assert frames[-1] == pytest.approx(expected, rel=6e-4)


def test_a_hidden_neurons_error_sums_over_all_outputs():
    captions = "\n".join(frame.caption for frame in nn.stepper(*CASES["mazur"]()).frames)
    assert "∂E/∂h₁.out = ∂E/∂ŷ₁.in · w₁₁⁽²⁾ + ∂E/∂ŷ₂.in · w₂₁⁽²⁾ = 0.1385 × 0.4 + " in captions
    assert "Update" not in captions


def test_tied_weights_and_the_users_own_functions_add_up():
    model = nn.MLP(2, [2, 1], lambda u: u * u, seed=0)
    first, second = model.layers[0].neurons
    second.w[0] = first.w[1]
    player = nn.stepper(model, [1, 2], 0.5, lambda p, t: (p - t) ** 4, lr=0.01)
    assert check_arithmetic(player) > 20
    assert sum("its other uses" in line for step in player.steps for line in step.lines) == 2


@pytest.mark.parametrize("target, lr, message", [(None, 1, "needs a target"), ([0, 1], 0, "lr")])
def test_bad_arguments_are_refused(target, lr, message):
    with pytest.raises(ValueError, match=message):
        nn.stepper(mazur()[0], [1, 2], target, lr=lr)


# For each step: how many parts are active, those that are out of view, and texts that overlap.
SURVEY = """count => Array.from({length: count}, () => {
  const box = (part) => part.getBoundingClientRect().toJSON();
  const view = box(document.querySelector("#picture"));
  const active = [...document.querySelectorAll("#picture .active")];
  const outside = active.filter((part) => {
    const b = box(part);
    return b.left < Math.max(0, view.left) || b.right > Math.min(innerWidth, view.right)
      || b.top < Math.max(0, view.top) || b.bottom > Math.min(innerHeight, view.bottom);
  });
  const texts = [...document.querySelectorAll("#picture text")]
    .filter((t) => t.textContent.trim()).map((t) => [t.textContent, box(t)]);
  const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 0.2 * a.height;
  const clashes = texts.flatMap(([text, a], i) =>
    texts.slice(0, i).filter(([, b]) => overlap(a, b)).map(([other]) => [text, other]));
  document.querySelector("#next").click();
  return [active.length, outside.map((part) => part.id), clashes];
})"""


@pytest.mark.skipif(not CHROMIUM, reason="driving the stepper needs chromium on PATH")
@pytest.mark.slow
def test_the_active_part_is_in_view_and_no_texts_overlap_at_every_step():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        for case in ("mazur", "neuron", "2-3-1", "3-4-4-2", "64-32-10", "deep"):
            player = nn.stepper(*CASES[case](), lr=0.5)
            expected = [[len(step.active), [], []] for step in player.steps]
            assert all(step.active for step in player.steps[1:])
            for width, height in [(1366, 768), (390, 664)]:
                size = {"width": width, "height": height}
                with browser.new_page(viewport=size, reduced_motion="reduce") as page:
                    page.set_content(player.html)
                    assert page.evaluate(SURVEY, len(expected)) == expected, (case, width)
