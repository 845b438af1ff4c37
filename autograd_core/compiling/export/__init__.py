"""`export` traces a function as `jit` does, and writes its tape as C or JavaScript."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ... import ops
from ...calculus.forms.trees import leaves_of, map_leaves
from ...support.modes import in_mode
from ...tape.source.languages import JAVASCRIPT, C
from ...tape.source.writer import MOST_STORED, Variable, Writer
from ...tape.structure import numbers_in
from ...tracing.recorder import Untraceable
from ...tracing.state.watch import Watch
from ...tracing.trace import Trace
from ...tracing.vectors.rolling import NEVER, Unroll
from ..attempt import MOST_STRIKES, Kept, Setback
from ..call import Call
from ..signature import split
from ..vectors import trace_call
from .doubts import Doubts
from .files import c_files, javascript_files
from .unrolling import Unroller

_FORMATS = {".c": (C, c_files), ".js": (JAVASCRIPT, javascript_files)}
_FORMATS[".mjs"] = _FORMATS[".js"]


def export(f: Callable[..., Any], path: str | os.PathLike[str], *example: Any) -> None:
    """Write a function, a derivative or a model as source that needs nothing of ours.

    Args:
        f: What to write. The weights that it uses become constants.
        path: `name.c`, which also writes `name.h`; or `name.js`.
        example: Arguments for `f`, made of floats. They give the shapes, and choose the branch
            of each Python `if`.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     export(lambda x, y: x * y + 1, f"{folder}/area.c", 2.0, 3.0)
    ...     print(pathlib.Path(folder, "area.c").read_text())  # doctest: +ELLIPSIS
    /* ...
    int area(const double *x, double *out) {
    ...
    """
    if not callable(f):
        raise TypeError(f"export needs a function or a model, got {f!r}")
    if (path := Path(path)).suffix not in _FORMATS:
        raise ValueError(f"export writes a .c or a .js file, got {str(path)!r}")
    language, files = _FORMATS[path.suffix]
    traced, writer = _trace(f, map_leaves(_as_floats, example)), Writer(language)
    tape, n_inputs = traced.tape, traced.tape.structure.n_inputs
    leaves = [Variable(writer, f"x[{i}]") for i in range(n_inputs)]
    for start in range(0, n_inputs, 6):  # Python's code may treat nan in a way that no trace shows
        tests = [f"{x.name} != {x.name}" for x in leaves[start : start + 6]]
        writer.refuse_if(Variable(writer, " || ".join(tests)))
    leaves += numbers_in(tape.live).tolist() + tape.constants.tolist()
    doubts = Doubts(writer, traced.is_second_order)
    unroller = Unroller(writer, getattr(traced.aux, "arrays", ()), doubts)
    results = [x for output in unroller.outputs(tape.structure, leaves) for x in output]
    for outcome in reversed(traced.outcomes):
        writer.refuse_if((ops.equal if outcome else ops.not_equal)(results.pop(), 0.0))
    if not results:
        raise ValueError("export needs a function that returns numbers, and this one returns none")
    for file, text in files(path, n_inputs, len(results), *writer.source(results)).items():
        file.write_text(text, encoding="utf-8")


def _as_floats(x: Any) -> Any:
    numbers = np.asarray(x)
    if numbers.dtype.kind != "f":
        raise TypeError(
            f"export's example must be made of floats, got {x!r}. Write 2.0 for an input, or "
            "close over a setting, as in lambda x: f(x, 2)."
        )
    if not np.isfinite(numbers).all():
        raise ValueError(f"export's example must be finite, got {x!r}")
    return numbers.astype(float) if numbers.ndim else float(x)


@in_mode(False)
def _trace(f: Callable[..., Any], example: tuple[Any, ...]) -> Trace:
    def run(arguments: tuple[Any, ...]) -> Any:
        return f(*arguments)  # inside a function, a derivative is recorded as more graph

    inputs: list[Any] = []
    if (count := sum(map(np.size, leaves_of(example)))) > MOST_STORED:
        raise ValueError(f"export takes up to {MOST_STORED:,} inputs, got {count:,}")
    split(example, inputs)
    if not inputs:
        raise TypeError("export needs an example of the arguments, as in export(f, path, 1.0)")

    def attempt() -> Kept | Setback:
        try:  # with loops rolled, and no array
            return trace_call(Call(run, (example,), {}, inputs, NEVER - 1), Watch([f]), set())
        except Unroll:
            return trace_call(Call(run, (example,), {}, inputs), Watch([f]), set())

    try:
        if isinstance(outcome := attempt(), Setback) and outcome.strikes < MOST_STRIKES:
            outcome = attempt()  # a first call may fill a cache, or label a model's parts
    except Untraceable as reason:
        f(*example)  # a fault of its own is best told in its own words
        outcome = Setback(str(reason))
    if isinstance(outcome, Setback):
        raise ValueError(f"this function cannot be exported, because it {outcome.reason}")
    if outcome.effects or outcome.step:
        raise ValueError(
            "this function cannot be exported, because it stores something, edits weights or draws "
            "noise. Pass in all that it needs, and return all that it makes."
        )
    return outcome.trace
