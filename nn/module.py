"""`Module`: anything with weights and a `forward`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence, Set
from importlib import import_module
from typing import Any, NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autograd_core import Value, array
from autograd_core.native.runtime.cores import using_threads
from autograd_core.rule import as_real
from autograd_core.support.modes import forced_mode, in_mode
from autograd_core.support.names import MODELS
from autograd_core.support.observer import report_zero_grad
from autograd_core.tracing.nodes import Traced

from .attributes import entries, join
from .data.frames import column_names, refuse_reordered, sample_names
from .data.nesting import nest
from .data.samples import Floats, read_rows
from .labels import Labelled
from .prediction import predict, shaped_outputs
from .settings import Form, assign, fitted_to, settings_of
from .vectors import Substitution, one_for_each, substituted


class Tensor(NamedTuple):
    """Weights that are saved under one name."""

    name: str
    shape: tuple[int, ...]
    values: list[Value]


class Module(Labelled):
    """The base class of every model. Subclass it, keep weights in attributes, and write `forward`.

    A weight is a `Value` that you made directly, such as `Value(0.1)`. An attribute may also hold
    another module, or a list of either. A module of your own is compiled to the same code as a
    built-in one.

    `Module` itself takes no arguments or options, and your `__init__` need not call its parent's.

    >>> import nn
    >>> from autograd_core import Value
    >>> class Line(nn.Module):
    ...     def __init__(self):
    ...         self.slope, self.offset = Value(2.0), Value(1.0)
    ...     def forward(self, x):
    ...         return self.slope * x[0] + self.offset
    >>> Line().predict([[0], [10]]).tolist()
    [1.0, 21.0]
    """

    _fitted_columns: tuple[str, ...] = ()  # the names in the frame that it was last fitted to
    _may_store_inputs = False
    _substitution: Substitution | None = None  # on what `with_vector` makes of `Value`s

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        if (arguments or options) and cls.__init__ is object.__init__:
            raise TypeError(f"{cls.__name__}() takes no arguments, since it has no __init__")
        module = super().__new__(cls)  # here, since copies and pickles skip __init__
        MODELS[id(module)] = module
        return module

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._may_store_inputs = cls.__module__ not in (
            "nn.layers",
            "nn.embedding",
            "nn.regularisers",
        )

    def forward(self, x: Any) -> Any:
        """Compute the output for one sample. Write this method in your subclass.

        Run it by calling `model(x)`, and not `model.forward(x)`. The call labels the nodes, and
        makes sure that an input which you store, as in `self.last = x`, is not taken for a weight.

        Args:
            x: One sample: a list in which each entry is a `Value` or a number. It is nested if the
                data has more than two axes.

        Returns:
            One number, or several in a list or any iterator, which may be nested. A dict or a set
                is an error.

        >>> import nn
        >>> class Product(nn.Module):
        ...     def forward(self, x):
        ...         return x[0] * x[1]
        >>> Product()([2.0, 3.0])
        6.0
        """
        raise NotImplementedError(f"{type(self).__name__} needs a forward(self, x) method")

    def __call__(self, x: Any) -> Any:
        if self._path is None:
            self._label("")
        if self._fitted_columns and type(x) is not list:
            refuse_reordered(sample_names(x), self._fitted_columns, "the sample")
        if self._may_store_inputs:
            self._note_inputs(x)
        return self.forward(x)

    @property
    def training(self) -> Any:
        """Whether the module is in training mode, in which layers such as `Dropout` are active.

        It starts as `True`. Whatever it is set to, `fit` trains in training mode, and `predict`
        runs in evaluation mode.

        >>> import nn
        >>> nn.Dropout().training
        True
        """
        own = vars(self).get("training", True)
        if (mode := forced_mode.get()) and isinstance(own, bool):
            mode.was_read = True
            return mode.is_training
        return own

    @training.setter
    def training(self, is_training: Any) -> None:
        vars(self)["training"] = is_training

    def train(self, mode: bool = True) -> Self:
        """Switch this module, and every module inside it, to training mode, and return it.

        This does no learning: `nn.fit` does that. You need it only in a loop of your own.

        Args:
            mode: `True` for training mode, or `False` for evaluation mode.

        >>> import nn
        >>> nn.Dropout().eval().train().training
        True
        """
        if not isinstance(mode, bool):
            raise TypeError(
                f"train takes True or False, got a {type(mode).__name__}. To learn from data, "
                "call nn.fit(model, X, y)."
            )
        for module in self._submodules():
            if vars(module).get("training", True) is (not mode):
                module.training = mode
        return self

    def eval(self) -> Self:
        """Switch to evaluation mode, which turns `Dropout` off. It is the same as `train(False)`.

        >>> import nn
        >>> nn.Dropout().eval().training
        False
        """
        return Module.train(self, False)

    def _submodules(self, outer: tuple[int, ...] = ()) -> Iterator[Module]:
        yield self
        for _, child in self._children(outer := (*outer, id(self))):
            yield from child._submodules(outer)

    def _note_inputs(self, x: Any) -> None:
        """Remember leaves that came as inputs, lest `self.last = x` make weights of them."""
        if not (leaves := _leaves_in(x)):
            return
        given, own, limit = vars(self).get("_input_record", (set(), set(), -1))
        if len(given) > limit:  # now and then, forget those that were not stored
            held = {x for tensor in _tensors(vars(self), "", (), False) for x in tensor.values}
            given, own = given & held, held - given
            vars(self)["_input_record"] = given, own, 2 * len(held) + 1000
        given.update([leaf for leaf in leaves if leaf not in own])

    def _given_inputs(self) -> Set[Value]:
        given: Set[Value] = vars(self).get("_input_record", [frozenset()])[0]
        return given

    def parameters(self) -> list[Value]:
        """List the model's weights, each of them once.

        A weight is a leaf: a `Value` that was made directly, and not computed from another. So
        write `Value(r * 0.1)`, and not `Value(r) * 0.1`. Weights are found in the module's
        attributes, and inside modules, lists, tuples, dicts and NumPy object arrays. One that is
        kept in a dataclass, a namespace, a deque, a closure or a global is not found.

        >>> import nn
        >>> len(nn.MLP(2, [3, 1]).parameters())
        13
        """
        if self._substitution:
            return [node for _, node in self._substitution.named]
        found: list[Value] = []
        for tensor in _tensors(self, "", (), merge=False):
            found += tensor.values
        return list(dict.fromkeys(found))

    def named_parameters(self) -> list[tuple[str, Value]]:
        """List `parameters()` as `(name, weight)` pairs. A name is the path to that weight.

        >>> import nn
        >>> [name for name, weight in nn.Layer(2, 1).named_parameters()]
        ['neurons.0.w.0', 'neurons.0.w.1', 'neurons.0.b']
        """
        if self._substitution:
            return list(self._substitution.named)
        names: dict[Value, str] = {}
        for name, shape, values in _tensors(self, "", (), merge=False):
            for index, value in zip(np.ndindex(shape), values, strict=True):
                names.setdefault(value, ".".join([name, *map(str, index)]))
        return [(name, value) for value, name in names.items()]

    def _parameter_at(self, name: str) -> Value | None:
        return _follow(self, name)

    def _names_in_diagram(self, order: Sequence[Value]) -> dict[Value, str]:
        names: Any = import_module("nn.show.names")  # late, since that builds on this file
        return dict(names.names_of_nodes(self, order))

    def zero_grad(self) -> None:
        """Set every weight's `grad` to 0. Do this before `backward()`, which adds to `grad`.

        >>> import nn
        >>> neuron = nn.Neuron(1, "identity")
        >>> neuron([3.0]).backward()
        >>> neuron.zero_grad()
        >>> neuron.w[0].grad
        0.0
        """
        report_zero_grad(parameters := self.parameters())
        for parameter in parameters:
            parameter.grad = 0.0

    @in_mode(False)
    def predict(self, X: ArrayLike, *, threads: int | None = None) -> Floats:
        """Run the model on many samples, in evaluation mode, and return an array of plain numbers.

        Plain numbers carry no gradient. To train in a loop of your own, compute the loss from
        `[model(x) for x in X]` instead.

        Args:
            X: The data, with a row for each sample, in any form that `fit` takes.
            threads: The most threads to use. By default, one for each core that the process may
                use. It never changes the result.

        Returns:
            An array whose shape is the number of rows, followed by the shape of what `forward`
                returns.

        >>> import nn
        >>> nn.MLP(2, [3], seed=0).predict([[0, 1], [1, 0]]).shape
        (2, 3)
        """
        refuse_reordered(column_names(X), self._fitted_columns)
        if self._substitution:  # plain numbers would lose the gradient
            rows, x_shape, _ = read_rows(X, "X")
            results = [shaped_outputs(self(nest(row, x_shape))) for row in rows.tolist()]
            return cast(Floats, array([nest(x, shape) if shape else x[0] for x, shape in results]))
        with using_threads(threads):
            return predict(self, X)

    def to_vector(self) -> Floats:
        """Copy the weights into one flat array, in the order of `parameters()`.

        It reads each weight's `data`, so call it outside a compiled function.

        >>> import nn
        >>> neuron = nn.Neuron(2)
        >>> neuron.w = [2.0, 3.0]
        >>> neuron.to_vector().tolist()
        [2.0, 3.0, 0.0]
        """
        if self._substitution:
            return cast(Floats, array(self.parameters()))
        return np.array([weight.data for weight in self.parameters()], dtype=np.float64)

    def load_vector(self, vector: ArrayLike) -> None:
        """Set every weight from `vector`, a flat array in the order of `parameters()`.

        If the array does not fit the model, this raises an error and changes no weight.

        >>> import nn
        >>> neuron = nn.Neuron(2)
        >>> neuron.load_vector([2, 3, 1])
        >>> neuron.b.data
        1.0
        """
        self._refuse_if_substituted()
        weights = self.parameters()
        numbers = [as_real(x, "load_vector") for x in one_for_each(weights, vector, "load_vector")]
        for weight, number in zip(weights, numbers, strict=True):
            weight.data = number

    def with_vector(self, vector: ArrayLike | Sequence[Value]) -> Self:
        """Make a copy of the model whose weights are the entries of `vector`.

        This lets you write a loss as a plain function of one vector, for `grad`, `jit` or SciPy.
        The model itself does not change.

        If `vector` holds plain numbers, the copy is an ordinary model. Inside `grad` or `jit`, each
        entry is a `Value`. The copy's `predict`, `parameters()` and `to_vector()` then give results
        whose gradients reach `vector`, and the copy cannot be saved or trained.

        Tied weights stay tied. The copy is made by `copy.deepcopy`, which does not copy functions.
        So a model that reaches its own weights through a closure or a global is refused: use a
        method in place of the `lambda`.

        >>> import nn
        >>> from autograd_core import grad
        >>> neuron = nn.Neuron(2, "identity")
        >>> grad(lambda w: neuron.with_vector(w)([3, 4]))(neuron.to_vector()).tolist()
        [3.0, 4.0, 1.0]
        """
        weights = self.parameters()
        return substituted(self, weights, one_for_each(weights, vector, "with_vector"))

    def _refuse_if_substituted(self) -> None:
        if self._substitution:
            raise TypeError(
                "this model is with_vector's copy for a vector of Values, and has no weights of "
                "its own to save or set. Use the original, after load_vector(numbers)."
            )

    def state_dict(self) -> dict[str, NDArray[Any]]:
        """Copy the weights into a dict of named arrays.

        The dict also has the plain numbers and arrays that a `forward` of your own reads, such as
        `self.mean`. A `Layer` is laid out as PyTorch's `Linear` is: `weight` has the shape
        `(n_out, n_in)`, and `bias` has the shape `(n_out,)`.

        >>> import nn
        >>> {name: x.shape for name, x in nn.Layer(3, 2).state_dict().items()}
        {'weight': (2, 3), 'bias': (2,)}
        """
        return {path: x.array for path, x in settings_of(self).items()} | self._weight_arrays()

    def _weight_arrays(self) -> dict[str, Floats]:
        return {
            name: np.array([value.data for value in values], float).reshape(shape)
            for name, shape, values in self._named_tensors().values()
        }

    def load_state_dict(self, state: Mapping[str, ArrayLike]) -> None:
        """Set the weights from `state`, a dict of arrays like the one that `state_dict()` gives.

        It must hold every weight. If it does not fit the model, this raises an error and changes
        nothing.

        >>> import nn
        >>> layer = nn.Layer(2, 1)
        >>> layer.load_state_dict({"weight": [[2, 3]], "bias": [1]})
        >>> layer([10, 100])[0].data
        321.0
        """
        self._load(state, {})

    def _load(self, state: Mapping[str, ArrayLike], forms: Mapping[str, Form]) -> None:
        tensors = self._named_tensors()
        others = {name: x for name, x in state.items() if name not in tensors}
        settings = fitted_to(self, others, forms) if others else {}
        _check_shapes(
            self, {name: np.shape(x) for name, x in state.items() if name not in settings}
        )
        numbers: dict[Value, float] = {}
        for name, _, values in tensors.values():
            given = np.asarray(state[name])
            if given.dtype.kind not in "biuf":
                raise TypeError(f"{name!r} must hold real numbers, got {given.dtype}")
            for value, number in zip(values, given.astype(float).ravel().tolist(), strict=True):
                if numbers.setdefault(value, number) != number and number == number:
                    raise ValueError(f"{name!r} gives a second number to a weight that is tied")
        for value, number in numbers.items():
            value.data = number
        if settings:
            assign(self, settings)

    def _named_tensors(self) -> dict[str, Tensor]:
        self._refuse_if_substituted()
        tensors: dict[str, Tensor] = {}
        for tensor in _tensors(self, "", (), merge=True):
            if tensors.setdefault(tensor.name, tensor) is not tensor:
                raise ValueError(f"two of the model's attributes have the path {tensor.name!r}")
        return tensors

    def _saved_attributes(self) -> Mapping[str, Any]:
        return vars(self)


def _check_shapes(model: Module, shapes: Mapping[str, tuple[int, ...]]) -> None:
    tensors = model._named_tensors()
    missing, extra = sorted(tensors.keys() - shapes.keys()), sorted(shapes.keys() - tensors.keys())
    if missing or extra:
        raise ValueError(
            f"the weights do not fit this model: missing {missing}, unexpected {extra}"
        )
    for name, expected, _ in tensors.values():
        if shapes[name] != expected:
            raise ValueError(f"{name!r} has shape {shapes[name]}, but the model's is {expected}")


def is_weight(value: Value) -> bool:
    """Whether it is a leaf, and not the stand-in for an input that a trace left behind."""
    return not (value.inputs or isinstance(value, Traced))


def _follow(thing: object, path: str) -> Value | None:
    """The weight at the end of a path from `named_parameters`. A dict's keys may hold dots."""
    if isinstance(thing, Value):
        return thing if not path and is_weight(thing) else None
    for key, entry in entries(vars(thing) if isinstance(thing, Module) else thing):
        if path and f"{path}.".startswith(start := f"{key}."):
            if (found := _follow(entry, path[len(start) :])) is not None:
                return found
    return None


