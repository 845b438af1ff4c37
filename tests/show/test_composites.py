import copy
import math
import pickle
import re

import numpy as np
import pytest
import scipy.special
import scipy.stats
from pytest import approx

import autograd_core as ag
import nn
from autograd_core import Value, diagnose, draw, explain, ops, stepper
from autograd_core.show.captions import details, edge_formula, operation
from autograd_core.show.composites import KINDS, Composite
from autograd_core.show.formula import Formula, definition, local_derivatives
from autograd_core.show.graph import Graph
from autograd_core.show.textbook import TEXTBOOK
from tests.show.helpers import texts

COMPOSITES = {
    "logsumexp": lambda z: ag.logsumexp([*z, 1]),
    "softmax": lambda z: nn.softmax(z)[1],
    "softmax, pickled": lambda z: pickle.loads(pickle.dumps(nn.softmax([1.5, *z])[0])),
    "softmax of a logit twice": lambda z: nn.softmax([z[0], z[1], z[0]])[2],
    "class": lambda z: nn.cross_entropy(z, 2),
    "class as a Value": lambda z: nn.cross_entropy(z, Value(1.0, "k")),
    "class, not ignored": lambda z: nn.cross_entropy(z, Value(1.0, "k"), ignore=-1),
    "ignored": lambda z: nn.cross_entropy(z, -1, ignore=-1),
    "ignored as a Value": lambda z: nn.cross_entropy(z, Value(0.0, "k"), ignore=0),
    "one-hot": lambda z: nn.cross_entropy(z, np.array([0, 1, 0])),
    "probabilities": lambda z: nn.cross_entropy(z, [0.2, 0.3, 0.5]),
    "weights": lambda z: nn.cross_entropy(z, [0.2, 0.3, 0.1]),
    "learnt targets": lambda z: nn.cross_entropy(z[:2], [z[2], Value(0.4, "t")]),
    "a logit twice": lambda z: nn.cross_entropy([z[0], z[1], z[0]], 0),
    "binary, 0": lambda z: nn.binary_cross_entropy(z[0], 0),
    "binary, 1": lambda z: nn.binary_cross_entropy(z[0], 1),
    "binary": lambda z: nn.binary_cross_entropy(z[0], z[1]),
    "logit, 0": lambda z: nn.binary_cross_entropy_with_logits(z[0], 0),
    "logit": lambda z: nn.binary_cross_entropy_with_logits(z[0], z[1]),
    "step": lambda z: nn.Perceptron(1).activation(z[0]),
}
NUMERICS = re.compile(r"\b(chain|peak|identity|stop_gradient|log1p|softplus)\b|e\+308")


def leaves(*numbers):
    return [Value(x, f"z{i}") for i, x in enumerate(numbers or (0.7, 0.25, 0.6))]


def softmax(*z):
    return np.exp(z) / np.exp(z).sum()


def evaluate(text, **names):
    """Read a printed formula as a student would."""
    if text.startswith("−Σ yᵢ"):
        text = text.replace("Σ yᵢ", "sum(y").replace("ᵢ", ")")
    text = re.sub(r"log ([pz]\S*|softmax\(.*?\)[₀-₉]?)", r"log(\1)", text).replace("Σy", "sum(y)")
    text = re.sub("[₀-₉]", lambda digit: f"[{ord(digit[0]) - ord('₀')}]", text)
    text = text.translate({ord("−"): "-", ord("·"): "*", ord("²"): "**2", ord("^"): "**"})
    functions = {**vars(math), "log": np.log, "softmax": softmax, "step": lambda x: float(x > 0)}
    functions["sigmoid"] = lambda x: 1 / (1 + math.exp(-x))
    functions["logsumexp"] = lambda *z: math.log(np.exp(z).sum())
    functions |= {"ndtr": scipy.special.ndtr, "digamma": scipy.special.digamma}
    functions["density"] = scipy.stats.norm.pdf
    return eval(text, functions, names)


def printed_partials(node):
    def symbol(x):
        return Formula.named("out" if x is node else x.label, 17)

    names = {x.label: x.data for x in node.inputs} | {"out": node.data}
    formulas = local_derivatives(node, node._input_positions, symbol, 17)
    return [evaluate(Formula.of(x, 17).text, **names) for x in formulas], symbol, names


@pytest.mark.parametrize("name", COMPOSITES)
def test_a_composite_is_one_node_whose_printed_forms_give_its_real_numbers(name):
    y = COMPOSITES[name](leaves())
    graph = Graph(y, "test")
    (node,) = [x for x in graph.order if x.inputs]
    partials, symbol, names = printed_partials(node)
    assert partials == approx(node.partials, rel=1e-12)
    for x in set(node.inputs):
        uses = [p for other, p in zip(node.inputs, node.partials, strict=True) if other is x]
        assert sum(uses) == approx(graph.grads[x], rel=1e-12)
        assert graph.grads[x] == ag.gradients(y, x)

    rows = {key: np.array(eval(row)) for key, row in details(graph, node, 17)}
    assert evaluate(definition(node, symbol, 17).text, **names | rows) == approx(y.data, rel=1e-12)
    letters = {"p": softmax(*node._operand_numbers), "z": node._operand_numbers[0]} | rows
    for index, partial in enumerate(node.partials):
        if text := edge_formula(graph, node, index):
            assert evaluate(text, **letters) == approx(partial, rel=1e-12)


