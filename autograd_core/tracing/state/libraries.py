"""What is known of installed libraries, whose code the watch on Python state does not read."""

from __future__ import annotations

import functools
import gc
import os
import random
import site
import sys
import sysconfig
import weakref
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from ...support.observer import report_escape

OUR_PACKAGES = ("autograd_core", "nn")
# Their objects change all the time, and hold nothing that a result is computed from.
_PLUMBING = {
    *("_io", "io", "codecs", "tempfile", "logging", "warnings", "typing", "re", "pathlib"),
    *("threading", "concurrent", "multiprocessing", "asyncio", "joblib"),
    *("tqdm", "matplotlib", "IPython", "ipykernel", "_pytest"),
}
_CLOCKS = ("time", "perf_counter", "monotonic", "process_time", "thread_time")
# Library calls that give a new answer each time, by the name of the function.
_OUTSIDE = {
    **{("time", clock + unit): "reads the clock" for clock in _CLOCKS for unit in ("", "_ns")},
    **{("datetime", name): "reads the clock" for name in ("now", "utcnow", "today")},
    **dict.fromkeys(
        [(os.name, "urandom"), ("uuid", "uuid4"), ("random", "Random")], "draws random numbers"
    ),
    **dict.fromkeys(
        [("torch", name) for name in ("rand", "randn", "randint", "randperm", "bernoulli")],
        "draws random numbers",
    ),
}


def package_of(thing: Any) -> str:
    """The top-level package that defines a class or a function."""
    owner = getattr(thing, "__self__", None)
    module = getattr(owner if isinstance(owner, type) else thing, "__module__", None)
    return str(module).partition(".")[0]


@functools.lru_cache(maxsize=256)
def is_plumbing(kind: Any) -> bool:
    return package_of(kind) in _PLUMBING


def outside_source(function: Any) -> str | None:
    """What calling this does, if it gives a new answer each time."""
    return _OUTSIDE.get((package_of(function), function.__name__))


def is_installed(namespace: Mapping[str, Any]) -> bool:
    """Whether these are the globals of a library's module, and not of the user's own code."""
    package, file = str(namespace.get("__name__")).partition(".")[0], namespace.get("__file__")
    if package in OUR_PACKAGES or not isinstance(file, str):
        return package in OUR_PACKAGES or package in sys.stdlib_module_names
    return file.startswith(_library_folders()) or _has_pip_record(package, file)


@functools.cache
def _has_pip_record(package: str, file: str) -> bool:
    """For a library on PYTHONPATH, as `pip install --target` and Nix leave it."""
    homes = [folder.parent for folder in Path(file).parents if folder.name == package]
    return any(any(home.glob(f"{package}-*.dist-info")) for home in homes)


def belongs_to_library(own_modules: Container[str | None], thing: ModuleType | type) -> bool:
    name = thing.__module__ if isinstance(thing, type) else thing.__name__
    module = sys.modules.get(name) if isinstance(thing, type) else thing
    return module is not None and name not in own_modules and is_installed(vars(module))


@functools.cache
def _library_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    # On Windows that list has the environment's root too, under which users may keep their code.
    return tuple(os.path.join(folder, "") for folder in folders if folder != sys.prefix)


def home_of(function: Any) -> str | None:
    """The module of the function behind any wrappers. It is the user's, even if installed."""
    while (inner := _unwrapped(function)) is not None:
        function = inner
    is_plain = isinstance(function, FunctionType)
    module: str = function.__globals__.get("__name__") if is_plain else type(function).__module__
    package = str(module).partition(".")[0]
    return None if package in OUR_PACKAGES or package in sys.stdlib_module_names else module


def _unwrapped(function: Any) -> Any:
    if isinstance(function, functools.partial):
        return function.func
    if isinstance(function, MethodType):
        return function.__func__
    return vars(function).get("__wrapped__") if type(function).__dictoffset__ else None


def held_by_wrapper(thing: Any) -> list[Any] | None:
    """What a library's object holds, if nobody edits such an object; else None."""
    kind: Any = type(thing)
    if isinstance(thing, functools.partial):
        return [thing.func, *thing.args, *thing.keywords.values()]
    if isinstance(thing, weakref.ref):
        return [thing()]
    if (inner := _unwrapped(thing)) is not None and not isinstance(thing, MethodType):
        return [inner]  # the rest is its own cache
    is_frozen = getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)
    if is_frozen:
        return [getattr(thing, name) for name in kind.__dataclass_fields__]
    if kind is np.ufunc or not (kind.__dictoffset__ or slots_of(kind)):
        return held_in_fields(thing)  # a method, a property, a view
    return None


def held_in_fields(thing: Any) -> list[Any]:
    """The collector knows what even an object written in C holds, and runs no code to say so."""
    kind = type(thing)
    own = {id(kind), id(vars(thing)) if kind.__dictoffset__ else 0}
    return [x for x in gc.get_referents(thing) if id(x) not in own]


@functools.lru_cache(maxsize=256)
def slots_of(kind: Any) -> tuple[str, ...]:
    fields = [vars(base).items() for base in kind.__mro__ if "__slots__" in vars(base)]
    return tuple(name for items in fields for name, x in items if type(x) is MemberDescriptorType)


@functools.lru_cache(maxsize=256)
def names_used_by_library_bases(kind: Any) -> frozenset[str]:
    """Such as `forward`, which `nn.Module` calls though the user's code never does."""
    modules = [(base, sys.modules.get(base.__module__)) for base in kind.__mro__]
    bases = [base for base, module in modules if module and is_installed(vars(module))]
    methods = [x for base in bases for x in vars(base).values() if isinstance(x, FunctionType)]
    return frozenset(name for x in methods for name in (x.__name__, *x.__code__.co_names))


_listeners: list[None] = []


@contextmanager
def noticing_entropy() -> Iterator[None]:
    """Report each request for a fresh seed, as `default_rng()` makes and `default_rng(0)` does not.

    A generator that is made and dropped inside a call has no name to be reached by. NumPy,
    `secrets` and `SystemRandom` all get their entropy through this one name in `random`.
    """
    vars(random)["_urandom"] = _urandom
    _listeners.append(None)
    try:
        yield
    finally:
        _listeners.pop()
        if not _listeners:
            vars(random)["_urandom"] = os.urandom


def _urandom(size: int) -> bytes:
    report_escape("draws random numbers")
    return os.urandom(size)
