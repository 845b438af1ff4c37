"""Turns DOT into an image, with pygraphviz, the system's `dot` or, in a browser, Viz.js."""

from __future__ import annotations

import ctypes
import os
import shutil
import sys
import threading
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import graphviz

FONT = "DejaVu Sans,Verdana,sans-serif"
# What pygraphviz's Linux wheels link to and do not bundle; and fonts, with their configuration.
DEBIAN_PACKAGES = "libglib2.0-0 libx11-6 libxext6 libxrender1 libexpat1 fontconfig"
_INSTALL_DOT = (
    "Graphviz's dot program, on PATH: apt install graphviz, apk add graphviz font-dejavu, "
    "brew install graphviz, or on Windows the installer from graphviz.org"
)
_FONTCONFIG_2_14 = 21400

_graphviz_lock = threading.Lock()  # Graphviz keeps global state
if hasattr(os, "register_at_fork"):  # or a child could inherit it taken
    _release = _graphviz_lock.release
    os.register_at_fork(
        before=_graphviz_lock.acquire, after_in_parent=_release, after_in_child=_release
    )


def render(graph: graphviz.Digraph, kind: str) -> bytes:
    """Raises `ImportError`, saying what to install, if there is no Graphviz to be had."""
    if sys.platform == "emscripten":
        return _render_in_a_browser(graph, kind)
    if kind == "png":
        graph = graph.copy()
        graph.graph_attr.update(dpi="144", size="60,60")  # size is a ceiling, in inches
    try:
        with _graphviz_lock:
            laid_out = _pygraphviz().AGraph(string=graph.source)
            return bytes(laid_out.draw(format=kind, prog=graph.engine))
    except ImportError as error:
        if not shutil.which("dot"):
            raise ImportError(_what_to_install(error)) from error
    return bytes(graph.pipe(format=kind))


def _render_in_a_browser(graph: graphviz.Digraph, kind: str) -> bytes:
    if kind in ("png", "pdf"):
        raise ValueError(f"Graphviz cannot write .{kind} in a browser. Save the picture as .svg.")
    try:
        import viz_js
    except ModuleNotFoundError as error:
        raise ImportError(
            "under Pyodide, pictures need Viz.js (npm install @viz-js/viz). In JavaScript, call "
            'pyodide.registerJsModule("viz_js", await Viz.instance()).'
        ) from error
    # Viz.js knows the widths of a few single fonts. It takes a list for Times, a quarter narrower.
    source = graph.source.replace(f'fontname="{FONT}"', "fontname=Verdana")
    drawn: str = viz_js.renderString(source, format=kind, engine=graph.engine)
    return drawn.replace('font-family="Verdana"', f'font-family="{FONT}"').encode()


def _what_to_install(error: ImportError) -> str:
    if isinstance(error, ModuleNotFoundError):
        return (
            "pictures need pygraphviz (pip install --only-binary :all: pygraphviz) or, where that "
            f"has no wheel, {_INSTALL_DOT}."
        )
    return (
        f"pictures need pygraphviz, which cannot load a library ({error}). On Debian or Ubuntu: "
        f"apt install {DEBIAN_PACKAGES}. Or install {_INSTALL_DOT}."
    )


@cache
def _pygraphviz() -> Any:
    import pygraphviz

    if sys.platform == "linux":
        _load_font_configuration(ctypes.CDLL(pygraphviz._graphviz.__file__))
    return pygraphviz


def _load_font_configuration(library: ctypes.CDLL) -> None:
    """Give the old Fontconfig that pygraphviz bundles the machine's active configuration.

    Left to start itself, it also reads the unused samples in /usr/share/fontconfig/conf.avail, and
    warns of their newer syntax. The bundled copy is private, so no other library is affected.
    """
    if not hasattr(library, "FcGetVersion") or library.FcGetVersion() >= _FONTCONFIG_2_14:
        return
    library.FcConfigCreate.restype = library.FcConfigFilename.restype = ctypes.c_void_p
    default_file, complain = None, True
    if not library.FcConfigFilename(default_file):
        return  # Fontconfig says so itself, and falls back on the usual folders
    configuration = ctypes.c_void_p(library.FcConfigCreate())
    if library.FcConfigParseAndLoad(configuration, default_file, complain):
        library.FcConfigSetCurrent(configuration)  # which takes its own reference
    library.FcConfigDestroy(configuration)
