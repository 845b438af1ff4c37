"""`Path`: one compiled way through a function's branches. It is what a back end gives to `jit`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from ...tape.structure import Floats, Slots
from ...tracing.trace import Trace

MISS = object()


class Path:
    """A back end's subclass writes `call` and `inspected`, and `map` if it takes short inputs.

    `inputs` has an entry for each argument that is no constant: a float or a flat array.
    """

    effects: Any = None  # the function's writes to Python's state: see compiling/effects.py
    can_map = True  # if not, `.map` makes one call after another
    awaits_promotion = False  # to quicker code, once it has been called often enough

    def __init__(self, traced: Trace) -> None:
        self.tape, self.result_layout = traced.tape, traced.aux
        self.guard_lines, self.outcomes = traced.guard_lines, traced.outcomes
        self.ways, self.is_second_order = traced.ways, traced.is_second_order
        self.n_stored: int = traced.aux.n_stored  # the first results, which are for `effects`

    def call(self, inputs: list[Any], is_flat: bool = False) -> Any:
        """The result and its status; or `MISS`, if the inputs take another path.

        The result is one flat array if that is asked for, or if the status is not `OK`.
        """
        raise NotImplementedError

    def inspected(self, inputs: list[Any]) -> AbstractContextManager[Any]:
        """An `Inspection` of the call, which says where an inf or a nan began."""
        raise NotImplementedError

    def map(self, rows: Floats, shared: Floats) -> tuple[Floats, Slots]:
        """Each row's results and status. A row is the first inputs, and `shared` the rest."""
        raise NotImplementedError

    def shortcut(self, example: Any) -> Callable[[Any], Any] | None:
        """A quicker `call` for a lone argument like `example`, if this path can have one."""
        return None

    def share_allowance(self, early_compiles: Iterator[bool]) -> None:
        """Its function's first few paths are compiled as soon as they are called again."""
