import pytest
from playwright.sync_api import expect

import nn
from autograd_core import Value, stepper
from tests.show.helpers import mazur_loss, small_graph, texts

PROJECTOR, PHONE = (1366, 768), (390, 844)
GRAPHS = {"small": lambda: small_graph()[2], "network": lambda: mazur_loss()[1]}
# At each step: what is cut off or scrolled away, and the size in pixels of the active node's name.
WALK = """(count) => {
  const one = (selector) => document.querySelector(selector), seen = [];
  const inside = (part, outer) => {
    const a = part.getBoundingClientRect(), b = outer?.getBoundingClientRect()
      ?? new DOMRect(0, 0, innerWidth, innerHeight);
    return a.width > 0 && a.left >= b.left && a.right <= b.right + 1
      && a.top >= b.top && a.bottom <= b.bottom + 1;
  };
  for (let i = 0; i < count; i++) {
    const words = one("#lines .current"), active = one(".active"), picture = one("#picture");
    const parts = ["#title", "#lines .current", "#previous", "#next", "#play", "#picture"];
    const lost = parts.filter((selector) => !inside(one(selector)));
    if (words.scrollHeight > words.clientHeight + 1) lost.push("the caption's end");
    if (active && !inside(active, picture)) lost.push("the active node");
    const lines = [one("#title"), ...words.querySelectorAll("p")];
    const name = active?.querySelector("text");
    seen.push({
      lost,
      caption: lines.map((line) => line.textContent).join("\\n"),
      name: name?.textContent,
      size: name && name.getAttribute("font-size") * name.getScreenCTM().a,
    });
    one("#next").click();
  }
  return seen;
}"""


def example(label="x"):
    x = Value(3.0, label)
    return stepper(x * x + x)


def box(frame, selector):
    return frame.locator(selector).first.bounding_box()


@pytest.mark.parametrize("in_notebook", [False, True], ids=["file", "notebook"])
@pytest.mark.parametrize("size", [PROJECTOR, PHONE], ids=["projector", "phone"])
@pytest.mark.parametrize("graph", GRAPHS)
def test_caption_buttons_and_active_node_are_in_view(visit, tab, graph, size, in_notebook):
    page = stepper(GRAPHS[graph]())
    frame = visit(page, size, in_notebook)
    seen = frame.evaluate(WALK, len(page.frames))
    assert [step["lost"] for step in seen] == [[]] * len(page.frames)
    assert [step["caption"] for step in seen] == [still.caption for still in page.frames]
    for step in seen[1:]:
        title = step["caption"].split("\n")[0]
        assert title == "Backward: start" or title.endswith(": " + step["name"])
        assert step["size"] >= (12 if size == PROJECTOR else 10.5)
    assert tab.evaluate("document.documentElement.scrollHeight") <= size[1]


@pytest.mark.parametrize("size", [PROJECTOR, PHONE], ids=["projector", "phone"])
def test_a_small_graph_fills_the_screen(visit, size):
    frame = visit(stepper(small_graph()[2]), size)
    frame.tap("#next")
    graph, room = box(frame, "#picture .graph"), box(frame, "#picture")
    assert 0.95 < max(graph[side] / room[side] for side in ("width", "height")) < 1.01


@pytest.mark.parametrize("size", [PROJECTOR, PHONE], ids=["projector", "phone"])
def test_the_page_shows_the_numbers_of_each_still(visit, size):
    a, b = Value(2.0, "?"), Value(-0.5, "grad")
    page = stepper(nn.cross_entropy([a * a, b, a], 1) + b)
    frame = visit(page, size)
    for still in page.frames:
        shown = frame.locator("#picture text").all_text_contents()
        assert sorted(text.strip() for text in shown) == sorted(texts(still))
        frame.evaluate("document.getElementById('next').click()")


