"""`Page` builds one HTML file that works with no kernel, server or network."""

from __future__ import annotations

import html
import json
import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from string import Template

from ...support.suffixes import names_another_format
from ..pictures import picture
from ..text import printable

_PALETTE = ("POSITIVE", "NEGATIVE", "SPOILED", "INK", "FAINT", "PAPER", "HIGHLIGHT")
# The scripts are modules, so that a linter can follow them. Inlined, they share one scope.
_IMPORT = re.compile(r"^import .*;\n", re.MULTILINE)
OPERATIONS = "autograd_core.tape.source/operations.js"


def asset(name: str) -> str:
    """The text of a file in web/, or in another package's, as in "nn.show/model.js"."""
    package, _, file = name.rpartition("/")
    return files(package or __package__).joinpath("web", file).read_text("utf-8")


class Page:
    """Displays in Jupyter, and has `.html` and `.save(path)`.

    A subclass names its `styles` and `scripts`, which are files in web/, each after those
    that it imports. It gives its markup from `body()`. What `data()` gives reaches the scripts as
    `data` of page.js. Users' text belongs there, and is shown through `textContent`.
    """

    title = "Page"
    styles: Sequence[str] = ()
    scripts: Sequence[str] = ()

    def body(self) -> str:
        raise NotImplementedError

    def data(self) -> object:
        """Anything that JSON can hold, which leaves out inf and nan."""
        raise NotImplementedError

    def functions(self) -> Mapping[str, str]:
        """JavaScript from `Script.function`, which the scripts find by name in `generated`."""
        return {}

    @cached_property
    def html(self) -> str:
        """The text of the whole page, with its styles and scripts inside it."""
        functions = "".join(f"{name}: {source},\n" for name, source in self.functions().items())
        scripts = _IMPORT.sub("", "\n".join(map(asset, ["page.js", *self.scripts])))
        palette = "".join(f"--light-{name.lower()}:{getattr(picture, name)};" for name in _PALETTE)
        return Template(asset("page.html")).substitute(
            title=html.escape(printable(self.title)),
            styles="\n".join([f":root{{{palette}}}", *map(asset, ["page.css", *self.styles])]),
            body=self.body(),
            data=html.escape(json.dumps(self.data(), allow_nan=False), quote=False),
            scripts=f"const generated = {{{functions}}};\n" * bool(functions) + scripts,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to `path`, as one .html file."""
        if names_another_format(path, ".html", ".htm"):
            raise ValueError(f"a page is saved as .html, got {os.fspath(path)!r}")
        Path(path).write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        # A frame keeps its keys, ids and styles from the notebook's, and from another page's.
        # Its height leaves room for JupyterLab's bars, so that all of it can be seen at once.
        return (
            f'<div><iframe title="{html.escape(printable(self.title))}" allow="fullscreen" '
            f'srcdoc="{html.escape(self.html)}" style="display:block;box-sizing:border-box;'
            'width:100%;height:clamp(380px,100vh - 200px,720px);border:1px solid #8884">'
            "Trust or run this notebook to see this page.</iframe></div>"
        )
