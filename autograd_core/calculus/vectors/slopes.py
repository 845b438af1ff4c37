"""Chooses how to sweep a graph with vectors, for a gradient, a Jacobian, a Hessian or `hvp`.

Each gives *leaves*: numbers and vectors which, laid end to end, are the answer in C order.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...functions import Number, total
from ...support.callers import user_line
from ...support.sizes import TraceTooLarge
from ...tracing.recorder import MAX_OPERATIONS
from ...tracing.vectors.moves import move
from ...tracing.vectors.rolling import Rolling
from ...value import Value
from .linearisation import Linearisation

MOST_ROW_OPERATIONS = 100_000  # that several sweeps may add: each is compiled into a loop's body
MOST_WIDE_OPERATIONS = 2000  # each is compiled too, and they share less code


def first_slopes(rolling: Rolling, outputs: Sequence[Value], xs: Sequence[Value]) -> list[Number]:
    """Each output's slope for each variable."""
    leaves: list[Number] = []
    for output, row in zip(outputs, _table(rolling, outputs, xs, "jacobian"), strict=True):
        if rows := rolling.length_of(output):
            leaves += _interleaved(rolling, row, rows)
        else:
            leaves += as_long_as(rolling, row, xs)
    return leaves


def second_slopes(rolling: Rolling, output: Value, xs: Sequence[Value]) -> list[Number]:
    """The Hessian. One triangle is worked out, and mirrored."""
    if length := max(map(rolling.length_of, xs), key=lambda n: n or 0, default=None):
        rolling.unroll(length, "hessian by a long array")
    kind, size = "jacobian" if rolling.rolled_loops else "hessian", range(len(xs))
    lower = _table(rolling, _gradient(rolling, output, xs), xs, kind)
    if rolling.rolled_loops:  # if each column is used whole, one loop's code serves them all
        lower = [[0.5 * (lower[i][j] + lower[j][i]) for j in range(i + 1)] for i in size]
    return [lower[max(i, j)][min(i, j)] for i in size for j in size]


def slopes_along(
    rolling: Rolling, output: Value, xs: Sequence[Value], direction: Sequence[Number]
) -> list[Number]:
    """The Hessian times `direction`: the rate at which the gradient changes that way."""
    graph = Linearisation(rolling, _gradient(rolling, output, xs), xs)
    seeds = {x: v for x, v in zip(xs, direction, strict=True) if isinstance(v, Value) or v}
    return as_long_as(rolling, graph.tangents(seeds), xs)


def _gradient(rolling: Rolling, output: Value, xs: Sequence[Value]) -> list[Value]:
    return [x if isinstance(x, Value) else Value(x) for x in first_slopes(rolling, [output], xs)]


def _table(
    rolling: Rolling, outputs: Sequence[Value], xs: Sequence[Value], kind: str
) -> list[list[Number]]:
    """A row of slopes for each output. A Hessian's are right only as far as the diagonal."""
    long_outputs, long_xs = (list(filter(None, map(rolling.length_of, x))) for x in (outputs, xs))
    if long_outputs and long_xs:
        rolling.unroll(min(long_outputs + long_xs), "jacobian of a long array by a long array")
    graph = Linearisation(rolling, outputs, xs)
    if len(outputs) == 1 and not long_outputs:
        return [graph.cotangents(outputs[0], reversed(graph.edges))]
    graph.bypass_narrow_nodes()

    # For each node, the variables whose forward sweeps pass through it, and the outputs whose
    # reverse sweeps do.
    reaches = graph.reaches()
    forwards = {node: graph.moved_by[node] for node in reaches if node in graph.moved_by}
    backwards = {node: reaches[node] for node in forwards}
    if kind == "hessian":
        for node, variables in forwards.items():
            forwards[node] &= (1 << reaches[node].bit_length()) - 1  # up to its last output
            backwards[node] &= -(variables & -variables)  # from its first variable on
    costs = [_cost(graph, sweeps) for sweeps in (forwards, backwards)]
    goes_forwards = bool(long_outputs) or (not long_xs and costs[0] <= costs[1])
    cost = costs[not goes_forwards][0]
    if cost > MOST_WIDE_OPERATIONS and rolling.has_wide_arrays and not rolling.rolled_loops:
        rolling.unroll(rolling.shortest, f"the {kind}")
    if cost > MOST_ROW_OPERATIONS:
        _give_up(rolling, f"{kind} of {len(outputs):,} by {len(xs):,} slopes", cost)

    sweeps = forwards if goes_forwards else backwards
    passed = [(node, sweeps[node]) for node in graph.edges if node in sweeps]
    if goes_forwards:
        columns = [
            graph.tangents({x: 1.0}, (node for node, bits in passed if bits >> i & 1))
            for i, x in enumerate(xs)
        ]
        return [[column[i] for column in columns] for i in range(len(outputs))]
    return [
        graph.cotangents(output, (node for node, bits in reversed(passed) if bits >> i & 1))
        for i, output in enumerate(outputs)
    ]


def _cost(graph: Linearisation, sweeps: dict[Value, int]) -> tuple[int, int]:
    """How many times the sweeps cross an edge: one that touches rows, and then any other."""
    counts, length_of = [0, 0], graph.rolling.length_of
    for node, edges in graph.edges.items():
        for operand, _ in edges if node in sweeps else ():
            is_scalar = not (length_of(node) or length_of(operand))
            counts[is_scalar] += (sweeps[node] & sweeps[operand]).bit_count()
    return counts[0], counts[1]


def _give_up(rolling: Rolling, call: str, cost: int) -> None:
    """Trace again unrolled; unless that would pass its own limit, and so only delay a refusal."""
    if sum(rolling.lengths.values()) <= MAX_OPERATIONS:
        rolling.unroll(max(rolling.lengths.values()), f"the {call}")
    raise TraceTooLarge(
        f"the {call} at {user_line()} needs {cost:,} operations on long arrays, past the limit of "
        f"{MOST_ROW_OPERATIONS:,}. Use grad or hvp, which take any number of variables, or "
        "differentiate by fewer at a time."
    )


def as_long_as(rolling: Rolling, slopes: Sequence[Number], xs: Sequence[Value]) -> list[Number]:
    """A float that stands for a vector becomes one."""
    return [
        rolling.moved(move("spread", None, length), slope)
        if (length := rolling.length_of(x)) and not isinstance(slope, Value)
        else slope
        for slope, x in zip(slopes, xs, strict=True)
    ]


def _interleaved(rolling: Rolling, columns: Sequence[Number], rows: int) -> list[Number]:
    """The one vector that holds these columns, row by row."""
    if not (width := len(columns)):
        return []
    places = [move("place", rows, rows * width, start, width) for start in range(width)]
    placed = [rolling.moved(*pair) for pair in zip(places, columns, strict=True)]
    return [placed[0] if width == 1 else total(placed)]
