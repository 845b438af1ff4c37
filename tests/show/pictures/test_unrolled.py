import json
from itertools import combinations, pairwise

import numpy as np
import pytest

from autograd_core import Value, dot, draw, stepper, tanh, total
from autograd_core.show.pictures.rendering import render
from tests.show.helpers import texts


def chain(steps, cell, is_scored=False):
    w, u = Value(0.9, "w"), Value(0.5, "u")
    xs = [Value(t / 10, f"x{t}") for t in range(1, steps + 1)]
    h, errors = Value(0.1, "h0"), []
    for t, x in enumerate(xs, 1):
        h = tanh(cell(w, h, u, x))
        h.label = f"h{t}"
        errors.append(h**2)
    return total(errors) if is_scored else h


CELLS = [lambda w, h, u, x: dot([w, u], [h, x]), lambda w, h, u, x: u * x + w * h]


def layout(picture):
    """Each box's centre and half size by its heading, and each arrow's points."""
    found, boxes = json.loads(render(picture.graph, "json0")), {}
    for node in found["objects"]:
        name = node["label"].partition("<B>")[2].partition("</B>")[0] or node["name"]
        half = 36 * np.array([node["width"], node["height"]], float)
        boxes[name] = np.array(node["pos"].split(","), float), half
    lines = [edge["pos"].split()[1:] for edge in found["edges"]]
    return boxes, [np.array([point.split(",") for point in line], float) for line in lines]


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize(("steps", "is_scored"), [(3, False), (5, False), (20, False), (8, True)])
def test_steps_are_a_row_over_their_inputs_and_no_arrow_brushes_a_box(steps, is_scored, cell):
    boxes, arrows = layout(draw(chain(steps, cell, is_scored)))
    assert len({at[1] for name, (at, _) in boxes.items() if name[0] == "h"}) == 1
    for t in (1, 2, steps):
        (x, y), before, own = boxes[f"x{t}"][0], boxes[f"h{t - 1}"][0], boxes[f"h{t}"][0]
        assert before[0] < x <= own[0]
        assert y < own[1]
    for (a, half_a), (b, half_b) in combinations(boxes.values(), 2):
        assert (abs(a - b) > half_a + half_b).any()
    for points in arrows:
        along = np.concatenate([np.linspace(a, b) for a, b in pairwise(points)])
        near = [(abs(along - at) < half + 9).all(axis=1).any() for at, half in boxes.values()]
        assert sum(near) == 2  # its own ends


def test_a_worksheet_of_a_chain_is_laid_out_as_its_key():
    y = chain(5, CELLS[1])
    sheet, key = (layout(draw(y, blank=blank))[0] for blank in (["grad"], []))
    for name in key:
        assert sheet[name][0] - sheet["h0"][0] == pytest.approx(
            key[name][0] - key["h0"][0], abs=0.1
        )


def test_the_stepper_keeps_the_row():
    last = stepper(chain(3, CELLS[0])).frames[-1]
    boxes, _ = layout(last)
    assert len({boxes[f"h{t}"][0][1] for t in range(4)}) == 1
    assert "?" not in texts(last)
