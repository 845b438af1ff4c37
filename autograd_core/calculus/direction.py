"""Matching the `v` of `hvp(f)(x, v)` to `x`."""

from __future__ import annotations

from typing import Any

from .forms import Array, Form, names_of
from .forms.structures import flatten_variables
from .vectors.leaves import blocks_of, cut_like, rolled_trace, unroll_for


def direction_of(xs: list[Any], form: Form, v: Any) -> list[Any]:
    """The leaves of `hvp`'s `v`, one for each of `xs`, which have this form."""
    (numbers, its_form), rolling = flatten_variables(v), rolled_trace()
    if isinstance(form, Array) and isinstance(its_form, Array):
        # SciPy's LinearOperator may pass a column.
        if [n for n in form.shape if n != 1] != [n for n in its_form.shape if n != 1]:
            raise ValueError(f"hvp needs v in the shape of x, {form.shape}, got {its_form.shape}")
        return cut_like(rolling, numbers, xs) if rolling else numbers
    if rolling and any(map(rolling.length_of, xs + numbers)):  # too many to name one by one
        wanted = list(blocks_of(rolling, form, iter(xs), "v"))
        given = {x[0]: x[1:] for x in blocks_of(rolling, its_form, iter(numbers), "v")}
        if {name: x for name, x, _ in wanted} != {name: x for name, (x, _) in given.items()}:
            unroll_for("hvp with v in another structure than x")
        return [x for name, _, own in wanted for x in cut_like(rolling, given[name][1], own)]
    by_name = dict(zip(names_of(its_form, "v"), numbers, strict=True))
    names = list(names_of(form, "v"))
    if odd := by_name.keys() ^ set(names):
        fault = "extra" if min(odd) in by_name else "missing"
        raise ValueError(f"hvp needs v in the structure of x, but {min(odd)} is {fault}")
    return [by_name[name] for name in names]