def test_buttons_keys_slider_and_play(visit, tab):
    tab.clock.install()
    frame = visit(example())
    product, x = frame.locator("#n1"), frame.locator("#n0")
    expect(product).not_to_contain_text("9")
    expect(frame.locator("#e0 text")).to_be_hidden()
    frame.get_by_role("button", name="Next").click()
    expect(product).to_contain_text("9")
    expect(frame.locator("#e0 text")).to_be_visible()
    for key, step in [("Space", 3), ("PageDown", 4), ("ArrowLeft", 3), ("End", 6), ("Home", 1)]:
        tab.keyboard.press(key)
        expect(frame.locator("#counter")).to_have_text(f"Step {step} of 6")
    frame.fill("#position", "5")
    expect(x).to_contain_text("7")
    frame.get_by_role("button", name="Previous").tap()
    expect(x).not_to_contain_text("7")
    tab.keyboard.press("Home")
    frame.click("#play")
    expect(frame.locator("#play")).to_have_text("Pause")
    tab.clock.run_for(20_000)
    expect(x).to_contain_text("7")
    expect(frame.locator("#play")).to_have_text("Play")


@pytest.mark.parametrize(("presses", "direction"), [(1, 1), (5, -1)])
def test_values_flow_forwards_and_gradients_backwards(visit, tab, presses, direction):
    frame = visit(example())
    for _ in range(presses):
        tab.keyboard.press("ArrowRight")
    assert frame.locator("#e0 .flow").count() > 1
    assert frame.evaluate("document.getAnimations().length") == 0
    tab.emulate_media(reduced_motion="no-preference")
    early, late = frame.locator("#e0 .flow").first.evaluate(
        """(head) => [0, 600].map((time) => {
          head.getAnimations()[0].currentTime = time;
          return head.getBoundingClientRect().x;
        })"""
    )
    assert direction * (late - early) > 5


def test_a_large_graph_glides_is_dragged_and_is_shown_whole(visit, tab):
    frame = visit(stepper(mazur_loss()[1]))
    tab.emulate_media(reduced_motion="no-preference")
    tab.keyboard.press("End")
    frame.wait_for_function("document.querySelector('.active').getBoundingClientRect().width > 150")
    tab.emulate_media(reduced_motion="reduce")
    tab.keyboard.press("End")
    before = box(frame, ".active")["x"]
    tab.mouse.move(700, 500)
    tab.mouse.down()
    tab.mouse.move(600, 500)
    tab.mouse.up()
    tab.mouse.move(300, 500)
    assert box(frame, ".active")["x"] == pytest.approx(before - 100, abs=1)
    assert box(frame, "#picture .graph")["width"] > 1366
    frame.click("#overview")
    assert box(frame, "#picture .graph")["width"] <= 1367


def test_the_theme_follows_the_system_or_jupyterlab(visit, tab):
    frame = visit(example(), in_notebook=True)
    lightness = """() => ["#n0 text", "#n0 polygon"].map((selector) => {
      const pen = new OffscreenCanvas(1, 1).getContext("2d");
      pen.fillStyle = getComputedStyle(document.querySelector(selector)).fill;
      pen.fillRect(0, 0, 1, 1);
      return pen.getImageData(0, 0, 1, 1).data[1];
    })"""
    ink, paper = frame.evaluate(lightness)
    assert paper - ink > 180
    tab.emulate_media(color_scheme="dark")
    expect(frame.locator("html")).to_have_class("dark")
    ink, paper = frame.evaluate(lightness)
    assert ink - paper > 180
    tab.evaluate("document.body.dataset.jpThemeLight = true")
    expect(frame.locator("html")).not_to_have_class("dark")


def test_two_on_one_page_are_independent_and_labels_stay_text(tab):
    label = '</script><img src=x onerror="throw 1"> $data \'\\'
    tab.set_content(example(label)._repr_html_() + example()._repr_html_())
    first, second = (tab.frame_locator("iframe").nth(i) for i in (0, 1))
    first.locator("#next").click()
    tab.keyboard.press("End")
    expect(first.locator("#lines .current")).to_contain_text(label)
    expect(first.locator("#counter")).to_have_text("Step 6 of 6")
    expect(second.locator("#counter")).to_have_text("Step 1 of 6")


def test_a_stepper_made_in_a_hidden_output_works_once_shown(tab):
    tab.set_content(f"<div hidden>{stepper(mazur_loss()[1])._repr_html_()}</div>")
    tab.evaluate("document.querySelector('div').hidden = false")
    frame = tab.frames[1]
    frame.click("#next")
    expect(frame.locator(".active")).to_be_in_viewport(ratio=1)
