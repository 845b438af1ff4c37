import re

import pytest

from autograd_core import Value, stepper
from tests.show.helpers import small_graph, texts


def test_the_stepper_plays_both_passes():
    frames = stepper(small_graph()[2]).frames
    assert [frame.caption.split(":")[0].split("\n")[0] for frame in frames] == [
        "Start",
        *["Forward"] * 3,
        *["Backward"] * 4,
    ]
    assert "-6" not in texts(frames[0])
    assert "-6" in texts(frames[1])
    assert "a is a fork" in frames[-1].caption
    assert not re.search(r"(src|href)=", stepper(small_graph()[2]).html)


def test_a_stepper_is_not_saved_as_a_picture(tmp_path):
    with pytest.raises(ValueError, match="frames"):
        stepper(Value(1.0) * 2).save(tmp_path / "steps.png")


def test_frames_keep_the_numbers_from_before_an_update():
    a, _, y = small_graph()
    expected = texts(stepper(y).frames[-1])
    page = stepper(y)
    a.data, a.label = 123.0, "other"
    assert texts(page.frames[-1]) == expected
