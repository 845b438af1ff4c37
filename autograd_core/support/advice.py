"""What to write in place of a call that cannot take `Value`s.

Other libraries refuse a `Value` in words of their own, deep inside. The call to name is the one
by which the user's code entered them.
"""

from __future__ import annotations

import re
import sys
import traceback
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any, NoReturn

from .callers import is_library

STORE = (
    "an array of floats cannot store a Value, because its gradient would be lost. Write "
    "y = y + ... for y += ..., or start from autograd_core.array(np.zeros(n)), which has "
    "dtype=object."
)
FLOAT = (
    "a Value cannot become a float, because its gradient would be lost. To keep the gradient, use "
    "NumPy's functions or ours (np.exp or autograd_core.exp for math.exp, and so on). Drop "
    "dtype=float from np.array([...]), and drop .astype(float). Store Values in a list or in "
    "autograd_core.array(np.zeros(n)), which has dtype=object. If you want no gradient, use .data."
)
_PLAIN_ARRAY = (
    "An array made by np.array([...]) or np.asarray, or a pandas column, hides its Values from "
    "us: pass autograd_core.array(...) of it."
)
COMPLEX = (
    "A complex number cannot be differentiated. Carry its real and imaginary parts as two numbers: "
    "exp(1j * x) is cos(x) and sin(x)."
)
_ROOT_FINDERS = "brentq|brenth|bisect|ridder|toms748|newton|fsolve|root|root_scalar|fixed_point"
# The first pattern that matches the call's name gives the advice.
_REPLACEMENTS = {
    r"scipy\.stats\.": "Use autograd_core.stats, which has SciPy's signatures, or write the "
    "formula with scipy.special's functions.",
    r"scipy\.linalg\.": "Use autograd_core.linalg: solve, inv, det, slogdet, cholesky, "
    "solve_triangular, norm, eigh, svd, qr, lstsq, pinv or expm.",
    r"numpy\.linalg\.": "Use autograd_core.linalg, or make the matrix with "
    "autograd_core.array([[a, 0], ...]) in place of np.array.",
    rf"scipy\.optimize\.({_ROOT_FINDERS})$": "Use autograd_core.root(f, guess) or "
    "root(f, bracket=(a, b)).",
    r"scipy\.sparse\.": "Use A.toarray() @ x, or autograd_core.dot on each row.",
    r"scipy\.optimize\.": "For a minimum, use autograd_core.root(grad(f), guess).",
    r"scipy\.integrate\.(solve_ivp|odeint)": "Use autograd_core.integrate.solve_ivp(fun, t_span, "
    "y0, t_eval=...), whose fun takes (t, y).",
    r"scipy\.integrate\.": "Use autograd_core.integrate.quad(f, a, b), or np.trapezoid on samples.",
    r"scipy\.special\.(logsumexp|softmax|log_softmax)": "Use autograd_core.logsumexp(x): a softmax "
    "is np.exp(x - logsumexp(x)).",
    r"scipy\.interpolate\.": "Use np.interp.",
    r"numpy\.ma\.": "Work on m.compressed() and array[~m.mask].",
    r"pandas\.": "Use NumPy's function on autograd_core.array(column), such as "
    "np.mean(array(column.dropna())). For frame @ p, write frame.to_numpy() @ p.",
    r"": "Write it with the functions that we differentiate, or declare it with "
    "autograd_core.primitive.",
}
UFUNCS_WITH_RULES: dict[str, Callable[..., Any]] = {}  # arrays/ufuncs.py fills it
_ON_THE_WAY = ("numpy", "autograd_core.arrays", "autograd_core.support", "autograd_core.value")
_OTHERS = ("numpy", "scipy", "pandas")
_NEEDS_FLOATS = re.compile(
    r"needs a real number, got 0j|not a proper array|"
    r"ufunc|dtype\('O'\)|Could not convert|object arrays|[dD]ata ?type|dtype.*object|object.*dtype"
)
_ALWAYS_REFUSED = re.compile(
    r"(scipy\.stats\.\w+\.((log)?(pdf|pmf|cdf|sf)|ppf|isf)|scipy\.integrate\.odeint"
    r"|scipy\.linalg\.(solve|solve_triangular|inv|det|cho_factor|cho_solve)"
    r"|scipy\.optimize\.(brentq|brenth|bisect|ridder|fsolve|root|root_scalar)) "
)


