"""Traces one call, and decides what to do with the trace. There are three outcomes.

- The trace changed nothing, or only wrote to logs. It is compared with a run on floats, and kept
  if they agree. Its writes are then left for the compiled code to make.
- It changed something else. Then it was the call: its numbers are the result, and its writes stay.
- It did not get to its end. Its own writes are taken back, and the plain call answers.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from operator import is_not
from typing import Any, NamedTuple

import numpy as np

from ..arrays.vectors import check_sources
from ..calculus.derivatives import Derivative, Differentiation
from ..calculus.forms import Array, Container, Form
from ..calculus.forms.results import flatten_stored, strangers_in
from ..calculus.graphs import as_value
from ..native.runtime.path import MISS
from ..native.vectors.path import VectorLayout, VectorPath, lay_out_rolled
from ..support.noise import noise_from
from ..support.nonfinite import one_warning, warn_once
from ..tape.structure import Floats
from ..tracing.checking.agreement import DISAGREES
from ..tracing.leftovers import Leftovers
from ..tracing.recorder import Recorder, Untraceable
from ..tracing.state.places import Generator
from ..tracing.state.watch import Changes, Watch, all_hold
from ..tracing.steps.carried import Carried
from ..tracing.steps.step import NOT_FINITE, TracedStep
from ..tracing.trace import Recording, Trace, collector_paused, record
from ..tracing.vectors.rolling import NeedsNumbers, current_rolling
from ..value import Value, numbers_of
from .call import Call
from .comparison import Comparison, FloatsChangeMore, WritesDiffer
from .effects import Effects
from .fallback import Answer
from .layout import lay_out
from .steps import StepPlan, detached

MOST_STRIKES = 3  # a cache has settled by then


class Kept(NamedTuple):
    trace: Trace
    effects: Effects | None
    step: StepPlan | None


class Setback(NamedTuple):
    reason: str  # it completes "it ..."
    strikes: int = MOST_STRIKES
    answer: Answer | None = None  # if the call has been made


@dataclass
class _Run:
    """What a trace leaves beside its graph."""

    built: Differentiation  # with no stored values, and not yet spelled out
    answer: Differentiation  # under a rolled trace, spelled out
    changes: Changes
    stored: tuple[list[Any], Form]
    setback: Setback | None
    carried: list[tuple[Carried, list[Any]]]  # the weights and the like that it wrote


@collector_paused()
def attempt(call: Call, watch: Watch, recorder: Recorder) -> Kept | Setback:
    """It raises `Untraceable` or `Retrace` only if the call is still to be made."""
    leftovers, runs = Leftovers(watch, recorder), list[_Run]()
    step = recorder.step = TracedStep(recorder, watch.reach.leaves, watch.reach.seen)

    def run(inputs: list[Value]) -> tuple[list[Value], Any]:
        if watch.reach.trains:
            watch.leave_gradients_to_the_step()
            step.begin()
        with noise_from(step.draw):
            built = answer = call.differentiation(inputs)
        carried = step.finish()
        built.values = step.current(built.values) if step.versions else built.values
        changes = watch.changes()
        stored = flatten_stored(tuple([x.value for x in changes.writes]), watch.reach.seen)
        setback, rolling = _setback(changes, stored[1], leftovers), current_rolling()
        if step.is_used and rolling and (rolling.rolled_loops or rolling.has_wide_arrays):
            rolling.unroll(0, "a training step")
        if (carried and built.targets) or (step.is_used and rolling and rolling.has_rolled):
            step.refuse("edits weights or draws noise inside a derivative, or beside a long array,")
        if rolling and rolling.has_rolled:
            check_sources(rolling)
            answer = built.spelled_out()
        runs.append(_Run(built, answer, changes, stored, setback, carried))
        if setback:
            return [], None
        whole = _with_stored(answer, *stored) if changes.writes else answer
        if news := [as_value(x) for _, nodes in carried for x in nodes]:
            form = Container(tuple, (whole.form, Array((len(news),))), (0, 1))
            whole = replace(whole, values=[*whole.values, *news], form=form)
        if rolling and rolling.has_rolled:
            return lay_out_rolled(whole, rolling, len(stored[0]))
        return lay_out(whole, len(stored[0]))

    recording = record(run, call.numbers().tolist(), watch, recorder)
    (ran,) = runs
    setback = Setback(recorder.escape) if recorder.escape else ran.setback
    is_rolled = ran.answer is not ran.built
    has_written = bool(ran.changes.writes or ran.changes.places or ran.carried)
    if recorder.is_spoiled or (recorder.escape and (is_rolled or not has_written)):
        leftovers.take_back(ran.changes)
        raise Untraceable(recorder.escape)
    if setback and step.n_draws:  # but only from a copy of the generator
        leftovers.take_back(ran.changes)
        return setback
    has_loops = bool(getattr(recorder, "rolled_loops", ()))
    if is_rolled and (setback or not has_loops) and not _checks_hold(recorder):
        leftovers.take_back(ran.changes)
        raise NeedsNumbers
    if not setback:
        leftovers.take_back(ran.changes)
        if step.is_used and not np.isfinite(numbers_of(recording.outputs)).all():
            raise Untraceable(NOT_FINITE)
        try:
            return _kept(call, watch, recording, ran)
        except FloatsChangeMore as misuse:
            return Setback(str(misuse), strikes=1)
        except WritesDiffer:
            if step.is_used:
                raise Untraceable(DISAGREES) from None
            setback = Setback("stores other things on traced numbers than on floats", strikes=1)
            for write in ran.changes.writes:
                write.repeat(write.value)
    try:
        return setback._replace(answer=_answer_of(ran, recorder))
    finally:
        leftovers.settle(ran.changes)


def _setback(changes: Changes, stored: Form, leftovers: Leftovers) -> Setback | None:
    """Why compiled code could not make these changes again."""
    watch = leftovers.watch
    for place in changes.places:
        if changes.is_shared and not watch.can_write(place):
            return Setback(f"reads {place.route}, which another thread keeps changing", strikes=0)
        is_draw = isinstance(place, Generator) and not place.matters_between_calls
        return Setback(place.misuse, MOST_STRIKES if is_draw else 1)
    for write in changes.writes:
        if watch.reach.has_lock:
            return Setback(f"may need a lock to write to {write.place.route}")
        if changes.is_shared and not leftovers.is_marked([write.value]):
            return Setback(f"writes to {write.place.route} while other threads run", strikes=1)
        if write.action == "edit":
            return Setback(f"does more to {write.place.route} than store, append or count", 1)
    for stranger in strangers_in(stored):
        return Setback(f"stores a new {type(stranger).__name__}", strikes=1)
    return None


def _with_stored(built: Differentiation, leaves: list[Any], form: Form) -> Differentiation:
    values = [*built.values[: built.start], *map(as_value, leaves), *built.values[built.start :]]
    return replace(built, values=values, form=Container(tuple, (form, built.form), (0, 1)))


def _checks_hold(recorder: Any) -> bool:
    """Those on sums over rows, which the trace has taken on trust."""
    checks = [x.condition for x in recorder.guards if x.is_check]
    try:
        return recorder.is_exact or bool(recorder.numbers(checks).all())
    except IndexError:
        return False


def _check_by_compiled_code(traced: Trace, call: Call, recorder: Any) -> None:
    """As `_checks_hold`, where only the code that is wanted anyway can tell in good time."""
    if not recorder.is_exact and any(recorder.is_blind_to(x.condition) for x in recorder.guards):
        if VectorPath(traced, call.inputs).call(call.inputs) is MISS:
            raise NeedsNumbers


@one_warning()
def _answer_of(ran: _Run, recorder: Recorder) -> Answer:
    if ran.answer is ran.built:
        return Answer.of(ran.built.first_order().evaluate(as_graph=False))
    numbers = recorder.numbers(ran.answer.values[ran.answer.start :])
    if not np.isfinite(numbers).all():
        warn_once("the result is not finite")
    return Answer(numbers, ran.answer.form)


def _compiled_numbers(traced: Trace, call: Call, ran: _Run) -> Floats | None:
    """The function's own result and what it stores. A rolled trace does not know them itself."""
    built, layout = ran.built, traced.aux
    if not isinstance(layout, VectorLayout) or ran.changes.writes or layout.has_loops:
        return None
    if built.start and any(map(is_not, built.values[: built.start], ran.answer.values)):
        return None  # a long result that is only differentiated is not written out
    results = VectorPath(traced, call.inputs).every_result(call.inputs)
    return (
        results[: len(built.values) if built.targets else built.start or None]
        if results is not None
        else None
    )


def _kept(call: Call, watch: Watch, recording: Recording, ran: _Run) -> Kept:
    traced, writes = recording.trace(), ran.changes.writes
    step: TracedStep = recording.recorder.step
    news = [x for _, nodes in ran.carried for x in nodes]
    if getattr(recording.recorder, "rolled_loops", ()):
        _check_by_compiled_code(traced, call, recording.recorder)
    comparison = Comparison(call, watch, recording.recorder, ran.built, writes, *ran.stored, news)
    form = traced.aux.form
    if comparison.is_possible:  # floats also know which results are bools or integers
        form = comparison.agreed_form(_compiled_numbers(traced, call, ran)) or form
    unseen = watch.unseen_stores(writes)
    effects = Effects(writes, all_hold(unseen)) if writes or unseen else None
    if step.is_used:
        return Kept((plan := StepPlan(traced, step.inputs, ran.carried, form)).trace, effects, plan)
    if traced.tape.live and not (writes or isinstance(call.function, Derivative)):
        form = detached(form)
    return Kept(replace(traced, aux=replace(traced.aux, form=form)), effects, None)
