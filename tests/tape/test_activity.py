import random

import numpy as np
import pytest

from autograd_core import ops
from autograd_core.rule import flat
from autograd_core.tape.activity import Activity
from autograd_core.tape.passes import dependents, feeds
from autograd_core.tape.structure import Structure
from autograd_core.tape.variadics import without_variadics

RULES = [ops.DOT, ops.TOTAL, ops.PEAK, ops.add, ops.sin, ops.less, ops.select, ops.stop_gradient]


def random_tape(seed):
    rng = random.Random(seed)
    rules, groups = rng.choices(RULES, k=seed), []
    for slot, rule in enumerate(rules, 4):
        counts = [1, 3, 7] if rule is ops.DOT else [1, 2, 5]
        groups.append(rng.choices(range(slot), k=len(rule.partials) or rng.choice(counts)))
    starts = np.cumsum([0, *map(len, groups)])
    operands = np.array([x for group in groups for x in group], np.int64)
    return Structure(4, 0, 0, tuple(rules), starts, operands, tuple(range(4 + seed)))


def outputs_of(structure):
    numbers = [0.3, -1.7, 0.9, 0.1]
    for _, rule, operands in structure.steps():
        numbers.append(rule.value(*[numbers[x] for x in operands]))
    return [numbers[x] for x in structure.outputs]


@pytest.mark.parametrize("seed", [*range(25), 90, 150])
def test_whole_tape_passes_agree_with_going_step_by_step(seed):
    tape = without_variadics(given := random_tape(seed))
    assert not any(rule.variadic for rule in tape.rules)
    assert outputs_of(tape) == outputs_of(given)

    activity, passed = Activity(tape, [0, 2]), {0: set(), 2: set()}  # the steps behind each slot
    for slot, rule, operands in tape.steps():
        positions = [
            i for i, x in enumerate(operands) if x in passed and rule.partials[i] is not flat
        ]
        assert activity.positions(slot) == positions
        if positions:
            passed[slot] = {slot}.union(*[passed[operands[i]] for i in positions])
    assert [x for x in range(tape.size) if x in activity] == sorted(passed)
    for target, steps in passed.items():
        assert activity.sweep_order(target).tolist() == sorted(steps, reverse=True)

    sines = {slot for slot, rule, _ in tape.steps() if rule is ops.sin}
    after = [dependents(tape.steps(), [x]) - {x} for x in range(tape.first_step, tape.size)]
    assert feeds(tape, {ops.sin}) == [bool(sines & later) for later in after]
