"""Optimisers. Each is one scalar update, which `step` runs eagerly and `fit` compiles."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Generic, TypeVar, cast

import numpy as np

from autograd_core import Value, dot, sqrt
from autograd_core.native.training.common.update import clipping_factor
from autograd_core.rule import call_with_ieee_floats
from autograd_core.support.observer import (
    current_observer,
    report_edits,
    report_escape,
    report_zero_grad,
    require,
)
from autograd_core.support.pickles import stored
from autograd_core.tracing.nodes import Traced
from autograd_core.tracing.steps.step import TracedStep, current_step

from .data.checks import number_from_zero
from .data.samples import Floats

T = TypeVar("T")


class _Changing(Generic[T]):
    """An attribute that changes from one update to the next. Under `jit` it is an input."""

    is_carried = True

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, optimizer: object, owner: type | None = None) -> T:
        if optimizer is None or self.name not in vars(optimizer):
            raise AttributeError(self.name)
        if self.name != "lr":
            report_edits([], f"reads the optimiser's .{self.name}, not an argument of update,")
        elif step := current_step():
            return cast(T, step.held(optimizer, "lr")[0])
        return cast(T, vars(optimizer)[self.name])

    def __set__(self, optimizer: object, new: T) -> None:
        if not (current_observer.get() and self.name in vars(optimizer)):
            vars(optimizer)[self.name] = new
        elif self.name == "lr" and (step := current_step()):
            step.held(optimizer, "lr")[0] = new
        else:  # the plain call will make this write
            report_escape(f"sets the optimiser's .{self.name}", spoils=True)


class Optimizer:
    """The base class of optimisers. Subclass it and write `update`, the rule for one weight.

    Pass an optimiser to `fit`, which compiles the rule, or call `zero_grad()` and `step()` in a
    loop of your own. Its state carries over from one call to the next. You may change a setting,
    such as `lr`, between updates. One that is out of range is refused whenever it is assigned.

    Args:
        params: The weights to train, such as `model.parameters()`.
        lr: The learning rate, from 0 up.

    Attributes:
        memory_size: How many numbers the rule remembers for each weight. They start at 0. Set this
            in your subclass if the rule remembers anything.
        memory: Those numbers, as an array with `memory_size` rows and a column for each weight.
        steps: The number of updates so far.

    >>> import nn
    >>> from autograd_core import Value
    >>> class SignDescent(nn.Optimizer):
    ...     def update(self, weight, grad, memory, step):
    ...         return weight - self.lr * grad / (abs(grad) + 1e-12), memory
    >>> w = Value(1.0)
    >>> (w * w).backward()
    >>> SignDescent([w], lr=0.25).step()
    >>> round(w.data, 6)
    0.75
    """

    memory_size = 0  # numbers remembered for each weight; they start at 0
    _limits: ClassVar[dict[str, float]] = {"lr": math.inf}  # each is from 0 to below this
    lr, steps, memory = _Changing[float](), _Changing[int](), _Changing[Floats]()

    def __init__(self, params: Iterable[Value], lr: float) -> None:
        if not isinstance(params, Iterable):
            raise TypeError(
                f"params must be a list such as model.parameters(), got {type(params).__name__}"
            )
        given = list(params)
        for parameter in [x for x in given if type(x) is not Value or x._rule]:
            if not isinstance(parameter, Value):
                raise TypeError(f"an optimiser's parameters must be Values, got {parameter!r}")
            if parameter.inputs:
                raise ValueError(f"parameters must be leaves, got the result of {parameter.op}")
        if not given:
            raise ValueError("there are no parameters to train")
        self.params = list(dict.fromkeys(given))
        self.lr, self.steps = lr, 0
        self.memory = np.zeros((self.memory_size, len(self.params)))

    def __setattr__(self, name: str, given: Any) -> None:
        """A schedule is held to the same ranges as the constructor."""
        if name == "betas" and name in self._limits:
            if np.shape(given) != (2,):
                raise ValueError(f"betas must be two numbers, got {given!r}")
            given = tuple(number_from_zero("each of betas", x, self._limits[name]) for x in given)
        elif name == "lr" and isinstance(given, Traced):
            require((given >= 0.0) & (given < math.inf), given, "lr must be at least 0 and finite")
        elif name in self._limits:
            given = number_from_zero(name, given, self._limits[name])
        super().__setattr__(name, given)

    def update(self, weight: Any, grad: Any, memory: Sequence[Any], step: Any) -> tuple[Any, Any]:
        """Work out one weight's next value. Write this method in your subclass.

        Use only the arguments and the optimiser's settings. The rule cannot see the gradients of
        other weights.

        Args:
            weight: The weight's present value.
            grad: Its gradient.
            memory: The `memory_size` numbers that are remembered for this weight.
            step: The number of this update, counted from 1.

        Returns:
            The pair `(new_weight, new_memory)`.

        >>> import nn
        >>> class Descent(nn.Optimizer):
        ...     def update(self, weight, grad, memory, step):
        ...         return weight - self.lr * grad, memory
        >>> Descent(nn.Neuron(1).parameters(), lr=0.25).update(1.0, 2.0, (), 1)
        (0.5, ())
        """
        raise NotImplementedError(f"{type(self).__name__} needs an update method")

    def step(self) -> None:
        """Update every weight once, using the `grad` that `backward()` left in it.

        >>> import nn
        >>> from autograd_core import Value
        >>> w = Value(1.0)
        >>> (3 * w).backward()
        >>> nn.SGD([w], lr=0.25).step()
        >>> w.data
        0.25
        """
        if traced := current_step():
            return self._record_step(traced)
        step = float(self.steps + 1)
        table = np.array(
            [
                self._update_on_floats(parameter.data, float(parameter.grad), step, *memory)
                for parameter, memory in zip(self.params, self.memory.T.tolist(), strict=True)
            ],
            dtype=np.float64,
        )
        for parameter, weight in zip(self.params, table[:, 0].tolist(), strict=True):
            parameter.data = weight
        self.memory, self.steps = table[:, 1:].T.copy(), self.steps + 1

    def _record_step(self, traced: TracedStep) -> None:
        traced.begin()
        steps, memory, count = (
            traced.held(self, "steps"),
            traced.held(self, "memory"),
            len(self.params),
        )
        steps[0], start = steps[0] + 1.0, len(traced.recorder.made)
        rows = [
            self._checked_update(x.data, x.grad, steps[0], *memory[i::count])
            for i, x in enumerate(self.params)
        ]
        traced.recorder.share_repeats(
            start, [x for x in (steps[0], self.lr) if isinstance(x, Value)]
        )
        for i, (parameter, (weight, *remembered)) in enumerate(zip(self.params, rows, strict=True)):
            parameter.data, memory[i::count] = weight, remembered

    def zero_grad(self) -> None:
        """Set the `grad` of each of this optimiser's weights to 0, ready for the next `backward()`.

        >>> import nn
        >>> from autograd_core import Value
        >>> w = Value(1.0)
        >>> (3 * w).backward()
        >>> nn.SGD([w], lr=0.1).zero_grad()
        >>> w.grad
        0.0
        """
        report_zero_grad(self.params)
        for parameter in self.params:
            parameter.grad = 0.0

    def _update_on_floats(self, *numbers: float) -> Any:
        """In IEEE arithmetic, as when compiled, where Python's floats raise or turn complex."""
        with contextlib.suppress(ArithmeticError):
            if complex not in map(type, result := self._checked_update(*numbers)):
                return result
        return call_with_ieee_floats(self._checked_update, numbers)

    def _checked_update(self, weight: Any, grad: Any, step: Any, *memory: Any) -> list[Any]:
        """The new weight, and then the new memory."""
        result = self.update(weight, grad, memory, step)
        if not (isinstance(result, tuple) and len(result) == 2 and hasattr(result[1], "__len__")):
            raise TypeError(f"update must return (weight, memory), got {result!r}")
        if len(result[1]) != len(memory):
            raise ValueError(
                f"update returned a memory of length {len(result[1])}, but memory_size is "
                f"{len(memory)}"
            )
        return [result[0], *result[1]]


