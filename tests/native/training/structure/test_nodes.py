"""Rewriting sums as weighted sums, sums of products and totals."""

from autograd_core import Value, dot
from autograd_core.native.training.structure.nodes import find_nodes
from tests.native.tapes import structure_of


def test_a_mixed_sum_is_split_into_its_parts():
    v, w, b = Value(1.0), Value(2.0), Value(3.0)
    structure = structure_of(lambda x, y: [dot([v, y, x, x, b], [x, w, y, x, b], b)], 2)
    assert str(find_nodes(structure)).splitlines() == [
        "%7 = sum of mul [0, 1, 0, 0]",
        "%8 = mul [4, 4]",
        "%6 = [2, 3] . [0, 1] + 4",
        "%5 = total [6, 7, 8]",
    ]


def test_a_short_sum_is_left_as_it_is():
    structure = structure_of(lambda x, y: [x * y + y], 2)
    assert str(find_nodes(structure)).splitlines() == ["%2 = mul [0, 1]", "%3 = add [2, 1]"]
