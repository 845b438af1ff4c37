"""What a trace of one sample tells about the data's columns: which are indices, and their range."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice

from autograd_core.support.sizes import TraceTooLarge
from autograd_core.tape.activity import passing_edges
from autograd_core.tape.checks import split_checks
from autograd_core.tape.flow import behind
from autograd_core.tape.on_arrays import failing_rows
from autograd_core.tape.structure import Tape
from autograd_core.tracing.checking.rehearsal import glimpse
from autograd_core.tracing.recorder import Untraceable
from autograd_core.value import numbers_of

from ..data.samples import Samples
from ..prediction import is_about_an_index
from .engines import Task

_ROWS_WORTH_A_TRACE = 256
_TOO_FAR = 10.0


def refuse_bad_rows_early(task: Task, validation: Samples | None) -> None:
    """For the eager engine, which would otherwise train up to a bad row and then undo that."""
    parts = [task.samples, validation] if validation else [task.samples]
    if sum(len(part.X) for part in parts) < _ROWS_WORTH_A_TRACE or not (tape := _probe(task)):
        return
    _, checks = split_checks(tape)
    for part in parts:
        for row in islice(failing_rows(checks, part.arrays), 1):
            task.objective.at(part, row)  # raises, unless the code catches it


def warn_if_badly_scaled(task: Task, tape: Tape | None) -> bool:
    """Returns whether it warned. Indices and class numbers may be of any size."""
    samples, large = task.samples, task.samples.large_columns
    whole = {column for column in large if not (samples.column(column) % 1.0).any()}
    if whole or max(large, default=0) >= samples.X.shape[1]:
        tape = tape or _probe(task)
    # A model that scales its own output starts at about the size of its targets.
    output = max(map(abs, numbers_of(task.objective.watch.outputs)), default=0.0) if large else 0.0
    large = [i for i in large if i < samples.X.shape[1] or samples.scales[i] > _TOO_FAR * output]
    if tape and large:
        has_slope = behind(
            tape.structure, tape.structure.outputs[:1], passing_edges(tape.structure)
        )
        large = [column for column in large if column not in whole or has_slope[column]]
    else:  # with no trace, y's may be class numbers, and X's may index a list
        first_exempt = 0 if task.objective.run.gives_ints else samples.X.shape[1]
        large = [column for column in large if column not in whole or column < first_exempt]
    samples.warn_of_scale(large)
    return bool(large)


def _probe(task: Task) -> Tape | None:
    """The first sample's loss and checks, with the model then put back as it was."""
    roots = task.objective.model, task.objective.loss
    try:
        traced = glimpse(task.sample_loss, task.samples.cells(0), roots)
    except (Untraceable, TraceTooLarge) as error:
        task.objective.run.gives_ints |= is_about_an_index(error.__cause__)
        return None
    if not traced.branch_lines:
        return traced.tape
    # Behind a branch, a check may not apply to other rows.
    loss_alone = replace(traced.tape.structure, outputs=traced.tape.structure.outputs[:1])
    return replace(traced.tape, structure=loss_alone)
