"""From a tape to groups of like nodes. Each graph is also run, and held to plain Python."""

from functools import reduce
from itertools import pairwise
from operator import add, mul

import numpy as np
import pytest

from autograd_core import Value, dot, maximum, ops, take, tanh, total
from autograd_core.native.training.structure.graph import (
    NO_BIAS,
    Block,
    Elementwise,
    Lookup,
    Products,
    Reduction,
)
from autograd_core.native.training.structure.grouping import find_graph
from autograd_core.native.training.structure.lanes import find_runs
from autograd_core.tape.constants import merge_constants
from autograd_core.tape.structure import Structure
from autograd_core.tracing.checking.rehearsal import trace
from nn import softmax

SPELLINGS = {
    "dot": dot,
    "sum": lambda w, x, b=0: sum(map(mul, w, x), b),
    "reversed": lambda w, x, b=0: sum(map(mul, x, w)) + b,
    "matmul": lambda w, x, b=0: np.array(w, object) @ np.array(x, object) + b,
}
spellings = pytest.mark.parametrize("neuron", SPELLINGS.values(), ids=SPELLINGS)


def weights(*shape):
    numbers = np.random.default_rng(shape).normal(0, 0.4, shape)
    return np.vectorize(Value, [object])(numbers).tolist()


def results_of(group, known):
    """What a group makes, as its docstring says. A slot that is not yet made is a KeyError."""

    def read(slots):
        return np.reshape([known[slot] for slot in slots.ravel().tolist()], slots.shape)

    match group:
        case Block(matrix):
            biases = [0.0 if slot == NO_BIAS else known[slot] for slot in matrix.biases]
            return read(group.inputs) @ read(matrix.weights).T + biases
        case Elementwise(rule):
            return [rule.value(*operands) for operands in read(group.operands).T.tolist()]
        case Reduction(rule):
            return [rule.value(*read(group.terms[a:b])) for a, b in pairwise(group.starts)]
        case Products():
            return np.add.reduceat(read(group.left) * read(group.right), group.starts[:-1])
        case Lookup():
            return read(group.table)[read(group.positions).astype(int)]


def graph_of(f, inputs, widths=None):
    if isinstance(inputs, int):
        inputs = np.random.default_rng(0).normal(size=inputs).tolist()
    expected = [getattr(y, "data", y) for y in f(list(map(Value, inputs)))]
    tape = merge_constants(trace(lambda x: (f(list(x)), None), inputs).tape)
    structure = tape.structure
    graph = find_graph(structure, widths or (len(inputs),))
    known = dict(enumerate([*inputs, *[leaf.data for leaf in tape.live], *tape.constants]))
    for group in graph.groups:
        slots = group.slots.ravel().tolist()
        assert known.keys().isdisjoint(slots)
        assert max(slots) < graph.size
        if isinstance(group, Elementwise):
            leaves = (group.operands >= len(inputs)) & (group.operands < structure.first_step)
            assert (leaves == leaves[:, :1]).all()
        known |= zip(slots, np.ravel(results_of(group, known)).tolist(), strict=True)
    found = [known[slot] for slot in graph.outputs[: len(expected)]]
    np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-13)
    return graph


def listing(graph):
    return str(graph).splitlines()


def blocks_of(graph):
    return [group for group in graph.groups if isinstance(group, Block)]


def layer(neuron, matrix, x):
    return [neuron(row, x) for row in matrix]


@pytest.mark.parametrize("name", ["dot", "sum", "reversed"])
def test_each_spelling_of_a_neuron_is_one_block(name):
    *w, b = weights(9)
    (block,) = graph_of(lambda x: [SPELLINGS[name](w, x, b)], 8).groups
    assert block.inputs.tolist() == [[*range(8)]]
    assert (block.matrix.weights.tolist(), block.matrix.biases.tolist()) == (
        [[*range(8, 16)]],
        [16],
    )


@pytest.mark.parametrize(("neurons", "found"), [(1, 0), (2, 1)])
def test_a_short_sum_counts_only_if_another_shares_its_inputs(neurons, found):
    rows = weights(neurons, 2)
    assert len(blocks_of(graph_of(lambda x: [a * x[0] + b * x[1] for a, b in rows], 2))) == found


def test_a_product_that_is_used_elsewhere_stays_outside_the_sum():
    *w, b = weights(10)

    def f(x):
        terms = list(map(mul, w, x))
        return [sum(terms, b), terms[0]]

    assert listing(graph_of(f, 9)) == ["mul x 1", "block 1 x 8, 1 uses", "add x 1"]


