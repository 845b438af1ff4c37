"""`TracedStep` keeps what a traced function does to weights, gradients and optimisers.

Nothing is written for good until the call is over. A weight whose `.data` is assigned gets a new
*version*, which takes its place in each later operation.
"""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import compress
from operator import is_not
from typing import Any, NoReturn

import numpy as np

from ... import ops
from ...backward import adjoints, topological_order
from ...rule import as_operand
from ...support.limits import Limits
from ...support.noise import noise_from
from ...support.observer import current_observer, report_escape
from ...tape.structure import Floats
from ...value import Value, numbers_of
from ..nodes import Traced
from ..recorder import Recorder, Refused
from .backward import sweep
from .carried import Carried, Draws, Fields, Held, write_all

NOT_FINITE = "meets a number that is not finite"


def current_step() -> TracedStep | None:
    return getattr(current_observer.get(), "step", None)


class TracedStep:
    def __init__(
        self, recorder: Recorder, find_leaves: Callable[[], list[Value]], known: Container[int]
    ) -> None:
        """The function can reach those leaves, and the objects whose ids are `known`."""
        self.recorder, self._find_leaves, self._known = recorder, find_leaves, known
        self._leaves: list[Value] = []
        self.inputs: list[tuple[Carried, list[Value]]] = []  # beyond the arguments
        self.versions: dict[int, Value] = {}  # by the weight's serial number
        self._owners: dict[int, Value] = {}  # by the version's
        self._grads: list[Value] | None = None  # the stand-ins that `.grad` began with
        self._before: list[tuple[Carried, Floats]] = []
        self._held: dict[tuple[int, str], tuple[Held, list[Any], list[Any]]] = {}  # old and new
        self._given_grads: list[Value] = []
        self._future: random.Random | None = None
        self._draws: list[Value] = []

    @property
    def is_used(self) -> bool:
        return bool(self.inputs or self._draws or self._before)

    @property
    def has_begun(self) -> bool:
        return self._grads is not None

    @property
    def n_draws(self) -> int:
        return len(self._draws)

    def refuse(self, what: str) -> NoReturn:
        report_escape(what, spoils=True)
        if what == NOT_FINITE:
            self.recorder.escape = what
        raise Refused

    def _as_floats(self, nodes: list[Any]) -> list[Any]:
        self.recorder.origins.mark_plain(nodes)
        return nodes

    def _plain(self, number: Any) -> Any:
        """The same number, as a float of the plain call: no gradient passes through it."""
        return (
            self._as_floats([ops.stop_gradient(number)])[0] if isinstance(number, Value) else number
        )

    def _input(self, place: Carried) -> list[Value]:
        self.inputs.append(
            (place, nodes := self._as_floats(list(map(Traced, place.read().tolist()))))
        )
        return nodes

    def begin(self) -> None:
        """From here on, weights may be edited, and each `.grad` is an input."""
        if self._grads is None:
            self._leaves = self._find_leaves()
            if any(isinstance(leaf.grad, Value) for leaf in self._leaves):
                self.refuse("trains weights whose .grad is not a plain number")
            places = Fields(self._leaves, "_number"), Fields(self._leaves, "grad")
            self._before = [(place, place.read()) for place in places]
            self._serials = {leaf._serial for leaf in self._leaves}
            self._grads = self._input(places[1])
            for leaf, grad in zip(self._leaves, self._grads, strict=True):
                leaf.grad = grad  # type: ignore[assignment]

    def _vet(self, node: Value) -> None:
        if node._rule or (node._serial < self.recorder.since and node._serial not in self._serials):
            self.refuse("edits, or differentiates, a node that is no weight")

    def current(self, things: Sequence[Any]) -> list[Any]:
        return [self.versions.get(getattr(x, "_serial", -1), x) for x in things]

    def read_data(self, node: Value) -> Any:
        return self._plain(node)

    def write_data(self, leaf: Value, number: Any) -> None:
        if leaf._serial < self.recorder.since:
            self.begin()
            self._vet(leaf)
        elif leaf._rule or isinstance(leaf, Traced):
            self.refuse("edits a node that is no weight")
        number = as_operand(number, "Value.data")
        version = ops.stop_gradient(number if isinstance(number, Value) else Value(number))
        self.versions[leaf._serial], self._owners[version._serial] = version, leaf
        leaf._number = version._number

    def backward(self, output: Value) -> None:
        self.begin()
        (output,), made = self.current([output]), self.recorder.made.copy()
        self._refuse_a_limit(output, made)
        for node, adjoint in sweep(output, made, self._owners):
            if node._serial in self._owners or not node._rule or node._serial < self.recorder.since:
                used, node = node, self._owners.get(node._serial, node)
                self._vet(node)
                if self.versions.get(node._serial, used) is not used:  # its old number is gone
                    self.refuse("calls backward() on a graph whose weights it has since moved")
                is_zeroed = type(node.grad) is float and not node.grad
                adjoint = adjoint if is_zeroed else node.grad + adjoint
            node.grad = self._plain(adjoint)
            self._given_grads.append(node)

    def _refuse_a_limit(self, output: Value, made: list[Value]) -> None:
        """The plain call knows how to judge one, and how to name the cause of a nan."""
        slopes = [sum(x.partials) for x in made if not x._rule.variadic]  # type: ignore[union-attr]
        if not math.isfinite(sum(slopes, output._number)):
            found = adjoints(topological_order([output]))
            leaves = [x for x in found if not x._rule and not isinstance(x, Traced)]
            row, _ = Limits(leaves).settled([found[x] for x in leaves], found)
            if not math.isfinite(sum(row, output._number)):
                self.refuse(NOT_FINITE)

    def held(self, owner: object, name: str) -> list[Any]:
        """An attribute's numbers, such as an optimiser's memory. Edit the list to replace them."""
        if id(owner) not in self._known:
            self.refuse("uses an optimiser that it has made itself")
        if (key := (id(owner), name)) not in self._held:
            nodes = self._input(place := Held(vars(owner), name))
            self._held[key] = place, nodes, nodes.copy()
        return self._held[key][2]

    def draw(self) -> Value:
        """The number that Python's `random` will give next. The compiled call is what takes it."""
        self._future = self._future or _copy_of_random()
        self._draws += self._as_floats([Traced(self._future.random())])
        return self._draws[-1]

    def finish(self) -> list[tuple[Carried, list[Any]]]:
        """What the function has written, and where. After this, the inputs are complete."""
        if self._draws:
            self.inputs.append((Draws(len(self._draws)), self._draws))
        self.recorder.inputs += [node for _, nodes in self.inputs for node in nodes]
        self._outputs = outputs = self._written()
        return outputs

    def _written(self) -> list[tuple[Carried, list[Any]]]:
        moved = [x for x in self._leaves if x._serial in self.versions]
        grads = [x.grad for x in self._leaves]
        is_new = list(map(is_not, grads, self._grads or []))
        groups: list[tuple[Carried, list[Any]]] = [
            (Fields(moved, "_number"), self.current(moved)),
            (Fields(list(compress(self._leaves, is_new)), "grad"), list(compress(grads, is_new))),
            *[
                (place, new)
                for place, old, new in self._held.values()
                if any(map(is_not, old, new))
            ],
        ]
        return [group for group in groups if group[1]]

    def take_back(self) -> None:
        write_all(self._before)

    def settle(self) -> None:
        """The trace was the call, so its numbers stay."""
        for node in [*self._given_grads, *self._leaves]:
            node.grad = numbers_of([node.grad])[0]
        write_all([(place, np.array(numbers_of(new))) for place, _, new in self._held.values()])

    @contextmanager
    def trial(self, outcome: list[float]) -> Iterator[None]:
        """For a plain call that is then undone. `outcome` gets the numbers that it wrote."""
        before = [*self._before, *[(place, place.read()) for place, *_ in self._held.values()]]
        try:
            with noise_from(_copy_of_random().random) if self._draws else nullcontext():
                yield
            outcome += [x for place, _ in self._outputs for x in place.read().tolist()]
        finally:
            write_all(before)


def _copy_of_random() -> random.Random:
    (twin := random.Random(0)).setstate(random.getstate())
    return twin
