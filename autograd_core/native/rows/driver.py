"""Step 4: emit a plan's kernels, and the loops over batches and tiles that call them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache, partial

from .. import lowering  # noqa: F401  (teaches registers the primitives)
from ..ir import Function, Int, Module, Pointer
from ..machine import Code
from ..real import Real
from ..tape import Structure
from .context import Context, Kernel, Layout, add_to


class Job:
    """The cells of the one argument through which the code finds everything."""

    WORK, STORE, GRADS, CALLS, ORDER, N_ROWS, RESULTS = range(7)
    BACKWARD, UPDATE, END = 7, 8, 9  # where each pass starts in CALLS
    OUTPUT, OUTPUT_ADJOINT, N_OUTPUTS = 10, 11, 12
    SEED, LOSS = 13, 14  # floats: the gradient that a sample's loss starts with, and their sum
    DATA = 15  # one address for each array of inputs


@dataclass(frozen=True)
class Program:
    """All that the machine code depends on."""

    layout: Layout
    kernels: tuple[Kernel, ...]
    rule: Structure | None
    careful: bool


@lru_cache(maxsize=32)
def compile_program(program: Program) -> Code:
    return Code(emit_program(program), program.layout.target)


def emit_program(program: Program) -> Module:
    module, layout = Module(), program.layout
    run_calls = _emit_dispatch(module, program)
    run_forward = _emit_forward(module, layout, run_calls)

    evaluate = module.function("evaluate", "ptr", "i64", "i64")
    job, start, stop = evaluate.parameters
    with evaluate.loop(stop, layout.tile, start) as first:
        rows = (stop - first).at_most(layout.tile)
        evaluate.call(run_forward, job, first, rows)
        width = job[Job.N_OUTPUTS]
        with evaluate.loop(rows) as sample, evaluate.loop(width) as i:
            output = _row(job, layout, sample) + job[Job.OUTPUT] + i
            (_pointer(job, Job.RESULTS) + (first - start + sample) * width + i).store(
                output.load(Real)
            )
    if program.rule is None:
        return module

    accumulate = _emit_accumulate(module, layout, run_forward, run_calls)
    update = module.function("update", "ptr")
    (job,) = update.parameters
    update.call(run_calls, job, job[Job.UPDATE], job[Job.END], 1)

    train = module.function("train", "ptr", "i64", "i64", "i64", "i64")
    job, start, stop, batch_size, averages = train.parameters
    with train.loop(stop, batch_size, start) as first:
        size = (stop - first).at_most(batch_size)
        (job + Job.SEED).store(1.0 / (averages > 0).choose(size, 1).cast("sitofp", Real))
        train.call(accumulate, job, first, first + size)
        train.call(update, job)
    return module


def _pointer(job: Pointer, cell: int) -> Pointer:
    return (job + cell).load(Pointer)


def _row(job: Pointer, layout: Layout, sample: Int | int) -> Pointer:
    return _pointer(job, Job.WORK) + sample * layout.pitch


def _emit_dispatch(module: Module, program: Program) -> Function:
    """`run_calls(job, start, stop, rows)`. A call is a kernel's number and its arguments' place."""
    kernels = []
    for number, kernel in enumerate(program.kernels):
        name = f"{type(kernel).__name__}{number}"
        function = module.function(name, "ptr", "ptr", "ptr", "ptr", "i64", internal=True)
        work, store, grads, arguments, rows = function.parameters
        rows = 1 if program.layout.tile == 1 else rows
        settings = (program.layout, program.rule, program.careful)
        kernel.emit(Context(function, *settings, work, store, grads, arguments, rows))
        kernels.append(function)

    function = module.function("run_calls", "ptr", "i64", "i64", "i64", internal=True)
    job, start, stop, rows = function.parameters
    *buffers, calls = (_pointer(job, cell) for cell in (Job.WORK, Job.STORE, Job.GRADS, Job.CALLS))
    with function.loop(stop, 2, start) as call:
        arguments = (*buffers, calls + calls[call + 1], rows)
        function.switch(calls[call], [partial(function.call, k, *arguments) for k in kernels])
    return function


def _emit_forward(module: Module, layout: Layout, run_calls: Function) -> Function:
    """`run_forward(job, first, rows)`: copy a tile of samples in, and compute their outputs."""
    function = module.function("run_forward", "ptr", "i64", "i64", internal=True)
    job, first, rows = function.parameters
    order, lanes = _pointer(job, Job.ORDER), layout.target.lanes
    with function.loop(rows) as sample:
        row = _row(job, layout, sample)
        index = order[first + sample]
        later = order[(first + sample + max(2, layout.tile)).at_most(job[Job.N_ROWS] - 1)]
        for number, (width, offset) in enumerate(
            zip(layout.input_widths, layout.input_offsets, strict=True)
        ):
            data = _pointer(job, Job.DATA + number)
            source, upcoming = data + index * width, data + later * width
            with function.loop(width - width % lanes, lanes) as i:
                (row + offset + i).store((source + i).load(Real, lanes))
                (upcoming + i).prefetch()
            (upcoming + (width - 1)).prefetch()
            for i in range(width - width % lanes, width):  # never read past the user's array
                (row + offset + i).store((source + i).load(Real))
    function.call(run_calls, job, 0, job[Job.BACKWARD], rows)
    return function


def _emit_accumulate(
    module: Module, layout: Layout, run_forward: Function, run_calls: Function
) -> Function:
    """`accumulate(job, start, stop)`: add these samples' losses and gradients to the totals."""
    function = module.function("accumulate", "ptr", "i64", "i64")
    job, start, stop = function.parameters
    lanes = layout.target.lanes
    with function.loop(stop, layout.tile, start) as first:
        rows = (stop - first).at_most(layout.tile)
        function.call(run_forward, job, first, rows)
        with function.loop(rows) as sample:
            row = _row(job, layout, sample)
            add_to(job + Job.LOSS, (row + job[Job.OUTPUT]).load(Real))
            with function.loop(0, lanes, -layout.adjoints) as i:
                (row + i).store(Real.constant(function, 0.0, lanes))
            with function.when(job[Job.OUTPUT_ADJOINT] < 0):
                (row + job[Job.OUTPUT_ADJOINT]).store((job + Job.SEED).load(Real))
        function.call(run_calls, job, job[Job.BACKWARD], job[Job.UPDATE], rows)
    return function
