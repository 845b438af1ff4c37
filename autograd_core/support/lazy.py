"""A package's names that are imported only when they are first used."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping
from typing import Any


def loading_on_first_use(
    package: dict[str, Any], homes: Mapping[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """`__getattr__` and `__dir__` for a package's globals. `homes` has each name's module."""

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package['__name__']!r} has no attribute {name!r}")
        module = importlib.import_module(homes[name], package["__name__"])
        return package.setdefault(name, getattr(module, name, module))

    # Only `__all__` is listed: `help` reads every name, and a submodule may need an extra.
    return load, lambda: sorted({*package, *package["__all__"]})
