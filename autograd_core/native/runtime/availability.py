"""Says whether we can compile here. llvmlite has no wheel for some platforms."""

from __future__ import annotations

import re
import sys
from functools import cache

from ...support.callers import warn
from ...tracing.recorder import EagerWarning

OLDEST_LLVMLITE = (0, 45)


@cache
def can_compile() -> bool:
    """Without llvmlite this warns, once in a process. One that is too old is an error."""
    try:
        import llvmlite
    except ModuleNotFoundError:
        message = (
            "llvmlite is not installed, so jit, fit and predict run eagerly, which is slow. "
            "To compile them: pip install --only-binary :all: llvmlite"
        )
        if sys.platform == "emscripten":
            message = "a browser has no compiler, so jit, fit and predict run eagerly, and slowly."
        warn(message, EagerWarning, also_skip=("nn",))
        return False
    found = llvmlite.__version__
    if tuple(map(int, re.findall(r"\d+", found)[:2])) < OLDEST_LLVMLITE:
        raise ImportError(
            f"compiling needs llvmlite 0.45 or later, found {found}. Where numba holds it back, as "
            'on Colab, upgrade the two together: pip install "llvmlite>=0.45" "numba>=0.62". '
            "Then restart Python (on Colab: Runtime > Restart session)."
        )
    return True
