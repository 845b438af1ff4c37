"""NumPy's functions on long arrays under `jit`. One traced row stands for all the rows.

Start at standin.py, and then dispatch.py, which leads each call to its handler in the other files.
An array that is large with no long axis is a slab: see slabs.py and wide.py.
"""

from . import assignment, lookups, wide  # noqa: F401 (they register handlers)
from .single import is_long
from .slabs import is_wide, stand_in_of_flat
from .sources import check_sources
from .standin import Rolled

__all__ = ["Rolled", "check_sources", "is_long", "is_wide", "stand_in_of_flat"]