def float_advice() -> str:
    """The message for a `Value` that is being asked to become a float."""
    return _advice(frame for frame, _ in traceback.walk_stack(sys._getframe())) or FLOAT


def no_rule(name: str) -> str:
    return f"{name} has no derivative rule here: declare it with autograd_core.primitive."


def explain_refusal(error: Exception) -> None:
    """Raise a clearer error, if `error` is another library's refusal of `Value`s."""
    if (
        isinstance(error, MemoryError)
        or "autograd_core" in str(error)
        or not _NEEDS_FLOATS.search(str(error))
    ):
        return
    inner = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    advice = _advice([*reversed(inner), *[x for x, _ in traceback.walk_stack(inner[0])]])
    if not advice and "Cannot cast ufunc" in str(error) and "output" in str(error):
        advice = STORE
    if not advice and (ufunc := re.search(r"ufunc '(\w+)' not supp|callable (\w+) m", str(error))):
        name = ufunc[1] or ufunc[2]
        advice = no_rule(name)
        if name in UFUNCS_WITH_RULES:
            advice = f"{name} cannot take these Values. {_PLAIN_ARRAY}"
    if advice:
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"{advice} ({error})") from error


def refuse_early() -> None:
    """Raise now, if the call in progress would go on to fail where we have no say."""
    if _ALWAYS_REFUSED.match(advice := float_advice()):
        raise TypeError(advice)


def refuse_searches() -> None:
    """SciPy's searches in pure Python would run on `Value`s, and give the slope of their steps."""
    frame = sys._getframe(2)
    while (module := frame.f_globals.get("__name__", "")).startswith(_ON_THE_WAY) and frame.f_back:
        frame = frame.f_back
    if module.startswith("scipy.optimize"):
        raise TypeError(float_advice())


def no_array_struct(_: object) -> NoReturn:
    """`Value.__array_struct__`, which `np.asarray` looks for and must not find.

    Much of SciPy asks a `Value` nothing else before it refuses an array of objects.
    """
    if is_library(sys._getframe(1), ("scipy",)):
        refuse_early()
    raise AttributeError("__array_struct__")


def _advice(frames: Iterable[FrameType]) -> str | None:
    """`frames` run outwards from where a `Value` was refused."""
    entry = None
    for frame in frames:
        if is_library(frame, _OTHERS):
            is_wrapper = frame.f_code.co_name.startswith(("wrapper", "inner", "<"))
            entry = entry if is_wrapper and entry else frame
        elif not is_library(frame):
            break
    if entry is None:
        return None
    call = _public_name(entry)
    advice = next(text for pattern, text in _REPLACEMENTS.items() if re.match(pattern, call))
    return f"{call} needs floats, and a Value that became one would lose its gradient. {advice}"


def _public_name(frame: FrameType) -> str:
    """As in `scipy.stats.norm.logpdf`, for a method in `scipy.stats._distn_infrastructure`."""
    library, *inner = frame.f_globals["__name__"].split(".")
    is_public = library == "scipy" or inner[:1] in (["linalg"], ["fft"], ["ma"])
    parts = [library, *inner[:1]] if is_public and inner[:1] != ["_lib"] else [library]
    name = frame.f_code.co_name
    if name.startswith("wrapper"):  # a decorator refused before the function was reached
        wrapped = frame.f_locals.get("f") or frame.f_locals.get("func")
        if library == "scipy":
            parts = getattr(wrapped, "__module__", library).split(".")[:2]
        name = getattr(wrapped, "__name__", name)
    if (owner := frame.f_locals.get("self")) is not None:
        owner = getattr(owner, "dist", owner) if library == "scipy" else owner  # a frozen one
        parts.append(type(owner).__name__.removesuffix("_gen").removesuffix("_frozen"))
    if name == "__array_ufunc__" and library == "pandas":
        return f"pandas.{parts[-1]}'s {frame.f_locals['ufunc'].__name__}"
    return ".".join([*parts, name])
