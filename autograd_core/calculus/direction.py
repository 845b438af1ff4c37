"""Matching a direction, such as the `v` of `hvp(f)(x, v)`, to the numbers that it is for."""

from __future__ import annotations

from typing import Any

from .forms import Array, Container, Form, names_of, size_of
from .forms.structures import flatten_variables
from .vectors.leaves import blocks_of, cut_like, rolled_trace, take, unroll_for


def direction_of(
    xs: list[Any], form: Form, v: Any, call: str = "hvp", name: str = "v"
) -> list[Any]:
    """The leaves of `v`, one for each of `xs`, which have this form."""
    model = {"hvp": "x", "jvp": "primals"}.get(call, "the result")
    if (
        call != "hvp"
        and isinstance(v, tuple)
        and isinstance(form, Container)
        and len(v) == len(form.parts)
    ):
        rest, found = iter(xs), []
        for part, item in zip(form.parts, v, strict=True):
            found += direction_of(take(rolled_trace(), rest, part), part, item, call, name)
        return found
    if call != "hvp" and not size_of(form):
        return []
    (numbers, its_form), rolling = flatten_variables(v), rolled_trace()
    if isinstance(form, Array) and isinstance(its_form, Array):
        # SciPy's LinearOperator may pass a column.
        if [n for n in form.shape if n != 1] != [n for n in its_form.shape if n != 1]:
            raise ValueError(
                f"{call} needs {name} in the shape of {model}, {form.shape}, got {its_form.shape}"
            )
        return cut_like(rolling, numbers, xs) if rolling else numbers
    if rolling and any(map(rolling.length_of, xs + numbers)):  # too many to name one by one
        wanted = list(blocks_of(rolling, form, iter(xs), "v"))
        given = {x[0]: x[1:] for x in blocks_of(rolling, its_form, iter(numbers), "v")}
        if {key: x for key, x, _ in wanted} != {key: x for key, (x, _) in given.items()}:
            unroll_for(f"{call} with {name} in another structure than {model}")
        return [x for key, _, own in wanted for x in cut_like(rolling, given[key][1], own)]
    by_name = dict(zip(names_of(its_form, name), numbers, strict=True))
    names = list(names_of(form, name))
    if odd := by_name.keys() ^ set(names):
        fault = "extra" if min(odd) in by_name else "missing"
        raise ValueError(
            f"{call} needs {name} in the structure of {model}, but {min(odd)} is {fault}"
        )
    return [by_name[key] for key in names]
