"""`Pin`: how a stand-in for an array of integers or bools gives up being traced."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..support.observer import current_observer
from ..support.vectors import Disguised


class Pin:
    """Shared by a stand-in and its slices. `guard` ties the path to the numbers that they hold."""

    def __init__(self, guard: Callable[[], object]) -> None:
        self._guard, self.observer, self._is_pinned = guard, current_observer.get(), False

    @property
    def is_free(self) -> bool:
        return not self._is_pinned and current_observer.get() is self.observer

    def pin(self) -> None:
        if self.is_free:
            self._guard()
        self._is_pinned = True


class Pinnable(Disguised, np.lib.mixins.NDArrayOperatorsMixin):
    """The base of such a stand-in. It has the array itself, and an array of traced numbers."""

    def __init__(self, exact: NDArray[Any], traced: NDArray[Any], source: Pin) -> None:
        self._exact, self._traced, self._source = exact, traced, source
        self.shape, self.ndim, self.size = exact.shape, exact.ndim, exact.size
        self.dtype = exact.dtype

    def _pinned(self) -> NDArray[Any]:
        self._source.pin()
        return self._exact

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray  # for isinstance

    def __len__(self) -> int:
        return len(self._exact)

    def __contains__(self, item: object) -> bool:
        return item in self._pinned()

    def __setitem__(self, index: Any, item: Any) -> None:
        self._pinned()[index] = item

    def __bool__(self) -> bool:
        return bool(self._pinned())

    def __repr__(self) -> str:
        return repr(self._pinned())

    def __str__(self) -> str:
        return str(self._pinned())

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._pinned().__reduce_ex__(protocol)