def test_like_steps_are_grouped_unless_one_needs_another():
    assert listing(graph_of(lambda x: [tanh(tanh(a)) for a in x], 2)) == ["tanh x 2"] * 2


def test_inputs_from_different_arrays_stay_apart():
    assert listing(graph_of(lambda x: list(map(tanh, x)), 2, (1, 1))) == ["tanh x 1"] * 2


def test_groups_share_a_loop_only_if_their_lanes_line_up():
    def f(x, shift):
        y = list(map(tanh, x))
        return [y[i] / y[i - shift] for i in range(3)]

    for shift, lengths in ((0, [2]), (1, [1, 1])):
        runs = find_runs(graph_of(lambda x, shift=shift: f(x, shift), 3).groups)
        assert list(map(len, runs)) == lengths


def attention(neuron, positions, largest=None):
    embedding, wq, wk, wv, wo = weights(5, 8, 8)

    def f(tokens):
        keys, values, outputs = [], [], []
        for token in tokens:
            x = take(embedding, token)
            scale = (neuron(x, x) / 8 + 1e-5) ** -0.5
            x = [a * scale for a in x]
            q, mixed = layer(neuron, wq, x), []
            keys.append(layer(neuron, wk, x))
            values.append(layer(neuron, wv, x))
            for head in (slice(0, 4), slice(4, 8)):
                scores = [neuron(q[head], key[head]) / 2 for key in keys]
                if largest:
                    peak = largest(scores)
                    shares = [(score - peak).exp() for score in scores]
                else:
                    shares = softmax(scores)
                mixed += [
                    neuron(shares, column) for column in list(zip(*values, strict=True))[head]
                ]
            outputs += map(add, layer(neuron, wo, mixed), x)
        return [sum(map(tanh, outputs))]

    return graph_of(f, [float(i % 8) for i in range(positions)])


@spellings
def test_attention_has_the_same_groups_at_any_length(neuron):
    short, long = attention(neuron, 3), attention(neuron, 7)
    assert list(map(type, short.groups)) == list(map(type, long.groups))
    assert [
        str(group) for group in long.groups if isinstance(group, Block | Products | Lookup)
    ] == [
        "look-up 8 x 8, 7 uses",
        "products x 7, of 8",
        "block 24 x 8, 7 uses",
        "products x 56, of 4",
        "products x 56, of 1 to 7",
        "block 8 x 8, 7 uses",
    ]


def test_positions_of_different_depths_meet_again():
    graph = attention(dot, 7, lambda scores: reduce(maximum, scores))
    assert list(map(str, blocks_of(graph))) == ["block 24 x 8, 7 uses", "block 8 x 8, 7 uses"]
    assert sum(line.startswith("exp") for line in listing(graph)) == 2  # the first has no maximum


@pytest.mark.parametrize("first", [[0.0] * 6, weights(6), None], ids=["zeros", "learned", "none"])
def test_a_recurrence_names_one_matrix_and_the_rest_runs_once(first):
    wx, wh, out = weights(6, 2), weights(6, 6), weights(5, 6)

    def f(x):
        state, outputs = first, []
        for t in range(0, 10, 2):
            sums = layer(dot, wx, x[t : t + 2])
            state = list(map(tanh, map(add, sums, layer(dot, wh, state)) if state else sums))
            outputs += layer(dot, out, state)
        return outputs

    given, *steps, last = blocks_of(graph_of(f, 10))
    assert (str(given), str(last)) == ("block 6 x 2, 5 uses", "block 5 x 6, 5 uses")
    assert list(map(str, steps)) == ["block 6 x 6, 1 uses"] * (5 if first else 4)
    assert len({block.matrix for block in steps}) == 1


@spellings
def test_a_padded_convolution_is_one_block_and_its_readers_follow_its_order(neuron):
    filters, dense = weights(4, 3), weights(4, 24)

    def f(x):
        x = [0.0, *x, 0.0]
        maps = [tanh(neuron(w, x[i : i + 3])) for w in filters for i in range(6)]
        return layer(neuron, dense, maps)

    convolution, activation, last = graph_of(f, 6).groups
    assert str(convolution) == "block 4 x 3, 6 uses"
    assert activation.operands[0].tolist() == convolution.slots.ravel().tolist()
    assert last.inputs[0].tolist() == activation.slots.tolist()


