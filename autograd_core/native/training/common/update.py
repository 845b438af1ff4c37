"""An optimiser's scalar update, run across vectors of weights.

The update's tape takes (weight, gradient, step, *memory) and gives (weight, *memory).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from .... import ops
from ....tape.passes import Steps, dependents, evaluate
from ....tape.structure import Structure
from ...codegen.ir import Mode
from ...codegen.real import Real
from ...codegen.registers import Int, Pointer
from .context import Context, Layout, in_words

WEIGHT, GRADIENT, STEP, MEMORY = range(4)
MAX_NORM, SQUARES, CLIPPING_CELLS = 0, 1, 3  # after the scalars; each half has a sum of squares
# These give inf or nan whenever an operand is one. So does division, for its numerator.
_KEEP_NON_FINITE = {ops.add, ops.subtract, ops.multiply, ops.negative, ops.identity, ops.sqrt}


def memory_size(update: Structure) -> int:
    return update.n_inputs - MEMORY


def mask_offset(layout: Layout, update: Structure) -> int:
    return layout.cells * (1 + memory_size(update))


def scalars_offset(layout: Layout, update: Structure) -> int:
    """The start of one cell for each of the update's slots."""
    return mask_offset(layout, update) + layout.cells


def masks_of(context: Context) -> Pointer:
    return context.store + mask_offset(context.layout, _update_of(context))


def _scalars(context: Context) -> Pointer:
    return in_words(context.store + scalars_offset(context.layout, _update_of(context)))


def clipping_cells(context: Context) -> Pointer:
    return _scalars(context) + _update_of(context).size


def clipping_factor(norm: Any, max_norm: Any) -> Any:
    """PyTorch's, on any kind of number."""
    return ops.minimum(max_norm / (norm + 1e-6), 1.0)


def _measured_factor(context: Context) -> Any:
    cells = clipping_cells(context)
    max_norm, first, second = [(cells + i).load(Real) for i in range(CLIPPING_CELLS)]
    return clipping_factor(ops.sqrt(first + second), max_norm).converted(context.layout.real)


def weights_and_memory(context: Context) -> list[Pointer]:
    arrays = range(1 + memory_size(_update_of(context)))
    return [context.store + i * context.layout.cells for i in arrays]


def _split_steps(update: Structure) -> tuple[Steps, Steps]:
    """The steps that are the same for every weight, and those that differ."""
    varying = dependents(update.steps(), set(range(update.n_inputs)) - {STEP})
    steps = list(update.steps())
    return [x for x in steps if x[0] not in varying], [x for x in steps if x[0] in varying]


@lru_cache(maxsize=32)
def unnoticed_inputs(update: Structure) -> list[int]:
    """The inputs whose inf or nan this update might lose, as a sign or a clip does.

    The state is tested only after many updates, so each must end up somewhere that keeps it.
    """
    spoilers = {slot: {slot} for slot in range(update.n_inputs)}
    for slot, rule, operands in update.steps():
        passing = operands if rule in _KEEP_NON_FINITE else operands[: rule is ops.divide]
        spoilers[slot] = {source for x in passing for source in spoilers.get(x, ())}
    stored = [WEIGHT, *range(MEMORY, update.n_inputs)]
    noticed: set[int] = set()
    for slot, output in zip(stored, update.outputs, strict=True):
        if slot in spoilers.get(output, ()):
            noticed |= spoilers[output]
    return [slot for slot in [GRADIENT, *stored] if slot not in noticed]


@dataclass(frozen=True)
class BeginUpdate:
    """Count the step, and compute what is the same for every weight."""

    def emit(self, context: Context) -> None:
        update, scalars = _update_of(context), _scalars(context)
        (scalars + STEP).store((scalars + STEP).load(Real) + 1.0)
        shared, _ = _split_steps(update)
        with context.function.using(Mode(exact=True)):
            results = evaluate(shared, lambda slot: (scalars + slot).load(Real))
        for slot, result in results.items():
            (scalars + slot).store(result)


def _scalar(context: Context, slot: int, lanes: int) -> Real:
    """A number that is the same for every weight. Kernels that share this load keep it at hand."""
    loaded = context.function.pure(f"load double, {_scalars(context) + slot}")
    return Real(context.function, loaded).converted(context.layout.real).broadcast(lanes)


def update_weights(
    context: Context, weights: Pointer, gradient: Real, keep: Callable[[Real, Real], Real]
) -> Real:
    """Update one vector of weights, and return it. `keep(new, old)` spares untrained lanes."""
    update, function, lanes = _update_of(context), context.function, gradient.lanes
    stored = [WEIGHT, *range(MEMORY, update.n_inputs)]
    places = {slot: weights + i * context.layout.cells for i, slot in enumerate(stored)}
    values = {GRADIENT: gradient} | {slot: at.load(Real, lanes) for slot, at in places.items()}

    def value(slot: int) -> Real:
        return values[slot] if slot in values else _scalar(context, slot, lanes)

    _, per_weight = _split_steps(update)
    with function.using(Mode(contract=True)):
        values |= evaluate(per_weight, value)
    changes = {slot: value(x) for slot, x in zip(stored, update.outputs, strict=True) if slot != x}
    for slot in unnoticed_inputs(update):  # 0 * inf is nan. SGD and Adam need none of this.
        changes[WEIGHT] = values[slot].fma(0.0, changes.get(WEIGHT, values[WEIGHT]))
    new = {slot: keep(vector, values[slot]) for slot, vector in changes.items()}
    for slot, vector in new.items():
        places[slot].store(vector)
    return new.get(WEIGHT, values[WEIGHT])


def keep_real_lanes(context: Context, column: Int | int, width: int, new: Real, old: Real) -> Real:
    """A `keep` for a matrix whose weights are all trained: its padding must stay zero."""
    return context.trimmed(new, column, width)


@dataclass(frozen=True)
class UpdateKernel:
    """Apply the gradients gathered in a range of cells, and clear them. Offsets: start, stop."""

    clips: bool = False

    def emit(self, context: Context) -> None:
        start, stop = context.offsets(2)
        masks = masks_of(context)
        factor = _measured_factor(context) if self.clips else None
        with context.function.loop(stop, context.lanes, start) as cell:
            is_trained = (masks + cell).load(Real, context.lanes) > 0.0
            gradient = (context.grads + cell).load(Real, context.lanes)
            if factor is not None:
                gradient = gradient.like(gradient * factor.broadcast(context.lanes))
            update_weights(context, context.store + cell, gradient, is_trained.choose)
            (context.grads + cell).store(context.zero())


def _update_of(context: Context) -> Structure:
    if context.update is None:
        raise RuntimeError("an update was planned without the optimiser's tape")
    return context.update
