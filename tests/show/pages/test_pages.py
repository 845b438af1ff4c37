import html
import math
import random

import pytest
from playwright.sync_api import expect

from autograd_core.show.pages.page import Page
from autograd_core.show.pages.player import Player, Step
from autograd_core.show.text import factor

SVG = """<svg viewBox="0 0 200 60"><circle id="dot" cx="20" cy="30" r="9"/>
<path id="wire" d="M30,30 L120,30"/><text id="sum" x="130" y="30">?</text></svg>"""


def test_the_player_plays_any_picture_in_both_directions(visit):
    steps = [
        Step("Ask"),
        Step("Answer", active=["dot"], texts={"sum": "<2>"}, reveal=["dot"]),
        Step("Blame", backward={"wire": -1.0}, signs={"sum": -1.0}, reveal=["dot"]),
    ]
    frame = visit(Player("Adding", SVG, steps, []))
    for button, text, is_shown, colour in [
        ("#next", "<2>", True, None),
        ("#next", "<2>", True, "#C44E00"),
        ("#previous", "<2>", True, None),
        ("#previous", "?", False, None),
    ]:
        frame.click(button)
        expect(frame.locator("#sum")).to_have_text(text)
        assert frame.is_visible("#dot") == is_shown
        assert frame.get_attribute("#sum", "fill") == colour
        assert bool(frame.locator(".flow").count()) == bool(colour)


def test_a_step_that_names_no_element_is_refused():
    with pytest.raises(ValueError, match=r"'Ask' names \['dit'\]"):
        Player("Adding", SVG, [Step("Ask", active=["dit"])], [])


def test_a_page_has_room_in_a_frame_that_takes_its_contents_height(tab):
    output = html.escape(Player("Adding", SVG, [Step("Ask")], [])._repr_html_())
    fit = "this.height = this.contentDocument.documentElement.scrollHeight"
    tab.set_content(f'<iframe width="900" srcdoc="{output}" onload="{fit}"></iframe>')
    assert 570 <= tab.frames[2].evaluate("innerHeight") + 2 <= 720


def test_a_browser_without_relative_colours_keeps_the_light_theme(tab):
    tab.emulate_media(color_scheme="dark")
    tab.set_content(Player("Adding", SVG, [Step("Ask")], []).html.replace("oklch(from", "new(from"))
    expect(tab.locator("body")).to_have_css("background-color", "rgb(252, 252, 250)")


class Numbers(Page):
    title = "</title>"
    scripts = ("numbers.js",)

    def body(self):
        return ""

    def data(self):
        return None


def test_pages_write_numbers_as_python_does(tab):
    draw = random.Random(0)
    numbers = [draw.uniform(-1, 1) * 10 ** draw.randint(-12, 12) for _ in range(300)]
    numbers += [0.0, -0.0, math.inf, -math.inf, math.nan, 1e-5, 1e6, 999999.99999, 1e300, 5e-324]
    numbers += [1.03125, -1.09375, 0.25, 100.0, 2.5e6, 3.5e6, 1234500.0, 1234568.5, 9.99999e-6]
    tab.set_content(Numbers().html.replace("</script>", "window.factor = factor;</script>"))
    assert tab.title() == "</title>"
    for digits in (1, 2, 4, 7, 17):
        written = tab.evaluate("([xs, n]) => xs.map((x) => factor(x, n))", [numbers, digits])
        assert written == [factor(x, digits) for x in numbers]
