"""Operations, distributions and `Value`'s methods get their docstrings at run time."""

import doctest
import inspect
import pydoc
import re

import pytest

import autograd_core as ag
from autograd_core import Value, stats

OPERATIONS = {name: x for name in ag.__all__ if isinstance(x := getattr(ag, name), type(ag.exp))}
DISTRIBUTIONS = {f"stats.{name}": getattr(stats, name) for name in stats.__all__}
METHODS = {
    f"Value.{name}": method
    for name, method in inspect.getmembers(Value, inspect.isfunction)
    if not name.startswith("_")
}
DESCRIBED = OPERATIONS | DISTRIBUTIONS | METHODS


@pytest.mark.parametrize("name", DESCRIBED)
def test_help_shows_an_example_that_runs(name):
    text = inspect.getdoc(DESCRIBED[name])
    assert text.splitlines()[0] in pydoc.render_doc(DESCRIBED[name], renderer=pydoc.plaintext)
    examples = doctest.DocTestParser().get_doctest(text, {"Value": Value}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted and not failed


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_names_itself_and_each_operand(name):
    operation = OPERATIONS[name]
    parameters = inspect.signature(operation).parameters
    assert len(parameters) == len(operation.partials)
    assert {name, *parameters} <= set(re.findall(r"\w+", operation.__doc__))


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_a_distribution_describes_each_parameter(name):
    described = re.findall(r"^    (\w+): ", inspect.getdoc(DISTRIBUTIONS[name]), re.M)
    assert described == list(inspect.signature(DISTRIBUTIONS[name]).parameters)


def test_a_users_primitive_does_not_borrow_the_help_of_its_namesake():
    mine = ag.primitive(max, lambda a, b, out: 1.0, lambda a, b, out: 0.0, name="tanh")
    assert mine.__doc__ == type(mine).__doc__ != ag.tanh.__doc__
    assert list(inspect.signature(mine).parameters) == ["operands"]
