"""How a pickle finds our classes, wherever their files have moved since it was made.

A new pickle names only `autograd_core.rebuild`, and a key of `_HOMES`. So keys must never change.
"""

from __future__ import annotations

import copyreg
import sys
from functools import cache, partial
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar

Kind = TypeVar("Kind", bound=type)

_NAMES_IN = {
    "autograd_core.value": "Value rebuilt_node",
    "autograd_core.rule": "Primitive from_table",
    "autograd_core.support.nonfinite": "MissingPartial",
    "autograd_core.support.notes": "NotedOperands",
    "autograd_core.support.value_array": "adopted",
    "autograd_core.tracing.nodes": "Traced Condition",
    "autograd_core.calculus.derivatives": "Derivative WithAux",
    "autograd_core.calculus.primitives": "_Forward _Partial",
    "autograd_core.calculus.solvers.root_rule": "Equation _rule_for",
    "autograd_core.calculus.solvers.decompositions": "EighResult QRResult SVDResult",
    "autograd_core.calculus.solvers.ode": "OdeSolution",
    "autograd_core.compiling.compiled": "Compiled",
    "nn.layers": "Weights Neuron Perceptron Layer MLP",
    "nn.embedding": "Table Embedding",
    "nn.history": "History DivergenceError",
    "nn.losses": "_NoWeights",
    "nn.optimizers": "SGD Adam AdamW",
    "nn.regularisers": "Dropout LayerNorm",
    "nn.vectors": "Substitution",
    "nn.estimators.standardised": "Scaling StandardisedTraining",
}
_HOMES = {name: module for module, names in _NAMES_IN.items() for name in names.split()}
# Releases 0.1 and 0.2 named a module. Each of these has moved, or has lost a name, since then.
_OLD_MODULES = {
    "autograd_core.custom": __name__,
    "autograd_core.value": __name__,
    "autograd_core.rule": __name__,
    "autograd_core.calculus": __name__,
    "autograd_core.calculus.check": "autograd_core.calculus.checking.check",
    "autograd_core.calculus.root_rule": __name__,
    "autograd_core.calculus.roots": "autograd_core.calculus.solvers.roots",
    "autograd_core.arrays.linalg": "autograd_core.linalg",
    "autograd_core.arrays.stats": "autograd_core.stats",
    "autograd_core.native.functions": __name__,
    "autograd_core.native.functions.compiled": "autograd_core.compiling.compiled",
    "nn.data": "nn.data.samples",
    "nn.training.standardised": __name__,
}
_OLD_NAMES = {"_NoPartial": "MissingPartial", "_from_table": "from_table"}


class _UnknownSlope(float):
    """The nan of a missing partial, which release 0.1 saved with a name attached."""

    def __reduce__(self) -> Any:
        return float, (float(self),)


def rebuild(name: str, *arguments: Any) -> Any:
    """Make one of this package's objects again. Pickles call this, and you never need to.

    Args:
        name: The name under which the class or function was saved.
        arguments: What to call it with.

    >>> import pickle
    >>> from autograd_core import Value
    >>> pickle.loads(pickle.dumps(Value(2.0))).data  # this calls rebuild
    2.0
    """
    return find(name)(*arguments) if arguments else find(name).__new__(find(name))


rebuild.__module__ = "autograd_core"


@cache
def find(name: str) -> Any:
    return getattr(import_module(_HOMES[name]), name)


def stored(kind: Kind) -> Kind:
    """Make this class pickle by its key. A user's subclass still pickles by its own name."""
    copyreg.pickle(kind, _reduce)
    return kind


def _reduce(thing: Any) -> Any:
    make, arguments, *state = thing.__reduce_ex__(2)
    arguments = arguments if make is type(thing) else arguments[1:]  # the first is the class
    return rebuild, (type(thing).__name__, *arguments), *state


def answer_old_pickles(package: str) -> None:
    for old, new in _OLD_MODULES.items():
        if old.startswith(f"{package}."):
            vars(sys.modules.setdefault(old, ModuleType(old)))["__getattr__"] = partial(_moved, new)


def _moved(module: str, name: str) -> Any:
    if (name := _OLD_NAMES.get(name, name)) in _HOMES:
        return find(name)
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(import_module(module), name)
