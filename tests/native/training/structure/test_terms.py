"""Reading sums as flat lists of terms."""

from autograd_core import dot, total
from autograd_core.native.training.structure.terms import read_terms
from tests.native.tapes import structure_of


def test_a_tree_of_any_shape_is_one_sum():
    terms = read_terms(structure_of(lambda a, b, c: [a * b + (c + total([b * c, a])) + b], 3))
    assert (terms.left.tolist(), terms.right.tolist()) == ([1, 0], [2, 1])
    assert [sorted(others) for others in terms.others.lists()] == [[0, 1, 2]]


def test_a_partial_sum_that_is_used_twice_is_a_sum_of_its_own():
    terms = read_terms(structure_of(lambda a, b, c: [(part := a + b) + c, part], 3))
    assert (terms.roots.tolist(), terms.others.lists()) == ([3, 4], [[0, 1], [3, 2]])


def test_a_dot_is_its_products_and_its_bias():
    terms = read_terms(structure_of(lambda *x: [dot(x[:2], x[2:4], x[4])], 5))
    assert (terms.left.tolist(), terms.right.tolist()) == ([0, 1], [2, 3])
    assert terms.others.lists() == [[4]]