def test_uses_that_lack_some_outputs_share_a_matrix():
    w = weights(6, 4)
    graph = graph_of(lambda x: [dot(row, x[t : t + 4]) for t in range(6) for row in w[: t + 1]], 9)
    assert listing(graph) == ["block 6 x 4, 6 uses"]


def test_outputs_that_the_last_step_drops_do_not_split_a_recurrence():
    w = weights(10, 10)

    def f(x):
        for _ in range(5):
            x = list(map(tanh, layer(dot, w, x)))
        return x[::2]

    steps = ["block 10 x 10, 1 uses", "tanh x 10"] * 5
    assert listing(graph_of(f, 10)) == [*steps[:-1], "tanh x 5"]


def test_what_reads_a_recurrence_waits_even_if_it_comes_first():
    w, out = weights(6, 6), weights(5, 5)

    def f(x):
        outputs = []
        for _ in range(4):
            outputs += layer(dot, out, x[:5])
            x = list(map(tanh, layer(dot, w, x)))
        return outputs + x

    assert listing(graph_of(f, 6)).count("block 5 x 5, 4 uses") == 1


def test_a_use_of_its_own_does_not_part_a_row_from_its_matrix():
    w = weights(4, 4)

    def f(x):
        own = [dot(row, x[i : i + 4]) for i, row in enumerate(w)]
        return own + [y for i in range(4, 8) for y in layer(dot, w, x[i : i + 4])]

    assert listing(graph_of(f, 11)) == ["block 4 x 4, 8 uses"]


def test_a_slice_of_a_matrix_is_not_copied():
    w = weights(9, 4)
    graph = graph_of(lambda x: layer(dot, w, x[:4]) + layer(dot, w[:5], x[4:]), 8)
    assert listing(graph) == ["block 5 x 4, 2 uses", "block 4 x 4, 1 uses"]


def test_a_bias_that_differs_between_uses_is_added_afterwards():
    w, b = weights(4, 4), weights(2, 4)
    graph = graph_of(lambda x: [dot(w[i], x[t : t + 4], b[t][i]) for t, i in np.ndindex(2, 4)], 5)
    assert listing(graph) == ["block 4 x 4, 2 uses", "add x 8"]


def test_a_table_may_be_a_matrix_too():
    w = weights(5, 4)
    graph = graph_of(lambda x: layer(dot, w, take(w, x[0])), [3.0])
    lookup, block = [group for group in graph.groups if isinstance(group, Lookup | Block)]
    assert lookup.table.tolist() == block.matrix.weights.tolist()


def test_a_look_up_may_need_another_at_the_same_position():
    rules = (ops.TAKE, ops.tanh, ops.TAKE)
    operands = np.array([0, 1, 2, 3, 0, 4, 2])
    structure = Structure(3, 0, 0, rules, np.array([0, 3, 4, 7]), operands, (5,))
    lookup = "look-up 2 x 1, 1 uses"
    assert listing(find_graph(structure, (3,))) == [lookup, "tanh x 1", lookup]


def test_look_ups_in_tables_of_their_own_do_not_split_what_follows():
    def f(x):
        return [take([tanh(a) for a in x[i : i + 2]], x[4]).exp() for i in range(3)]

    assert listing(graph_of(f, [0.1, 0.2, 0.3, 0.4, 1.0])).count("exp x 3") == 1


def test_a_tape_with_no_steps_has_no_groups():
    assert graph_of(lambda x: [x[1], 2.0], 2).groups == []


@pytest.mark.parametrize("seed", range(40))
def test_a_tangle_of_sums_keeps_its_value(seed):
    w, draws = weights(5, 9), np.random.default_rng(seed).integers(10**6, size=2000).tolist()

    def f(x):
        left = iter(draws)

        def pick(*things):
            return things[next(left) % len(things)]

        pool, lines = list(x), list(w)
        for _ in range(25):
            lines.append([pick(*pool, *pool, 0.0, 0.5, *w[0][:2]) for _ in range(9)])
            right, neuron = pick(*lines[-3:])[: pick(1, 2, 3, 4, 9)], pick(*SPELLINGS.values())
            for _ in range(pick(1, 2, 5)):
                line = pick(*lines[:6])
                y = neuron(line[: len(right)], right, pick(0, 0, line[0], pool[-1]))
                y = pick(y, y, total([y, *right]), reduce(maximum, right, y))
                pool.append(pick(tanh(y), y * 0.1, y))
        return pool[-12:]

    graph_of(f, 4)
