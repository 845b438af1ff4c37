from autograd_core import Value, dot
from autograd_core.tracing.checking.rehearsal import trace


def listing(function, *numbers):
    return str(trace(lambda v: (function(*v), None), numbers).tape.structure).splitlines()


def test_work_that_no_output_needs_is_left_out():
    used, unused = Value(2.0), Value(3.0)

    def f(x, y):
        shared = x * used
        dot([shared.exp(), unused], [y, 4.0]).sin()
        return [shared**2, y, 5.0]

    assert listing(f, 1.0, 1.0) == [
        "2 inputs, 1 live, 2 constants",
        "%5 = mul [0, 2]",
        "%6 = pow[2] [5, 3]",
        "outputs [6, 1, 4]",
    ]


def test_a_leaf_made_inside_is_a_constant_and_an_older_result_is_live():
    older = Value(2.0).exp()
    assert listing(lambda: [Value(1.0) + older]) == [
        "0 inputs, 1 live, 1 constants",
        "%2 = add [1, 0]",
        "outputs [2]",
    ]
