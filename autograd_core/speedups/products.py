"""`dot` for every pair of a row and a column, each of which is looked at once."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import compress
from operator import add, mul
from typing import Any

from .. import ops
from ..functions import dot
from ..value import Value, make_node

# The entries, their numbers, which of them are nodes (None if all are), and those nodes.
Line = tuple[tuple[Any, ...], tuple[float, ...], list[bool] | None, tuple[Value, ...]]


def dots(rows: Sequence[Sequence[Any]], columns: Sequence[Sequence[Any]]) -> list[Any]:
    """A quick `[dot(row, column) for row in rows for column in columns]`."""
    kinds = {type(x) for lines in (rows, columns) for line in lines for x in line}
    if not all(kind is float or issubclass(kind, Value) for kind in kinds):
        return [dot(row, column) for row in rows for column in columns]
    entries, lines = [], list(map(_read, columns))
    for row, ws, in_row, row_nodes in map(_read, rows):
        for column, xs, in_column, column_nodes in lines:
            out: Any = reduce(add, map(mul, ws, xs), -0.0) + 0.0
            if inputs := row_nodes + column_nodes:
                for_row = xs if in_row is None else tuple(compress(xs, in_row))
                for_column = ws if in_column is None else tuple(compress(ws, in_column))
                operands = (*row, *column, 0.0)
                out = make_node(Value, ops.DOT, out, operands, inputs, for_row + for_column)
            entries.append(out)
    return entries


def _read(line: Sequence[Any]) -> Line:
    entries = tuple(line)
    numbers = tuple([x if type(x) is float else x._number for x in entries])
    if float not in map(type, entries):
        return entries, numbers, None, entries
    is_node = [type(x) is not float for x in entries]
    return entries, numbers, is_node, tuple(compress(entries, is_node))
