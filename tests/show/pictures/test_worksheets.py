import re
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_core as ag
import nn
from autograd_core import Value, draw
from autograd_core.show.pictures.picture import NEGATIVE, POSITIVE, scale_on_a_slide
from tests.show.helpers import mazur_loss, texts

EVERYTHING = ("data", "grad", "partials")


def circuit():
    """The sigmoid circuit of Stanford's CS231n."""
    w0, x0, w1, x1, w2 = map(Value, [2, -1, -3, -2, -3], ["w0", "x0", "w1", "x1", "w2"])
    return 1 / (1 + ag.exp(-(w0 * x0 + w1 * x1 + w2)))


def softmax_loss():
    return nn.cross_entropy([Value(z, f"z{i}") for i, z in enumerate([2, 1, 0.1])], 0)


def layout(picture):
    """The page, each box's outline, and each arrow's line and head."""
    root = ElementTree.fromstring(picture.svg)
    places = {"page": root.get("viewBox")}
    for group in root.findall(".//{*}g[@class='node']"):
        places[group.get("id")] = group.findall("{*}polygon")[-1].get("points")
    for group in root.findall(".//{*}g[@class='edge']"):
        line, head = group.find("{*}path"), group.find("{*}polygon")
        places[group.get("id")] = line.get("d"), head.get("points")
    return places


def shapes(picture):
    """Their points, from the first. A worksheet has formulas below them."""
    places = [x for name, x in layout(picture).items() if name != "page"]
    points = np.array(re.findall(r"(-?[\d.]+),(-?[\d.]+)", str(places)), float)
    return points - points[0]


@pytest.mark.parametrize("direction", [None, "down"])
@pytest.mark.parametrize("graph", [circuit, softmax_loss, lambda: mazur_loss()[1]])
def test_a_worksheet_has_the_layout_of_its_key(graph, direction, capfd):
    y = graph()
    key = shapes(draw(y, direction=direction))
    assert len(key) > 30
    for blank in [*EVERYTHING, EVERYTHING]:
        assert_allclose(shapes(draw(y, direction=direction, blank=blank)), key, atol=0.03)
    assert "too small" not in capfd.readouterr().err


def test_a_worksheet_keeps_the_givens_and_hides_only_what_is_asked():
    y = circuit()
    assert {"0.7311", "-0.1966", "-0.5344", "-3"} <= set(texts(draw(y)))
    shown = set(texts(draw(y, blank="grad")))
    assert "0.7311" in shown
    assert not {"-0.1966", "0.3932"} & shown
    sheet = draw(y, blank=EVERYTHING)
    assert [x for x in texts(sheet) if re.fullmatch(r"[-\d.]+", x)] == ["2", "-1", "-3", "-2", "-3"]
    assert POSITIVE not in sheet.graph.source
    assert NEGATIVE not in sheet.graph.source
    assert "grad" in texts(draw(y, show="data", blank="grad"))


def test_a_worksheet_of_ten_classes_keeps_its_layout_and_its_target():
    loss = nn.cross_entropy([Value(i / 7) for i in range(10)], 3)
    assert_allclose(shapes(draw(loss, blank=EVERYTHING)), shapes(draw(loss)), atol=0.03)
    assert "1, 0, 0" in texts(draw(softmax_loss(), blank="data"))


def test_worksheets_with_different_answers_differ_only_in_their_givens():
    def sheet(a, b):
        y = (Value(a, "a") * Value(b, "b")).relu()
        return draw(y, wrt="a", blank=EVERYTHING).graph.source

    assert sheet(7, 9).replace(">7<", ">-7<") == sheet(-7, 9)


def test_direction():
    def is_landscape(picture):
        _, _, width, height = map(float, layout(picture)["page"].split())
        return width > height

    assert is_landscape(draw(circuit()))
    assert 13 * scale_on_a_slide(draw(circuit())) >= 18  # pixels of type
    assert not is_landscape(draw(circuit(), direction="down"))
    wide = ag.total(Value(1.0, f"x{i}") for i in range(14))
    assert is_landscape(draw(wide))
    assert not is_landscape(draw(wide, direction="right"))


@pytest.mark.parametrize("bad", [{"direction": "LR"}, {"blank": "grads"}, {"blank": True}])
def test_bad_arguments_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        draw(circuit(), **bad)


def test_a_worksheet_gives_what_its_boxes_leave_out():
    a, b = Value(2.0, "a"), Value(5.0, "b")
    assert "v1 = b − a" in texts(draw((b - a).tanh(), blank="data"))
    assert "a = 2" in texts(draw(a * b, show="grad", blank="partials"))
    sheet = " ".join(texts(draw(mazur_loss()[1], blank=EVERYTHING)))
    assert all(x in sheet for x in ["· 0.05", "· 0.1", "− 0.01)²", "− 0.99)²"])
    with pytest.raises(ValueError, match="too large for a worksheet"):
        draw(nn.mse(nn.MLP(20, [20, 1])([1.0] * 20), 1.0), blank="data")
