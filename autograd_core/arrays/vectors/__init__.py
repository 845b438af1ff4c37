"""NumPy's functions on long arrays under `jit`. One traced row stands for all the rows.

Start at standin.py, and then dispatch.py, which leads each call to its handler in the other files.
"""

from . import assignment, composites, functions, products, reductions, shapes, ufuncs  # noqa: F401
from .single import is_long
from .sources import check_sources
from .standin import Rolled

__all__ = ["Rolled", "check_sources", "is_long"]
