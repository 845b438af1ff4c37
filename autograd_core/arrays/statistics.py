"""NumPy's averages, covariances and quantiles, whose own code needs floats or overlooks a nan."""

from __future__ import annotations

import math
import operator
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .. import ops
from ..functions import total
from ..support.observer import require
from .protocol import array, handles, has_own_rules
from .reductions import along, holds_a_value


@handles(np.cov)
def _cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Any:
    blocks = [array(x) for x in (m, y) if x is not None]
    if any(x.ndim > 2 for x in blocks):
        raise ValueError(f"np.cov needs one or two axes, got {[x.shape for x in blocks]}")
    rows = np.vstack([x if rowvar else x.T for x in blocks])
    ddof = int(not bias) if ddof is None else ddof
    weights, trust = [
        np.ones(rows.shape[1]) if x is None else array(x) for x in (fweights, aweights)
    ]
    if weights.shape != rows.shape[1:] or trust.shape != rows.shape[1:]:
        raise ValueError(f"np.cov needs a weight for each of its {rows.shape[1]} observations")
    weights = weights * trust
    mass = weights.sum()
    centred = rows - (rows @ weights / mass)[:, None]
    freedom = np.maximum(mass - ddof * (weights @ trust) / mass, 0.0)
    return np.squeeze((centred * weights) @ centred.T / freedom)[()]


@handles(np.corrcoef)
def _corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Any:
    covariance = _cov(x, y, rowvar)
    if not np.ndim(covariance):
        return covariance / covariance
    spread = np.sqrt(np.diag(covariance))
    rounded = covariance / spread[:, None] / spread
    # Rounding can leave ±1 behind, and NumPy clips. That must cost no entry its slope.
    exact = rounded + ops.stop_gradient(np.clip(rounded, -1.0, 1.0) - rounded)
    np.fill_diagonal(exact, ops.stop_gradient(np.diag(exact)))
    return exact


@handles(np.average)
def _average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    if has_own_rules(a) or has_own_rules(weights):
        return NotImplemented
    a = array(a)
    weights = np.ones(a.shape) if weights is None else array(weights)
    if weights.shape != a.shape:  # NumPy checks that they lie along `axis`, and says where
        np.average(np.zeros(a.shape), axis, np.ones(weights.shape))
        axes = normalize_axis_tuple(axis, a.ndim)
        others = tuple(set(range(a.ndim)) - set(axes))
        weights = np.expand_dims(weights.transpose(np.argsort(axes)), others)
    mass = np.sum(np.broadcast_to(weights, a.shape, subok=True), axis, keepdims=keepdims)
    for each in np.ravel(mass):
        require(each != 0.0, each, "the weights of np.average must not sum to 0", ZeroDivisionError)
    mean = np.sum(a * weights, axis, keepdims=keepdims) / mass
    return (mean, mass) if returned else mean


@handles(np.bincount)
def _bincount(x: Any, weights: Any = None, minlength: int = 0) -> Any:
    if weights is None or holds_a_value(x):
        return NotImplemented
    bins: list[list[Any]] = [[] for _ in np.bincount(x, np.ones(np.shape(weights)), minlength)]
    for place, weight in zip(np.asarray(x).tolist(), array(weights), strict=True):
        bins[place].append(weight)
    return array(list(map(total, bins)))


def _without_nans(
    function: Any,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    *positional: Any,
    keepdims: bool = False,
    where: Any = True,
    **options: Any,
) -> Any:
    """With no branch, so that one compiled path serves wherever the nans are."""
    if has_own_rules(a) or out is not None or positional or options.keys() - {"ddof"}:
        return NotImplemented
    a = array(a)
    counts = ops.equal(a, a) * np.broadcast_to(where, a.shape)
    add = partial(np.sum, axis=axis, keepdims=True)
    result = add(ops.select(counts, a, 0.0))
    if function is not np.nansum:
        result = ops.divide(result, add(counts))
    if function in (np.nanvar, np.nanstd):
        freedom = add(counts) - options.get("ddof", 0)
        freedom = ops.select(ops.less(0.0, freedom), freedom, math.nan)
        result = add(ops.select(counts, a - result, 0.0) ** 2) / freedom
    result = ops.sqrt(result) if function is np.nanstd else result
    return result if keepdims else np.squeeze(result, axis)[()]


for _function in (np.nansum, np.nanmean, np.nanvar, np.nanstd):
    handles(_function)(partial(_without_nans, _function))


def _quantile(
    function: Any,
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> Any:
    if has_own_rules(a) or not np.size(a):
        return NotImplemented
    if out is not None or weights is not None or holds_a_value(q):
        raise TypeError(
            f"np.{function.__name__} of Values takes a plain q, and neither out nor weights. "
            "Write np.interp(q, levels, np.sort(a)), with the levels that the entries stand for."
        )
    ordered = along(_sorted, a, axis, keepdims)  # a list in each cell
    lanes = np.array(ordered if isinstance(ordered, list) else ordered.tolist(), dtype=object)
    # The quantile of 0, 1, 2... is the place at which to read, whatever the method.
    places = function(np.arange(float(lanes.shape[-1])), np.asarray(q, float), method=method)

    def read(place: float) -> Any:
        below, share = lanes[..., int(place)], place % 1.0
        return below * (1.0 - share) + lanes[..., int(place) + 1] * share if share else below

    found = array([read(place) for place in np.ravel(places).tolist()])
    return found.reshape(np.shape(q) + lanes.shape[:-1])[()]


def _sorted(lane: list[Any]) -> list[Any]:
    """A nan has no place in the order, and spoils every quantile."""
    if reduce(operator.or_, [x != x for x in lane]):
        return [reduce(operator.add, lane) * math.nan] * len(lane)
    return sorted(lane)


for _name in ("quantile", "percentile"):
    handles(getattr(np, _name))(partial(_quantile, getattr(np, _name)))


@handles(np.median)
def _median(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> Any:
    if out is not None:
        return NotImplemented
    return _quantile(np.quantile, a, 0.5, axis, keepdims=keepdims)
