"""Turns a tape into one table of instructions: the forward pass, the guards and the sweeps.

Instructions work on a *frame* of cells: two for status, the results, and then the tape's slots.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import is_
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import ops
from ...calculus.forms import Form
from ...rule import Primitive
from ...support.sizes import TraceTooLarge
from ...tape.activity import Activity
from ...tape.passes import feeds, feeds_a_jump
from ...tape.rules import KINK_SLOPES, may_have_pole
from ...tape.structure import Marks, Slots, Structure
from ...tape.variadics import without_variadics
from ...tracing.recorder import MAX_OPERANDS
from ...tracing.trace import collector_paused

FAILED_CELL, NAN_CELL, RESULTS = range(3)


class Opcode(NamedTuple):
    """What an instruction `[opcode, slot, *operands]` does.

    forward:  compute the slot from the operands
    watch:    note a pole, if the slot is not finite where one of the operands is 0; or a tie
    guard:    fail unless the slot's truth is `outcome`
    output:   copy the slot to the operand, a result
    seed:     set the slot's gradient to 1
    backward: pass the slot's gradient to the `active` operands, and clear it
    collect:  copy the slot's gradient to the operand, a result, and clear it
    """

    action: Literal["forward", "watch", "guard", "output", "seed", "backward", "collect"]
    rule: Primitive = ops.identity
    active: tuple[int, ...] = ()
    outcome: bool = False
    exact: bool = False  # round as eager code does, even across lanes


@dataclass(frozen=True)
class OutputCounts:
    """How many of a tape's outputs are of each kind, in their order. The guards come last."""

    values: int
    targets: int
    variables: int

    @property
    def results(self) -> int:
        return self.values + self.targets * self.variables


@dataclass(frozen=True, eq=False)
class Bytecode:
    structure: Structure
    opcodes: tuple[Opcode, ...]
    instructions: NDArray[np.int64]
    n_results: int
    n_forward: int  # instructions before the backward sweeps

    @property
    def first_slot(self) -> int:
        return RESULTS + self.n_results


def _possible_poles(structure: Structure) -> dict[Primitive, list[int]]:
    """By rule, the steps whose infinity a product of the chain rule could hide."""
    found: dict[Primitive, list[int]] = {}
    for step in np.flatnonzero(feeds(structure, {ops.chain})).tolist():
        rule = structure.rules[step]
        if may_have_pole(rule):
            found.setdefault(rule, []).append(step)
    return found


@collector_paused()
def make_bytecode(
    structure: Structure, counts: OutputCounts, outcomes: Sequence[bool], at_ties: bool = False
) -> Bytecode:
    structure = without_variadics(structure)
    ends = np.cumsum([counts.values, counts.targets, counts.variables])
    values, targets, variables, guards = np.split(np.array(structure.outputs, np.int64), ends)
    first, rules = structure.first_step, structure.rules
    lengths = np.diff(structure.starts)
    steps = np.zeros((len(rules), 2 + lengths.max(initial=1)), np.int64)
    steps[:, 1] = np.arange(first, structure.size)
    has_operand = np.arange(steps.shape[1] - 2) < lengths[:, None]
    steps[:, 2:][has_operand] = structure.operands
    opcodes: dict[Opcode, int] = {}
    kinds = structure.by_rule({rule: i for i, rule in enumerate(structure.distinct_rules)}.get)

    def numbered(flags: Marks, opcode_of: Callable[[int], Opcode]) -> Slots:
        """Each step's opcode, which depends only on its rule and its row of `flags`."""
        groups = kinds.astype(np.int64)
        for column in flags.T:
            keys = 2 * groups + column
            groups = (np.bincount(keys) > 0).cumsum()[keys] - 1
        examples = np.zeros(groups.max(initial=-1) + 1, np.int64)
        examples[groups] = np.arange(len(groups))
        numbers = [opcodes.setdefault(opcode_of(step), len(opcodes)) for step in examples.tolist()]
        return np.array(numbers, np.int64)[groups]

    def rows(opcode: Opcode, slots: Slots, operand: Slots | int = 0) -> Slots:
        table = np.zeros((len(slots), steps.shape[1]), np.int64)
        table[:, 0] = opcodes.setdefault(opcode, len(opcodes))
        table[:, 1], table[:, 2] = slots, operand
        return table

    exact = np.array(feeds_a_jump(structure), bool)
    steps[:, 0] = numbered(
        exact[:, None], lambda i: Opcode("forward", rules[i], exact=exact.item(i))
    )
    taken = np.array(outcomes, dtype=bool)
    checks = [rows(Opcode("guard", outcome=way), guards[taken == way]) for way in (False, True)]
    if not len(targets) and ops.chain in rules:  # the only sweep is one that the function did
        for rule, watched in _possible_poles(structure).items():
            checks.append(steps[watched])
            checks[-1][:, 0] = opcodes.setdefault(Opcode("watch", rule), len(opcodes))
    for rule in KINK_SLOPES if at_ties else ():
        if rule in structure.distinct_rules:
            checks.append(steps[structure.by_rule(partial(is_, rule))])
            checks[-1][:, 0] = opcodes.setdefault(Opcode("watch", rule), len(opcodes))
    outputs = rows(Opcode("output"), values, np.arange(len(values)) - counts.results)
    forward = np.concatenate([steps, *checks, outputs])
    # Each guard straight after its condition: what follows may be valid only if it holds. And
    # each output straight after its step, which frees its register.
    parts = [forward.take(np.argsort(forward[:, 1], kind="stable"), axis=0)]

    if len(targets) and len(variables):
        activity = Activity(structure, variables.tolist())
        passes = np.zeros_like(has_operand)
        passes[has_operand] = activity.passes
        steps[:, 0] = numbered(
            passes,
            lambda i: Opcode("backward", rules[i], tuple(np.flatnonzero(passes[i]).tolist())),
        )
        size = 0
        for number, target in enumerate(targets.tolist()):
            if target in activity:
                parts.append(rows(Opcode("seed"), targets[number : number + 1]))
                parts.append(steps.take(activity.sweep_order(target) - first, axis=0))
            results = counts.values + number * len(variables) + np.arange(len(variables))
            parts.append(rows(Opcode("collect"), variables, results - counts.results))
            if (size := size + len(parts[-2]) + len(parts[-1])) > MAX_OPERANDS:
                raise TraceTooLarge(
                    f"the derivatives of {len(targets):,} outputs for {len(variables):,} inputs "
                    f"pass the limit of {MAX_OPERANDS:,} compiled instructions"
                )
    instructions = np.concatenate(parts)
    instructions[:, 1:] += RESULTS + counts.results  # from slots to cells
    return Bytecode(structure, tuple(opcodes), instructions, counts.results, len(forward))


@dataclass(frozen=True)
class ResultLayout:
    counts: OutputCounts
    form: Form
    start: int  # of the form's numbers among the results
    n_stored: int = field(default=0, kw_only=True)  # the first of those are for the function's logs

    @property
    def sizes(self) -> list[int]:
        """How many numbers each of the tape's `values` holds."""
        return [1] * self.counts.values