def test_every_kind_is_tried():
    tried = {Graph(make(leaves()), "test").output.op for make in COMPOSITES.values()}
    assert tried == KINDS.keys() - {"max"}


@pytest.mark.parametrize("rule", TEXTBOOK, ids=repr)
@pytest.mark.parametrize("x", [-0.8, 0.1, 0.6])
def test_a_textbooks_form_equals_its_rule(rule, x):
    point = (x + 2, 1.3) if rule.name in ("arccosh", "betaln") else (x, -1.3)  # in their domains
    node = rule(*leaves(*point)[: len(rule.partials)])
    assert printed_partials(node)[0] == approx(node.partials, rel=1e-13)


def test_the_form_is_the_textbooks_and_the_number_is_the_stable_rules():
    x = Value(50.0, "x")
    assert "= y · (1 − y) = 1.929e-22" in str(explain(x.sigmoid(), x))
    assert "= 1 − y² = 1.488e-43" in str(explain(x.tanh(), x))


def test_cross_entropy_reads_as_softmax_log_and_p_minus_y():
    z = leaves(2, 1, 0.1)
    loss = nn.cross_entropy(z, 0)
    for same in (loss, copy.copy(loss), copy.deepcopy(loss), pickle.loads(pickle.dumps(loss))):
        graph = Graph(same, "test")
        assert operation(graph, graph.output, 4) == "−log softmax(z)₀"
        assert details(graph, graph.output, 4) == [
            ("p", "0.659, 0.2424, 0.09857"),
            ("y", "1, 0, 0"),
        ]
        assert graph.output.partials == approx((-0.340999, 0.242433, 0.098566), abs=1e-6)
    assert "∂loss/∂z0 = p₀ − y₀ = 0.659 − 1 = -0.341" in str(explain(loss, z[0]))


def test_large_logits_keep_their_digits():
    z = leaves(1000, 0, -math.inf)
    graph = Graph(nn.cross_entropy(z, 1), "test")
    assert (graph.output.data, graph.output.partials) == (1000, (1, -1, 0))
    assert details(graph, graph.output, 4)[0] == ("p", "1, 0, 0")


def test_a_logit_may_be_computed_from_another():
    x = Value(0.3, "x")
    y = ag.logsumexp([x, 2 * x])
    assert Graph(y, "test").output.partials == approx(softmax(0.3, 0.6))
    assert sum(path.product for path in explain(y, x).paths) == approx(ag.gradients(y, x))


@pytest.mark.parametrize("name", ["class", "binary", "logit", "step"])
def test_no_view_shows_the_numerics(name):
    z = leaves()
    y = COMPOSITES[name](z) * z[0] * 0.0
    words = [*texts(draw(y)), *[frame.caption for frame in stepper(y).frames]]
    assert not NUMERICS.search(" ".join([*words, str(explain(y, z[0])), str(diagnose(y))]))


@pytest.mark.parametrize("function", [ag.logsumexp, lambda z: z[0] ** z[1] * z[0].sin()])
def test_the_graph_of_a_gradient_has_no_plumbing_and_the_right_slopes(function):
    z = leaves()
    slope = ag.gradients(function(z), z[0], create_graph=True)
    solution = explain(slope, z[0], by="nodes")
    assert not NUMERICS.search(" ".join([*texts(draw(slope)), str(solution)]))
    total = sum(path.product for path in solution.paths)
    assert (total + solution.remainder, solution.value) == approx([ag.gradients(slope, z[0])] * 2)


def test_paths_hold_the_users_own_values():
    z = leaves()
    p = nn.softmax(z)[0]
    y = (log := p.log()) * 2
    (path,) = explain(y, z[1]).paths
    assert list(map(id, path.nodes)) == list(map(id, [y, log, p, z[1]]))
    assert explain(y, p).value == 2 / p.data


def test_asking_for_a_node_inside_a_composite_opens_it():
    y = ag.logsumexp(leaves())
    inner = y.inputs[1]
    assert explain(y, inner).value == 1
    with pytest.raises(ValueError, match="inside a function"):
        Graph(y, "test").find(inner)
    inner.label = "rest"
    assert not isinstance(Graph(y, "test").output, Composite)


def test_diagnose_names_the_composite():
    loss = nn.binary_cross_entropy(Value(0.0, "p"), 1)
    assert "binary_cross_entropy(0.0, 1.0) at 'loss' is inf" in diagnose(loss).findings[0].detail


def test_operations_show_as_signs_with_their_constants():
    a, b, _ = leaves()
    nodes = [a + b, a * b, 3 * a, a + -1, a - 2, 2 - a, a / 4, 1 / a, a**2, ops.chain(a, b)]
    graphs = [Graph(node, "test") for node in [*nodes, ag.where(a > 0, a, 0)]]
    assert [operation(graph, graph.output, 4) for graph in graphs] == [
        *("+", "×", "× 3", "+ (−1)", "− 2", "2 − (·)", "÷ 4", "1 / (·)", "(·)²", "×"),
        "where(True, (·), 0)",
    ]
