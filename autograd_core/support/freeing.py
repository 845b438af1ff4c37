"""Frees a deep graph in a loop, for Pyodide.

Freeing a node frees its inputs, and so on down. CPython breaks off that recursion when its stack
runs low, but cannot see a browser's, which a chain of a few thousand nodes overflows fatally.
"""

from typing import Any

_waiting: list[object] = []


def release_inputs(node: Any) -> None:
    """A node's `__del__`. Only the outermost call frees anything."""
    is_outermost = not _waiting
    try:
        _waiting.append(node._edges or (node._left, node._right))
    except AttributeError:  # its constructor raised
        return
    node._edges = node._left = node._right = None
    if is_outermost:
        try:
            _waiting.insert(0, None)  # so that the list is not empty while its last entry is freed
            while _waiting:
                _waiting.pop()
        finally:
            _waiting.clear()