def _leaves_in(x: Any, depth: int = 0) -> list[Value]:
    if isinstance(x, Value):
        return [x] if x._rule is None and is_weight(x) else []
    if type(x) is float or depth > 8:
        return []
    return [leaf for _, entry in entries(x) for leaf in _leaves_in(entry, depth + 1)]


def _as_tensor(thing: object, depth: int = 0) -> tuple[tuple[int, ...], list[Value]] | None:
    """The shape and contents of a leaf, or of a rectangular nest of leaves."""
    if isinstance(thing, Value):
        return ((), [thing]) if is_weight(thing) else None
    if isinstance(thing, np.ndarray) and thing.dtype == object:
        return _as_tensor(thing.tolist(), depth)
    if not isinstance(thing, list | tuple) or not thing or depth > 8:
        return None
    if all([type(x) is Value and not x._rule for x in thing]):  # noqa: C419  (a list is quicker)
        return (len(thing),), list(thing)
    values: list[Value] = []
    shapes = set()
    for entry in thing:
        if (part := _as_tensor(entry, depth + 1)) is None:
            return None
        shapes.add(part[0])
        values += part[1]
    return ((len(thing), *shapes.pop()), values) if len(shapes) == 1 else None


def _tensors(
    thing: object, path: str, inside: tuple[int, ...], merge: bool, given: Set[Value] = frozenset()
) -> Iterator[Tensor]:
    """`given` are the inputs of the innermost module, which are not its weights."""
    if (whole := _as_tensor(thing)) and (not given or given.isdisjoint(whole[1])):
        yield Tensor(path, *whole)
    elif id(thing) not in inside:
        inside = (*inside, id(thing))
        if isinstance(thing, Module):
            given = thing._given_inputs() or given
            thing = thing._saved_attributes() if merge else vars(thing)
        for name, entry in entries(thing):
            if not isinstance(entry, str | float | int):
                yield from _tensors(entry, join(path, name), inside, merge, given)
