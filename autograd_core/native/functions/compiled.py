"""`jit`: find the compiled path that fits a call, or trace a new one, or run eagerly."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

from numpy.typing import ArrayLike

from ...calculus.forms import (
    reader,
)
from ...support.observer import is_nested
from ...tracing.recorder import TraceTooLarge
from ...tracing.rows import rolling
from ..codegen.cores import using_threads
from .attempts import blamed
from .cache import MAX_SIGNATURES, PathCache, Paths
from .call import Call
from .emit import AT_A_POLE, OK
from .fallback import run_eagerly
from .mapping import map_rows
from .path import MISS


class Compiled:
    """A function that runs as machine code. See `jit`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(f"jit needs a function, got {function!r}")
        self._function: Callable[..., Any] = (
            function._function if isinstance(function, Compiled) else function
        )
        functools.update_wrapper(self, self._function, updated=())
        self.reset()

    def reset(self) -> None:
        """Forget every trace, for when state has changed that is out of the watch's reach."""
        self._cache = PathCache(self._function)
        self._compile_method = functools.lru_cache(MAX_SIGNATURES)(Compiled)

    def __repr__(self) -> str:
        return f"<jit of {self._function!r}>"

    def __get__(self, instance: object, owner: type | None = None) -> Compiled:
        """As a method, it is compiled for each instance."""
        if instance is None or not isinstance(self._function, FunctionType):
            return self
        return self._compile_method(MethodType(self._function, instance))

    def __reduce__(self) -> str | tuple[Any, ...]:
        name = getattr(self, "__qualname__", "")
        is_decorated = getattr(sys.modules.get(self.__module__), name, None) is self
        return name if is_decorated else (Compiled, (self._function,))

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        cache = self._cache
        if (shortcut := cache.shortcut) and len(arguments) == 1 and not keywords:
            holds, run = shortcut
            if not is_nested.get() and holds() and (result := run(arguments[0])) is not None:
                return result
        inputs: list[Any] = []
        paths = cache.paths_for(arguments, keywords, inputs, rolling.SHORTEST)
        unrolled: tuple[Paths, ...] = ()
        try:
            while paths is not None:
                for path in paths.compiled:
                    if (answer := path.call(inputs)) is not MISS:
                        if path is not paths.compiled[0]:
                            paths.compiled = (path, *[x for x in paths.compiled if x is not path])
                        if path in paths.owing and cache.note_reuse(paths, path) and inputs:
                            self._open_shortcut(paths, path, arguments, keywords)
                        break
                else:
                    if not paths.unroll:
                        call = Call(cache.function, arguments, keywords, inputs, paths.shortest)
                        answer = self._on_new_path(paths, call)
                    if paths.unroll:
                        unrolled, inputs = (*unrolled, paths), []
                        shortest = paths.unroll.length + 1
                        paths = cache.paths_for(arguments, keywords, inputs, shortest)
                        continue
                result, status = answer
                if status:
                    call = Call(cache.function, arguments, keywords, inputs, paths.shortest)
                    cache.diagnose(call, status == AT_A_POLE)
                return result
        except TraceTooLarge as error:
            for earlier in unrolled:
                cache.signatures.pop(earlier.signature, None)  # other state may let it roll
            if unrolled and (unroll := unrolled[-1].unroll):
                raise blamed(unroll, error) from None
            raise
        return self._function(*arguments, **keywords)

    def _open_shortcut(
        self, paths: Paths, path: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> None:
        if len(arguments) == 1 and not keywords:
            quick = path.shortcut(arguments[0])
            self._cache.shortcut = quick and (paths.holds, quick)

    def _on_new_path(self, paths: Paths, call: Call) -> Any:
        """The result and its status; or nothing, if the call turns out to need `paths.unroll`."""
        cache = self._cache
        path = cache.add_path(paths, call)
        if paths.unroll:
            return None
        if path is None or (answer := path.call(call.inputs)) is MISS:
            numbers, form = run_eagerly(call, cache.diagnose)
            return reader(form)(numbers), OK
        return answer

    def map(self, rows: ArrayLike, *shared: Any, threads: int | None = None) -> Any:
        """The result for each of `rows` as the first argument, stacked along a new first axis."""
        with using_threads(threads):
            return map_rows(self, self._cache, rows, shared)


def jit(f: Callable[..., Any]) -> Compiled:
    """Compile `f`, or a derivative of it, to machine code that returns plain numbers.

    >>> from autograd_core import grad
    >>> slope = jit(grad(lambda x: x * x if x > 0 else -x))
    >>> slope(3.0), slope.map([-1.0, 2.0]).tolist()
    (6.0, [-1.0, 4.0])

    Floats and arrays of them are inputs, and other arguments are constants. `Value`s that `f`
    reaches are read at each call. A change to any other state that it reaches by name causes a new
    trace.
    """
    return Compiled(f)
