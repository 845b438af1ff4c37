"""Writing rolled tapes by hand, and running them with NumPy."""

import numpy as np

from autograd_core import ops
from autograd_core.native.vectors import Stages
from autograd_core.rule import Primitive
from autograd_core.tape.scalar import Scalar
from autograd_core.tape.structure import Structure
from autograd_core.tracing.vectors.moves import length_after, lengths_of, move
from autograd_core.tracing.vectors.replay import apply


class Term(Scalar):
    """A number or a vector. Numbers are spread where they meet vectors."""

    __hash__ = object.__hash__

    def __init__(self, sheet, rule, operands=(), length=None):
        self.sheet, self.rule, self.operands, self.length = sheet, rule, operands, length
        sheet.terms.append(self)

    def _apply(self, rule, operands):
        length = length_after(rule, [getattr(x, "length", None) for x in operands])
        spread = [x.spread(length) if isinstance(x, Term) else x for x in operands]
        return Term(self.sheet, rule, spread, length)

    def moved(self, kind, length, start=0, step=1, index=()):
        return Term(
            self.sheet, move(kind, self.length, length, start, step), [self, *index], length
        )

    def spread(self, length):
        return self if length == self.length else self.moved("spread", length)

    def sum(self):
        return self.moved("sum", None)

    def peak(self):
        return self.moved("peak", None)

    def __getitem__(self, where):
        if isinstance(where, Term):
            return self.moved("gather", where.length, index=[where])
        rows = range(self.length)[where]
        if isinstance(where, int):
            return self.moved("entry", None, rows)
        return self.moved("pick", len(rows), rows.start, rows.step)

    def put(self, length, where):
        """Zeros, with this at `where`."""
        if isinstance(where, Term):
            return self.moved("scatter", length, index=[where])
        rows = range(length)[where]
        if isinstance(where, int):
            return self.moved("unit", length, rows)
        return self.moved("place", length, rows.start, rows.step)

    def __lt__(self, other):
        return ops.less(self, other)


class Sheet:
    def __init__(self):
        self.terms, self.numbers, self.arrays = [], [], []

    def number(self, value):
        self.numbers.append(value)
        return Term(self, None)

    def array(self, values):
        self.arrays.append(np.ascontiguousarray(values).ravel())
        length = len(self.arrays[-1])
        return Term(self, move("source", None, length, len(self.arrays) - 1), (), length)

    def columns(self, table):
        flat, width = self.array(table), table.shape[1]
        return [flat[j::width] for j in range(width)]

    def tape(self, *outputs):
        inputs = [x for x in self.terms if x.rule is None]
        steps = [x for x in self.terms if isinstance(x.rule, Primitive)]
        used = [*[y for x in steps for y in x.operands], *outputs]
        constants = [x for x in used if not isinstance(x, Term)]
        slots = {id(x): i for i, x in enumerate([*inputs, *constants, *steps])}
        listed = [slots[id(x)] for x in used]
        starts = np.cumsum([0, *[len(x.operands) for x in steps]])
        counts, rules = (len(inputs), 0, len(constants)), tuple(x.rule for x in steps)
        operands, ends = np.array(listed[: starts[-1]], np.int64), tuple(listed[starts[-1] :])
        return Structure(*counts, rules, starts, operands, ends), np.array(constants, float)

    def compile(self, *outputs, outcomes=(), n_unread=0):
        return Stages(*self.tape(*outputs), outcomes, [x.dtype for x in self.arrays], n_unread)

    def run(self, stages):
        return stages.run(np.array(self.numbers, float), self.arrays)

    def expected(self, *outputs):
        structure, constants = self.tape(*outputs)
        held, lengths = [*self.numbers, *constants], lengths_of(structure)
        for _, rule, operands in structure.steps():
            held.append(apply(rule, [held[x] for x in operands], self.arrays))
        return np.concatenate(
            [np.broadcast_to(held[x], lengths[x] or 1) for x in structure.outputs]
        )

    def check(self, *outputs):
        stages = self.compile(*outputs)
        np.testing.assert_allclose(self.run(stages)[1], self.expected(*outputs), 1e-11, 1e-11)
        return stages
