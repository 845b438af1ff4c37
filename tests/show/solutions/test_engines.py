"""`check_engine` on a student's engine, with one slip planted at a time."""

import pytest

from autograd_core import Value, check_engine

ENGINE = """
import math

class Node:
    def __init__(self, data, edges=()):
        self.data, self.grad, self.edges = data, 0.0, edges
    def __add__(self, other):
        other = other if isinstance(other, Node) else Node(other)
        return Node(self.data + other.data, [(self, 1), (other, 1)])
    def __mul__(self, other):
        other = other if isinstance(other, Node) else Node(other)
        return Node(self.data * other.data, [(self, other.data), (other, self.data)])
    def __pow__(self, k):
        return Node(self.data**k, [(self, k * self.data ** (k - 1))])
    def __neg__(self): return self * -1
    def __sub__(self, other): return self + -other
    def __rsub__(self, other): return -self + other
    def tanh(self):
        t = math.tanh(self.data)
        return Node(t, [(self, 1 - t * t)])
    def relu(self): return Node(max(self.data, 0), [(self, self.data > 0)])
    __radd__ = __add__
    __rmul__ = __mul__
    def backward(self):
        order = []
        def visit(node):
            if node not in order:
                for child, _ in node.edges: visit(child)
                order.append(node)
        visit(self)
        self.grad = 1.0
        for node in reversed(order):
            for child, slope in node.edges:
                child.grad += slope * node.grad
"""


def engine(old="", new=""):
    assert old in ENGINE
    exec(ENGINE.replace(old, new), scope := {})
    return scope["Node"]


def test_what_a_sound_engine_lacks_is_listed():
    report = check_engine(engine())
    assert (report.ok, report.slip) == (True, None)
    assert {"a / b", "a.exp()", "a / 2.0"} < set(report.missing)
    assert not {"a.tanh()", "a - b"} & set(report.missing)
    assert "a.exp()" in str(report)
    assert check_engine(Value).missing == ()


BREADTH_FIRST = "order = [self]\n        for n in order: order += [c for c, _ in n.edges {}]"
SLIPS = [
    ("self.grad = 1.0", "pass", "no seed of 1", "a + b"),
    ("child.grad +=", "child.grad =", "= for +=", "a + a"),
    ("reversed(order)", "order", "wrong order", "(a + b) * c"),
    ("if node not in order", "if True", "wrong order", "u = a * b; u * u"),
    (
        "visit(self)\n",
        BREADTH_FIRST.format("if c not in order") + "\n        order.reverse()\n",
        "wrong order",
        None,
    ),
    ("slope * node.grad", "slope", "missed upstream gradient", "(a + b) * c"),
    ("1 - t * t", "1 - t", "wrong local derivative", "a.tanh()"),
    ("self.data > 0", "1", "wrong local derivative", "a.relu()"),
    ("(k - 1)", "k", "wrong local derivative", "a ** 2"),
    ("__rmul__ = __mul__", "", "missing reflected operator", "2.0 * a"),
    ("-self + other", "self + -other", "wrong value", "2.0 - a"),
    ("-self + other", "other - self", None, "2.0 - a"),
    ("math.tanh", "tanh", None, "a.tanh()"),
]


@pytest.mark.parametrize(("old", "new", "slip", "expression"), SLIPS)
def test_a_slip_is_named_with_its_smallest_expression(old, new, slip, expression):
    report = check_engine(engine(old, new))
    assert (report.ok, report.slip) == (False, slip)
    assert report.expression == (expression or report.expression)
    assert report.expression in str(report)


def test_a_class_with_nothing_to_try_does_not_pass():
    assert not check_engine(type("Empty", (), {"__init__": lambda self, x: None}))
    with pytest.raises(TypeError, match="class itself"):
        check_engine(Value(1.0))
