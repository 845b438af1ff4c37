"""The libraries whose code is not read, and how to look inside their objects."""

from __future__ import annotations

import functools
import os
import site
import sys
import sysconfig
from collections.abc import Mapping
from types import FunctionType, ModuleType
from typing import Any

OUR_PACKAGES = ("autograd_core", "nn")
# Their results follow from their arguments, but for what outside.py lists. So do those of the
# standard library. Any other package is read like the user's own code.
_NUMERICAL = {"numpy", "scipy", "pandas", "sklearn", "statsmodels", "xarray", "mpmath", "sympy"}
_NUMERICAL |= {"numba", "torch", "jax", "jaxlib", "casadi", "dateutil", "pytz"}
_NUMERICAL |= {"pytest", "_pytest", *OUR_PACKAGES}  # pytest rewrites each `assert` to call it
_STANDARD_FOLDER = os.path.dirname(sysconfig.get_path("stdlib"))


def package_of(thing: Any) -> str:
    """The top-level package that defines a module, a class or a function."""
    if isinstance(thing, ModuleType):
        return thing.__name__.partition(".")[0]
    owner = getattr(thing, "__objclass__", getattr(thing, "__self__", None))
    module = getattr(owner if isinstance(owner, type) else thing, "__module__", None)
    return str(module).partition(".")[0]


def is_trusted(package: str) -> bool:
    if package in sys.stdlib_module_names:  # unless the user has a file of that name
        file = getattr(sys.modules.get(package), "__file__", None)
        return file is None or file.startswith((_STANDARD_FOLDER, sys.base_prefix + os.sep))
    return package in _NUMERICAL or package.startswith("_cython_")


def is_installed(namespace: Mapping[str, Any]) -> bool:
    """Whether these are the globals of a library's module, and not of the user's own code."""
    package, file = str(namespace.get("__name__")).partition(".")[0], namespace.get("__file__")
    return is_trusted(package) or (isinstance(file, str) and file.startswith(_library_folders()))


@functools.cache
def _library_folders() -> tuple[str, ...]:
    folders = [site.getusersitepackages(), *site.getsitepackages()]
    # On Windows that list has the environment's root too, under which users may keep their code.
    return tuple(os.path.join(folder, "") for folder in folders if folder != sys.prefix)


@functools.lru_cache(maxsize=256)
def names_used_by_library_bases(kind: Any) -> frozenset[str]:
    """Such as `forward`, which `nn.Module` calls though the user's code never does."""
    bases = [base for base in kind.__mro__ if is_trusted(package_of(base))]
    methods = [x for base in bases for x in vars(base).values() if isinstance(x, FunctionType)]
    return frozenset(name for x in methods for name in (x.__name__, *x.__code__.co_names))