@stored
class SGD(Optimizer):
    """Gradient descent, with optional momentum and weight decay.

    Each weight `w`, with gradient `g`, has a velocity `v` that starts at 0. As in PyTorch, one
    update is::

        v ← momentum · v + g + weight_decay · w
        w ← w − lr · v

    Args:
        params: The weights to train, such as `model.parameters()`.
        lr: The learning rate.
        momentum: The share of the last velocity that is kept, from 0 to below 1.
        weight_decay: The strength of an L2 penalty, which pulls each weight towards 0.

    >>> import nn
    >>> from autograd_core import Value
    >>> w = Value(1.0)
    >>> (w * w).backward()
    >>> nn.SGD([w], lr=0.25).step()
    >>> w.data
    0.5
    """

    memory_size = 1
    _limits: ClassVar = {"lr": math.inf, "momentum": 1.0, "weight_decay": math.inf}

    def __init__(
        self, params: Iterable[Value], lr: float, momentum: float = 0.0, weight_decay: float = 0.0
    ) -> None:
        super().__init__(params, lr)
        self.momentum, self.weight_decay = momentum, weight_decay

    def update(self, weight: Any, grad: Any, memory: Sequence[Any], step: Any) -> tuple[Any, Any]:
        """Apply the rule to one `weight` and its `grad`, and return the new weight and memory.

        `memory` holds the velocity, and `step` is not used.

        >>> import nn
        >>> optimizer = nn.SGD(nn.Neuron(1).parameters(), lr=0.25, momentum=0.5)
        >>> optimizer.update(1.0, 2.0, [4.0], 1)
        (0.0, (4.0,))
        """
        (velocity,) = memory
        if self.weight_decay:
            grad = grad + self.weight_decay * weight
        if self.momentum:
            grad = velocity = self.momentum * velocity + grad
        return weight - self.lr * grad, (velocity,)


