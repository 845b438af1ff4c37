"""`Rolled` stands in for a long array. It holds one vector for each entry of a row."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from ...support.observer import OBSERVERS, current_observer
from ...support.value_array import adopted
from ...support.vectors import StandIn
from ...value import Value
from .dispatch import answer
from .single import (
    FLOAT,
    Row,
    as_vector,
    each,
    entry,
    moved,
    objects,
    overlaid,
    pick,
    place,
    trace,
    unroll,
)
from .storage import Storage

# Methods that are NumPy's function of the same name.
_FUNCTIONS = {"sum", "prod", "mean", "var", "std", "max", "min", "any", "all", "cumsum", "cumprod"}
_FUNCTIONS |= {"dot", "clip", "round", "ravel", "squeeze", "swapaxes", "take", "copy", "repeat"}
_FUNCTIONS |= {"diagonal", "trace"}
MOST_SPELLED_OUT = 2500  # entries


def _unrolling(call: str) -> Callable[..., Any]:
    return lambda self, *arguments, **options: self._unroll(call)


def _spans(shape: Sequence[int], axis: int) -> list[range]:
    """Where each vector of a row lies in the flat, C-ordered array."""
    step = math.prod(shape[axis + 1 :])
    block = shape[axis] * step
    starts = range(0, math.prod(shape), block)
    return [range(start + i, start + block, step) for start in starts for i in range(step)]


class Rolled(StandIn, np.lib.mixins.NDArrayOperatorsMixin):
    """Stands in for an array of floats, integers or bools, one of whose axes is long.

    `_row` has the array's shape, but for a 1 at the long `_axis`. So work along the short axes is
    the usual work on an array of `Value`s, done once.
    """

    __array_priority__ = 100.0
    _is_slab = False  # see slabs.py

    def __init__(
        self, row: Any, axis: int, length: int, kind: Any = FLOAT, storage: Storage | None = None
    ) -> None:
        """With a `storage` this is a view, and `row` is shared. If not, `row` is copied."""
        self._cells: Row = row if storage else each(as_vector, row)
        self._axis, self._length, self._kind = axis, length, np.dtype(kind)
        self._storage, self._rolling = storage or Storage(length), trace()
        self._flat: tuple[Value, int] | None = None  # with the count of writes at which it held
        self._shape: tuple[int, ...] = (*row.shape[:axis], length, *row.shape[axis + 1 :])
        self.ndim, self.size = len(self.shape), math.prod(self.shape)
        self._rolling.largest_array = max(self._rolling.largest_array, self.size)
        # Unrolled, floats are objects: `np.zeros(3, x.dtype)` must be able to hold them.
        self.dtype = np.dtype(object) if self._kind == FLOAT else self._kind

    @staticmethod
    def of(node: Value, shape: Sequence[int], dtype: Any = float) -> Rolled:
        """The stand-in for a flat, C-ordered vector."""
        axis, size = list(shape).index(max(shape)), math.prod(shape)
        vectors = [pick(node, size, rows) for rows in _spans(shape, axis)]
        row = objects(vectors, (*shape[:axis], 1, *shape[axis + 1 :]))
        made = Rolled(row, axis, shape[axis], FLOAT if np.dtype(dtype) == object else dtype)
        made._flat = node, 0
        made._storage.is_frozen = getattr(node._rule, "kind", None) == "source"  # the caller's own
        return made

    def flat_node(self) -> Value:
        """The reverse of `of`."""
        row, writes = self._row, self._storage.root.writes
        if not self._flat or self._flat[1] != writes:
            spans = _spans(self.shape, self._axis)
            flat = overlaid(
                [place(x, at, self.size) for x, at in zip(row.flat, spans, strict=True)]
            )
            if not isinstance(flat, Value):
                flat = moved("spread", flat, None, self.size)
            self._flat = flat, writes
        return self._flat[0]

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        self._unroll("setting .shape")

    @property
    def was_written(self) -> bool:
        """Whether it has been changed in place, directly or through a view."""
        return self._storage.root.writes > 0

    @property
    def _row(self) -> Row:
        self._require_its_trace()
        self._storage.refresh()
        return self._cells

    def _like(self, row: Any, kind: Any = None) -> Rolled:
        """A new array with the same long axis."""
        return Rolled(row, self._axis, self._length, self._kind if kind is None else kind)

    def _require_its_trace(self) -> None:
        if current_observer.get() is not self._rolling:
            self._unroll("a use in another trace or thread")

    def _unroll(self, call: str) -> NoReturn:
        if self._rolling not in OBSERVERS:
            raise TypeError(
                f"this array of shape {self.shape} was stored while jit traced a function, and "
                "holds no numbers. Return it from that function instead of storing it."
            )
        unroll(self._rolling, self._length, call)

    def _spelled_out(self, call: str) -> Any:
        """Beside a loop, a small one gives up its entries, so that the large ones can stay rolled.

        Neither array may then be written to, since the other would not follow.
        """
        if not (
            self._rolling.rolled_loops and self.size <= MOST_SPELLED_OUT and self._kind == FLOAT
        ):
            self._unroll(call)
        flat, self._storage.root.is_frozen = self.flat_node(), True
        array = adopted(objects([entry(flat, self.size, i) for i in range(self.size)], self.shape))
        array.flags.writeable = False
        return array

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return answer(np.ufunc, (ufunc, method, *inputs), options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        result = answer(function, arguments, options)
        return self._unroll(f"np.{function.__name__}") if result is NotImplemented else result

    def __getitem__(self, index: Any) -> Any:
        return answer(operator.getitem, (self, index), {}, "indexing")

    def __setitem__(self, index: Any, item: Any) -> None:
        answer(operator.setitem, (self, index, item), {}, "an assignment to entries")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        if name not in _FUNCTIONS:
            self._unroll(f".{name}")
        return lambda *arguments, **options: getattr(np, name)(self, *arguments, **options)

    @property
    def T(self) -> Any:
        return self.transpose()

    def transpose(self, *axes: Any) -> Any:
        return answer(np.transpose, (self, axes[0] if len(axes) == 1 else axes or None), {})

    def reshape(self, *shape: Any, **options: Any) -> Any:
        return answer(np.reshape, (self, shape[0] if len(shape) == 1 else shape), options)

    def flatten(self, order: str = "C") -> Any:
        return self.copy().ravel(order) if order == "C" else self._unroll(".flatten")

    def astype(self, dtype: Any, **options: Any) -> Any:
        return answer(np.astype, (self, dtype), options, ".astype")

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray  # for isinstance

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Any:
        if self._axis == 0:
            return iter(self._spelled_out("a loop over the entries"))
        return map(self.__getitem__, range(len(self)))

    def __copy__(self, memo: object = None) -> Any:
        return self.copy()

    __deepcopy__ = __copy__

    def __repr__(self) -> str:
        return f"<traced array of shape {self.shape} and dtype {self._kind}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        array = self._spelled_out("np.asarray, or a call that converts to a plain array,")
        return np.array(array, dtype, copy=copy)

    __bool__, __contains__ = _unrolling("a branch on an array"), _unrolling("`in`")
    __float__, __int__ = _unrolling("float"), _unrolling("int")
    __reduce_ex__ = _unrolling("pickling")
