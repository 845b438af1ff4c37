"""Lists the outputs that a tape needs for a call's answer, and chooses the back end.

A short tape gets a reverse sweep for each target, as code of its own, which nothing beats for
speed. That code grows as the tape times the targets, so a long one is swept instead: see sweeps/.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import cast

import numpy as np

from ..calculus.derivatives import Differentiation, SecondOrder
from ..calculus.graphs import as_value
from ..native.runtime.path import Path
from ..native.scalar.bytecode import OutputCounts, ResultLayout
from ..native.scalar.path import ScalarPath
from ..native.sweeps.path import SweptPath
from ..native.sweeps.plan import plan_hessian, plan_jacobian
from ..native.sweeps.reach import spread
from ..support.observer import current_observer
from ..tape.rules import has_partials
from ..tape.structure import Slots, Structure
from ..tracing.recorder import Recorder
from ..tracing.trace import Trace, collector_paused
from ..value import Value

# In operands passed, by the reverse sweeps of all the targets together.
LONGEST_REVERSE = 50_000
_GRAPH_COST = 3  # of making a gradient as more graph, in targets
_SPARSENESS = 4  # of a small Hessian: the sweep for a row passes only part of the tape
_SAMPLES = 3


@dataclass(frozen=True)
class SecondOrderLayout(ResultLayout):
    """The outputs are the values, the target, the variables and then any direction."""

    has_direction: bool


def lay_out(built: Differentiation, n_stored: int = 0) -> tuple[list[Value], ResultLayout]:
    """The tape's outputs, and how to read them."""
    if not (isinstance(built, SecondOrder) and _is_long(built)):
        built = built.first_order()
    counts = OutputCounts(len(built.values), len(built.targets), len(built.variables))
    outputs = [*built.values, *built.targets, *built.variables]
    if isinstance(built, SecondOrder):
        layout = SecondOrderLayout(
            counts, built.form, built.start, built.direction is not None, n_stored=n_stored
        )
        return [*outputs, *map(as_value, built.direction or [])], layout
    return outputs, ResultLayout(counts, built.form, built.start, n_stored=n_stored)


def _is_long(built: SecondOrder) -> bool:
    """Whether to sweep. A user's partials can be differentiated only on `Value`s."""
    recorder = cast(Recorder, current_observer.get())
    targets = len(built.variables) if built.direction is None else 1
    size = len(recorder.operands) * (targets + _GRAPH_COST) / _SPARSENESS
    rules = map(attrgetter("_rule"), recorder.made)
    return bool(built.variables) and size > LONGEST_REVERSE and has_partials(rules, order=2)


@collector_paused()
def new_path(traced: Trace, input_sizes: Sequence[int | None], budget: int) -> Path:
    layout, tape = traced.aux, traced.tape
    counts, outputs = layout.counts, np.array(tape.structure.outputs, np.int64)
    ends = np.cumsum([counts.values, counts.targets, counts.variables, counts.variables])
    _, targets, variables, direction, _ = np.split(outputs, ends)
    if isinstance(layout, SecondOrderLayout):
        plan = plan_hessian(tape, targets, variables, direction if layout.has_direction else None)
    elif _is_better_swept(tape.structure, targets, len(variables)):
        plan = plan_jacobian(tape, targets, variables)
    else:
        return ScalarPath(traced, input_sizes, budget)
    return SweptPath(traced, plan, input_sizes, budget)


def _is_better_swept(structure: Structure, targets: Slots, n_variables: int) -> bool:
    """Not if each target depends on little of the tape, as the residuals of a fit do."""
    size = len(structure.operands)
    if len(targets) < 2 or not n_variables or len(targets) * (size + n_variables) < LONGEST_REVERSE:
        return False
    users, operands, reach = structure.users[::-1], structure.operands[::-1], 0
    for target in targets[np.linspace(0, len(targets) - 1, _SAMPLES, dtype=int)]:
        reach += spread(np.arange(structure.size) == target, users, operands)[users].sum()
    reverse = len(targets) * (reach / _SAMPLES + n_variables)
    swept = size * (2 + min(len(targets), n_variables) / 8)
    return bool(reverse > max(LONGEST_REVERSE, swept)) and has_partials(structure.rules, order=1)
