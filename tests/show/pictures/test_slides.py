from unicodedata import normalize
from xml.etree import ElementTree

import pytest
from pypdf import PdfReader

import nn
from autograd_core import Value, draw, stepper
from autograd_core.show.pictures.slides import save_pages
from tests.show.helpers import small_graph


def squeezed(text):
    return "".join(normalize("NFKC", text).split())  # a font may join f and i


@pytest.mark.parametrize(
    "make",
    [
        lambda: stepper(small_graph()[2], "a", mode="forward"),
        lambda: stepper(Value(2.0, r"<b>$x$ & \N").tanh()),
        lambda: nn.stepper(nn.Neuron(1, "sigmoid", seed=0), [2.0], 1.0, lr=0.1),
    ],
)
def test_a_deck_has_a_wide_page_for_each_step_with_its_caption(make, tmp_path):
    (player := make()).save(tmp_path / "deck.PDF")
    for page, frame in zip(PdfReader(tmp_path / "deck.PDF").pages, player.frames, strict=True):
        assert (page.mediabox.width, page.mediabox.height) == (960, 540)
        assert squeezed(frame.caption) in squeezed(page.extract_text())


def test_saved_frames_carry_their_captions_and_are_all_one_size(tmp_path):
    sizes = set()
    for frame in stepper(small_graph()[2]).frames:
        frame.save(tmp_path / "frame.svg")
        root = ElementTree.parse(tmp_path / "frame.svg").getroot()
        words = "".join(x.text for x in root.findall(".//{*}text"))
        assert squeezed(frame.caption) in squeezed(words)
        sizes.add(root.get("viewBox"))
    assert len(sizes) == 1


def test_any_pictures_can_be_bound_on_any_paper(tmp_path):
    save_pages([draw(Value(x, "x") * 2) for x in (17.0, 23.0)], tmp_path / "a4.pdf", (595, 842))
    first, second = PdfReader(tmp_path / "a4.pdf").pages
    assert second.mediabox.height == 842
    assert "34" in first.extract_text()
    assert "46" in second.extract_text()
