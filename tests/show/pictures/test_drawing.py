import pytest

import nn
from autograd_core import Value, draw
from tests.models import mazur
from tests.show.helpers import mazur_loss, small_graph, texts


def test_a_picture_shows_values_gradients_and_partials():
    a, b = Value(2.5, "a"), Value(-3.25, "b")
    y = 7 * (a * b)
    assert {"a", "2.5", "-22.75", "17.5", "×", "-8.125", "7"} <= set(texts(draw(y)))
    assert not {"-22.75", "17.5", "grad"} & set(texts(draw(y, show=("data", "partials"))))
    assert not {"2.5", "-3.25", "value"} & set(texts(draw(y, show=["grad"])))
    assert "-8.1" in texts(draw(y, digits=1))


def test_the_same_graph_gives_the_same_picture():
    assert draw(mazur_loss()[1]).svg == draw(mazur_loss()[1]).svg


def test_wrt_highlights_only_its_paths():
    _, b, y = small_graph()
    lit = [line for line in draw(y, wrt="b").graph.body if 'BORDER="1" COLOR="#1F2328"' in line]
    assert len(lit) == 4
    assert not any("<B>a</B>" in line for line in lit)
    assert draw(y, wrt=b).svg == draw(y, wrt="b").svg != draw(y).svg


def test_pictures_save_in_three_formats_with_no_dot_program(tmp_path, monkeypatch):
    pytest.importorskip("pygraphviz")
    monkeypatch.setenv("PATH", "")
    for picture in (draw(small_graph()[2]), nn.draw(mazur()[0])):
        for suffix, start in [("svg", b"<?xml"), ("PNG", b"\x89PNG"), ("pdf", b"%PDF")]:
            picture.save(tmp_path / f"picture.{suffix}")
            assert (tmp_path / f"picture.{suffix}").read_bytes().startswith(start)
    with pytest.raises(ValueError, match=r"\.svg, \.png or \.pdf"):
        picture.save(tmp_path / "picture.doc")
