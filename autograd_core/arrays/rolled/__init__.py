"""`Rolled`: what stands in for a long array under `jit`, as the scalar graph of one row.

standin.py is the class, and lifting.py makes one of any other array. dispatch.py leads each call
to its handler in ufuncs.py, reductions.py, products.py, indexing.py, assignment.py, shapes.py,
functions.py or composites.py. A call with no handler, or whose handler gives up, is traced number
by number. The handlers are written with the moves of vectors.py. sources.py reads plain arrays
where they lie, storage.py ties views together, and rebinding.py serves `plain += stand_in`.
"""

from . import assignment, composites, functions, products, reductions, shapes, ufuncs  # noqa: F401
from .sources import check_sources
from .standin import Rolled
from .vectors import is_long

__all__ = ["Rolled", "check_sources", "is_long"]
