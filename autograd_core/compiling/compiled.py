"""`jit`. A call finds a compiled path that fits, or else traces a new one, or else runs eagerly."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, cast

from ..calculus.forms import reader
from ..native.runtime.cores import using_threads
from ..native.runtime.path import MISS, Path
from ..support.nonfinite import warn_once
from ..support.observer import is_nested
from ..support.pickles import rebuild
from ..support.sizes import TraceTooLarge
from ..tracing.vectors import rolling
from ..tracing.vectors.rolling import Unroll
from .cache import MAX_SIGNATURES, PathCache, Paths
from .call import Call
from .columns import side_by_side, taking_one_row
from .diagnosis import examine
from .fallback import Answer
from .mapping import map_rows
from .vectors import blamed


class Compiled:
    """The function that `jit` returns. Call it as you would the original `function`.

    >>> from autograd_core import jit
    >>> jit(lambda x: 2 * x)(3.0)
    6.0
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(f"jit needs a function, got {function!r}")
        self._function: Callable[..., Any] = (
            function._function if isinstance(function, Compiled) else function
        )
        functools.update_wrapper(self, self._function, updated=())
        self.reset()

    def reset(self) -> None:
        """Forget every trace and free its code, so that the next call traces the function again.

        >>> from autograd_core import jit
        >>> double = jit(lambda x: 2 * x)
        >>> double.reset()
        >>> double(3.0)
        6.0
        """
        self._cache = PathCache(self._function)
        self._compile_method = functools.lru_cache(MAX_SIGNATURES)(Compiled)

    def __getattr__(self, name: str) -> Any:
        """The function's own attributes, such as the `terminal` of an event for `solve_ivp`."""
        if name.startswith("_"):
            raise AttributeError(f"a compiled function has no attribute {name!r}")
        return getattr(self._function, name)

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
        return name if is_decorated else (rebuild, ("Compiled", self._function))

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
                for path in (compiled := paths.compiled):
                    if path.effects and not path.effects.holds():
                        continue
                    if (answer := path.call(inputs)) is not MISS:
                        if path is not compiled[0]:
                            paths.put_first(path)
                        if path in paths.owing and cache.note_reuse(paths, path) and inputs:
                            self._open_shortcut(paths, path, arguments, keywords)
                        break
                else:
                    call = Call(
                        cache.function, arguments, keywords, inputs, paths.shortest, cache.trains
                    )
                    if paths.unroll or (path := cache.add_path(paths, call)) is None:
                        unrolled, inputs = (*unrolled, paths), []
                        shortest = cast(Unroll, paths.unroll).length + 1
                        paths = cache.paths_for(arguments, keywords, inputs, shortest)
                        continue
                    if isinstance(path, Answer):
                        return cache.result_of(path)
                    if (answer := path.call(inputs)) is MISS:  # by a sum that rounds otherwise
                        return cache.run_eagerly(call).result()
                result, status = answer
                if status or path.effects:
                    return _finished(path, inputs, result, status)
                return result
        except TraceTooLarge as error:
            for earlier in unrolled:
                cache.signatures.pop(earlier.signature, None)  # other state may let it roll
            if unrolled and (unroll := unrolled[-1].unroll):
                raise blamed(unroll, error) from None
            raise
        return self._function(*arguments, **keywords)

    def _open_shortcut(
        self, paths: Paths, path: Path, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> None:
        if len(arguments) == 1 and not (keywords or path.effects or self._cache.minds_identity):
            quick = path.shortcut(arguments[0])
            self._cache.shortcut = quick and (paths.holds, quick)

    def map(
        self, rows: Any, *others: Any, over: int | tuple[int, ...] = 0, threads: int | None = None
    ) -> Any:
        """Call the function once for each row, and stack the results along a new first axis.

        This is much faster than a loop, because it works on several rows at once. The rows are read
        as floats, and the results have no pandas labels.

        Args:
            rows: The function's first argument. By default, this is the one taken row by row.
            others: Its other arguments. By default, every row shares them.
            over: The position of the argument to take row by row. A tuple of positions takes
                several, which must be equally long.
            threads: The most threads to use. By default, one for each core that is available.

        >>> from autograd_core import jit
        >>> scale = jit(lambda a, x: a * x)
        >>> scale.map([1.0, 2.0], 10.0).tolist()
        [10.0, 20.0]
        >>> scale.map([1.0, 2.0], [10.0, 100.0], over=(0, 1)).tolist()
        [10.0, 200.0]
        """
        with using_threads(threads):
            if over == 0:
                return map_rows(self, self._cache, rows, others)
            rows, shared, layout = side_by_side((rows, *others), over)
            twins = vars(self).setdefault("_twins", {})
            if layout not in twins:
                twins[layout] = Compiled(taking_one_row(self._function, layout))
            return twins[layout].map(rows, *shared)


def _finished(path: Path, inputs: list[Any], result: Any, status: int) -> Any:
    warning = None
    if status:
        numbers, warning = examine(path, inputs, result, status)
        result = reader(path.result_layout.form)(numbers)
    if path.effects:
        result = path.effects.repeat(result)
    if warning:
        warn_once(warning)
    return result


def jit(f: Callable[..., Any]) -> Compiled:
    """Compile a function to machine code, so that repeated calls are fast.

    A call returns what `f` would, with plain numbers in place of `Value` objects, and leaves
    Python's state as `f` would. The exception is that `print` shows only when Python runs. What
    cannot be compiled runs as plain Python, with an `EagerWarning`.

    The compiled function also has `map`, to call it on many rows at once, and `reset`. It has the
    attributes of `f`, and can be pickled if `f` can. Given `Value` objects, it simply calls `f`. On
    a method, `@jit` compiles for each instance.

    Args:
        f: A function, or a derivative such as `grad(f)`. Its floats and arrays of floats are inputs
            to the code. Other arguments are constants, so a new one makes `jit` trace `f` again.

    >>> from autograd_core import grad, jit
    >>> slope = jit(grad(lambda x: x * x if x > 0 else -x))
    >>> slope(3.0), slope.map([-1.0, 2.0]).tolist()
    (6.0, [-1.0, 4.0])
    """
    return Compiled(f)
