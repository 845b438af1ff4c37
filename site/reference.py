"""The reference: a page for each public module, and the check that its docstrings are whole."""

import inspect
import re
from importlib import import_module
from types import FunctionType
from typing import Any

import numpy as np
from sphinx.util.inspect import stringify_signature

import autograd_core as ag
from autograd_core.rule import Primitive

MODULES = [
    "autograd_core",
    "autograd_core.linalg",
    "autograd_core.stats",
    "autograd_core.integrate",
    "autograd_core.testing",
    "nn",
    "nn.estimators",
]


def public(module: str) -> dict[str, Any]:
    names = sorted(import_module(module).__all__, key=str.lower)
    things = {name: getattr(import_module(module), name) for name in names}
    return {name: thing for name, thing in things.items() if not inspect.ismodule(thing)}


def members(cls: type) -> dict[str, Any]:
    """Our methods and properties, but not those described under a public base class."""
    package = cls.__module__.partition(".")[0]
    ours = [base for base in cls.__mro__ if base.__module__.partition(".")[0] == package]
    exported = getattr(import_module(package), "__all__", [])
    inherited = {name for base in ours[1:] if base.__name__ in exported for name in dir(base)}
    found = {name: thing for base in reversed(ours) for name, thing in vars(base).items()}
    return {
        name: getattr(cls, name)
        for name, thing in sorted(found.items())
        if not name.startswith("_")
        and (name not in inherited or (name in vars(cls) and thing.__doc__))
        and isinstance(thing, FunctionType | property | classmethod | staticmethod)
    }


def is_shorthand(cls: type, name: str) -> bool:
    """As `x.exp()` is for `exp(x)`."""
    function = getattr(ag, name, None) or getattr(np, name, None)
    return cls is ag.Value and isinstance(function, Primitive | np.ufunc)


def described(cls: type) -> dict[str, Any]:
    return {name: member for name, member in members(cls).items() if not is_shorthand(cls, name)}


def entry(name: str, thing: Any) -> str:
    if not inspect.isclass(thing):
        return f".. autofunction:: {name}\n"
    parts = []
    for base in thing.__mro__[1:]:
        if base in public(thing.__module__.partition(".")[0]).values():
            parts.append(f"It has the methods of :class:`{base.__name__}`.")
    if short := [f"`{key}`" for key in members(thing) if is_shorthand(thing, key)]:
        parts.append(f"These functions, ours or NumPy's, are also methods: {', '.join(short)}.")
    for key, member in described(thing).items():
        parts.append(f".. auto{'method' if callable(member) else 'property'}:: {key}")
    if inspect.isfunction(thing.__new__):  # autodoc would show its signature, not `__init__`'s
        bare = {"show_annotation": False, "show_return_annotation": False}
        name += stringify_signature(inspect.signature(thing), **bare)
    return "\n\n   ".join([f".. autoclass:: {name}", *parts]) + "\n"


def page(module: str) -> str:
    things = public(module)
    heading = f"{module}\n{'=' * len(module)}\n\n.. automodule:: {module}\n"
    summary = "\n   ".join([".. autosummary::", ":signatures: none", "", *things]) + "\n"
    return "\n".join([heading, summary, *(entry(*item) for item in things.items())])


def arguments(thing: Any) -> list[str]:
    try:
        return [name for name in inspect.signature(thing).parameters if name != "self"]
    except (TypeError, ValueError):  # a property, or an exception that adds nothing
        return []


def lacks(thing: Any) -> list[str]:
    if not thing.__doc__ or thing.__doc__ == Primitive.__doc__:
        return ["a docstring of its own"]
    words = re.findall(r"\w+", re.sub(r"^ *(>>>|\.\.\.) .*", "", thing.__doc__, flags=re.M))
    missing = [f"a word on its argument {name}" for name in arguments(thing) if name not in words]
    return missing if ">>>" in thing.__doc__ else [*missing, "a >>> example"]


def faults(module: str) -> list[str]:
    things = public(module)
    for name, thing in public(module).items():
        if inspect.isclass(thing):
            things |= {f"{name}.{key}": member for key, member in described(thing).items()}
    return [f"{module}.{name} lacks {what}" for name in things for what in lacks(things[name])]
