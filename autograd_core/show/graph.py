"""A graph with its gradients, as every view reads it. No `grad` is read or changed."""

from __future__ import annotations

import difflib
import math
import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from ..backward import adjoints, topological_order
from ..support.limits import Limits
from ..support.names import parameters_named
from ..support.observer import report_escape
from ..support.staleness import refuse_if_stale
from ..tape.sweep import forward_sweep
from ..value import Value
from .composites import Composite
from .shown import as_shown

_AS_LABEL = re.compile(r"\b(?:(layer|neuron)s|(w))\.(?=\d)")
_PATH = re.compile(r"[^\W\d]\w*(\.\w+)+")


class Graph:
    """`order` is the graph as shown, in which a built-in composite is one node.

    So its nodes may be stand-ins: `find` leads from the user's `Value` to one, and `original` back.
    A composite that has `wrt` inside it is shown in full.

    `carried` has the derivative that the `mode` keeps at each node, and `word` is its name:
    the "grad" ∂output/∂node, or the "tangent" ∂node/∂wrt.
    """

    def __init__(
        self, output: Value, viewer: str, wrt: Value | str | None = None, mode: str = "reverse"
    ) -> None:
        if mode not in ("reverse", "forward"):
            raise ValueError(f'mode must be "reverse" or "forward", got {mode!r}')
        self.is_forward = mode == "forward"
        if self.is_forward and wrt is None:
            raise ValueError(
                "forward mode carries the derivatives with respect to one input, so it needs wrt: "
                f'{viewer}(y, wrt=x, mode="forward")'
            )
        _refuse_foreign(output, viewer)
        _refuse_foreign(wrt, viewer)
        if not isinstance(output, Value):
            raise TypeError(
                f"{viewer} needs one Value, such as a loss, got {type(output).__name__}"
            )
        report_escape(f"calls {viewer}")
        real = topological_order([output])
        refuse_if_stale(real)
        self.real_grads = slopes = adjoints(real)
        leaves = [node for node in real if not node.inputs]
        settled, self.doubt = Limits(leaves).settled([slopes[x] for x in leaves], slopes)
        slopes.update(zip(leaves, settled, strict=True))  # nan, where 0 × ∞ is not 0
        self._shown, inner = as_shown(real, wrt)
        self._originals = {shown: node for node, shown in self._shown.items()}
        self.output, self.order = self._shown[output], list(self._originals)
        self.grads = {shown: self.real_grads[node] for node, shown in self._shown.items()}
        # The graph of a gradient reuses a composite's insides, which now have fewer users.
        if reused := [self._shown[node] for node in inner if node in self._shown]:
            grads = adjoints(self.order)
            self.grads.update({node: grads[node] for node in reused})
        self.wrt = None if wrt is None else self.find(wrt)
        self.word, self.carried = "grad", self.grads
        if self.is_forward and self.wrt is not None:
            self.word, self.carried = "tangent", self.tangents(self.wrt)

    def tangents(self, wrt: Value) -> dict[Value, float]:
        """Each node's derivative with respect to `wrt`."""
        moving = forward_sweep(
            {wrt: 1.0}, self.order, lambda node: zip(node.inputs, node.partials, strict=True)
        )
        if self.doubt and math.isnan(self.grads.get(wrt, 0.0)):  # a 0 × ∞ that is not 0
            moving[self.output] = math.nan
        return {node: moving.get(node, 0.0) for node in self.order}

    def refuse_unrelated_wrt(self) -> None:
        if self.wrt is not None and self.wrt not in self.grads:
            raise ValueError(f"wrt is {self.wrt!r}, which y does not depend on")

    def original(self, node: Value) -> Value:
        """The user's own `Value` for a node of `order`."""
        return self._originals.get(node, node)

    def find(self, wanted: Value | str) -> Value:
        """The shown node for a `Value`, a label, or a name from `named_parameters()`."""
        if isinstance(wanted, Value):
            if wanted in self.real_grads and wanted not in self._shown:
                raise ValueError(
                    f"this {wanted.op} node is inside a function, such as softmax, that is shown "
                    "as one node. Give it a label, and the function is shown in full."
                )
            return self._shown.get(wanted, wanted)
        if not isinstance(wanted, str):
            raise TypeError(f"wrt must be a Value or a label, got {wanted!r}")
        matches = [node for node in self.order if node.label == wanted]
        matches = matches or self._named(wanted)
        if len(matches) > 1:
            raise ValueError(f"{len(matches)} nodes are called {wanted!r}: pass the Value itself")
        if not matches:
            labels = [str(node.label) for node in self.order if node.label is not None]
            close = difflib.get_close_matches(wanted, labels[-2000:], cutoff=0.0)
            raise ValueError(f"no node is labelled {wanted!r}. The nearest labels are {close}")
        return matches[0]

    def _named(self, name: str) -> list[Value]:
        """The nodes with this name in a model, or else in pictures, as `v3` or `w#2`."""
        if weights := parameters_named(name, self.grads):
            if len(weights) == 1 and weights[0].label is None:
                self.names[weights[0]] = name
            return weights
        label = _AS_LABEL.sub(lambda match: match[1] or match[2], name)  # if the model is gone
        return [node for node, shown in self.names.items() if shown in (name, label)]

    def downstream_of(self, sources: Iterable[Value]) -> set[Value]:
        reached = {node for node in sources if node in self.grads}
        for node in self.order:
            if not reached.isdisjoint(node.inputs):
                reached.add(node)
        return reached

    @cached_property
    def names(self) -> dict[Value, str]:
        """Each node's label, numbered if others have it too, or a name that no label has taken."""
        taken = Counter(str(node.label) for node in self.order if node.label is not None)
        used: Counter[str] = Counter()
        names, count = {}, 0
        has_target = any(isinstance(x, Composite) and "y" in x.rows() for x in self.order)
        for node in self.order:
            if node.label is not None:
                used[label := str(node.label)] += 1
                names[node] = label if taken[label] == 1 else f"{label}#{used[label]}"
                continue
            count += 1
            name = ("L" if has_target else "y") if node is self.output else f"v{count}"
            while name in taken:
                name += "′"
            names[node] = name
        return names


def _refuse_foreign(node: object, viewer: str) -> None:
    """micrograd's node is called Value too, so the name alone would explain nothing."""
    kind = type(node)
    is_ours = isinstance(node, Value) or kind.__module__.startswith("autograd_core.")
    if hasattr(kind, "backward") and not is_ours:
        raise TypeError(
            f"{viewer} got a {kind.__module__}.{kind.__name__}, which is another library's node. "
            "It can read only graphs of autograd_core.Value: compute the same expression from "
            "leaves such as autograd_core.Value(2.0, 'x')."
        )


def path_of(node: Value) -> tuple[str, ...]:
    """The parts of a label such as `layer1.neuron0.in`. Other labels have none."""
    label = node.label
    return tuple(label.split(".")) if isinstance(label, str) and _PATH.fullmatch(label) else ()
