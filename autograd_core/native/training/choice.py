"""Choosing between the two layouts, from shapes alone."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Literal

from ...tape.structure import Slots, Structure
from ..codegen.machine import Target
from .across import plan as across
from .across.costs import batch_cycles, vector_cycles
from .common.plans import TrainingPlan
from .rows import plan as rows
from .structure.graph import Block, Elementwise, Group, Lookup, Products
from .structure.grouping import find_graph

_FOR_REUSE = 1.3  # as measured: a matrix's uses then lie far apart, in long rows
chosen_layout: ContextVar[Literal["rows", "across"] | None] = ContextVar(
    "chosen_layout", default=None
)


def make_plan(
    structure: Structure,
    input_widths: tuple[int, ...],
    trained: bytes,
    batch_size: int | None,
    target: Target,
    clips: bool = False,
) -> TrainingPlan:
    """The quicker layout's plan for batches of `batch_size`, or for the forward pass alone.

    `trained` is an int64 array of leaves. Leaves count through the tape's live `Value`s, its
    constants, and then any trained `Value`s that it does not use.
    """
    layout = chosen_layout.get() or quicker_layout(structure, input_widths, batch_size, target)
    planner = across.make_plan if layout == "across" else rows.make_plan
    return planner(structure, input_widths, trained, batch_size, target, clips)


def quicker_layout(
    structure: Structure, input_widths: tuple[int, ...], batch_size: int | None, target: Target
) -> Literal["rows", "across"]:
    if batch_size == 1:
        return "rows"
    graph, lanes = find_graph(structure, input_widths), target.lanes
    in_rows = structure.n_inputs / lanes + sum(_cycles_in_rows(x, lanes) for x in graph.groups)
    uses = [x.matrix for x in graph.groups if isinstance(x, Block) for _ in x.slots]
    in_rows *= _FOR_REUSE if len(set(uses)) < len(uses) else 1
    across = batch_cycles(graph, structure.n_inputs, batch_size, target)
    return "across" if across < in_rows else "rows"


def _cycles_in_rows(group: Group, lanes: int) -> float:
    """Rough cycles for a group's forward pass, with the moves that put operands side by side."""
    if isinstance(group, Block):
        n_out, n_in = len(group.slots.T), len(group.inputs.T)
        vectors = min(n_in * -(-n_out // lanes), n_out * (3 - (-n_in // lanes)))
        return 2 + len(group.slots) * (vectors / 2 + n_out / lanes) + _moves(group.inputs)
    if isinstance(group, Elementwise):
        return 2 + vector_cycles(group) / len(group.slots) * -(-len(group.slots) // lanes)
    if isinstance(group, Lookup):
        return 2 + group.slots.size
    return 2 + 5 * len(group.slots) + len(group.reads) / lanes * (1 + isinstance(group, Products))


def _moves(inputs: Slots) -> int:
    return inputs.size if len(inputs) > 1 else 0