@stored
class Adam(Optimizer):
    """Kingma and Ba's optimiser, which scales each weight's step by the size of its gradients.

    Each weight `w`, with gradient `g`, has two running averages, `m` and `v`, that start at 0. As
    in PyTorch, update number `t` is::

        g ← g + weight_decay · w
        m ← β₁ · m + (1 − β₁) · g
        v ← β₂ · v + (1 − β₂) · g²
        w ← w − lr · (m / (1 − β₁ᵗ)) / (sqrt(v / (1 − β₂ᵗ)) + eps)

    Args:
        params: The weights to train, such as `model.parameters()`.
        lr: The learning rate, which is about the size of each weight's first step.
        betas: `(β₁, β₂)`, the share of each average that is kept, from 0 to below 1.
        eps: Added to the divisor, so that it is not 0.
        weight_decay: The strength of an L2 penalty. It is added to the gradient, and so is rescaled
            with it. For decoupled decay, which shrinks the weights directly, use `AdamW`.

    >>> import nn
    >>> from autograd_core import Value
    >>> w = Value(1.0)
    >>> (100 * w).backward()
    >>> nn.Adam([w], lr=0.1).step()
    >>> round(w.data, 6)
    0.9
    """

    memory_size = 2
    _limits: ClassVar = {"lr": math.inf, "betas": 1.0, "eps": math.inf, "weight_decay": math.inf}

    def __init__(
        self,
        params: Iterable[Value],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(params, lr)
        self.betas, self.eps, self.weight_decay = betas, eps, weight_decay

    def _decayed(self, weight: Any, grad: Any) -> tuple[Any, Any]:
        return weight, grad + self.weight_decay * weight

    def update(self, weight: Any, grad: Any, memory: Sequence[Any], step: Any) -> tuple[Any, Any]:
        """Apply the rule to one `weight` and its `grad`, and return the new weight and memory.

        `memory` holds the averages `m` and `v`, and `step` is `t`, which counts from 1.

        >>> import nn
        >>> optimizer = nn.Adam(nn.Neuron(1).parameters(), lr=0.1)
        >>> weight, memory = optimizer.update(1.0, 100.0, [0.0, 0.0], 1)
        >>> round(weight, 6)
        0.9
        """
        (mean, square), (beta1, beta2) = memory, self.betas
        if self.weight_decay:
            weight, grad = self._decayed(weight, grad)
        mean = mean + (1.0 - beta1) * (grad - mean)
        square = beta2 * square + (1.0 - beta2) * grad * grad
        # Both averages start at 0. These two factors undo that, and are the same for every weight.
        rate, root_scale = self.lr / (1.0 - beta1**step), 1.0 / sqrt(1.0 - beta2**step)
        return weight - rate * (mean / (sqrt(square) * root_scale + self.eps)), (mean, square)


@stored
class AdamW(Adam):
    """`Adam` with decoupled weight decay, which shrinks the weights directly.

    As in PyTorch, each update first sets `w ← w · (1 − lr · weight_decay)`. It then takes Adam's
    step, with no penalty added to the gradient.

    Args:
        params: The weights to train, such as `model.parameters()`.
        lr: The learning rate.
        betas: The share that is kept of each of Adam's two running averages, from 0 to below 1.
        eps: Added to the divisor in Adam's step, so that it is not 0.
        weight_decay: How quickly the weights shrink. Unlike Adam's, it is 0.01 by default.

    >>> import nn
    >>> from autograd_core import Value
    >>> w = Value(1.0)  # its gradient is 0, so only the decay moves it
    >>> nn.AdamW([w], lr=0.1, weight_decay=0.5).step()
    >>> w.data
    0.95
    """

    def __init__(
        self,
        params: Iterable[Value],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay)

    def _decayed(self, weight: Any, grad: Any) -> tuple[Any, Any]:
        return weight * (1.0 - self.lr * self.weight_decay), grad


def clip_grad_norm(params: Iterable[Value], max_norm: float) -> float:
    """Scale all the gradients down by one factor, if together they are too large.

    Call it between `backward()` and the optimiser's `step()`. With `fit`, pass `clip_norm` instead.

    Args:
        params: The weights whose `grad` to scale, such as `model.parameters()`.
        max_norm: The greatest length allowed for the vector of all the gradients.

    Returns:
        The length that the vector had before.

    >>> import nn
    >>> from autograd_core import Value
    >>> w = Value(1.0)
    >>> w.grad = -5.0
    >>> nn.clip_grad_norm([w], 2.0), round(w.grad, 5)
    (5.0, -2.0)
    """
    if not isinstance(max_norm, Traced) and max_norm != math.inf:
        max_norm = number_from_zero("max_norm", max_norm)
    report_zero_grad(params := list({id(x): x for x in params}.values()))
    grads = [x.grad for x in params]
    scale = clipping_factor(norm := sqrt(dot(grads, grads)), max_norm)
    for parameter in params:
        parameter.grad *= scale
    return norm
