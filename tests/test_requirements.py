"""On each platform we ask only for what has a wheel there, so that pip needs no compiler."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))[
    "project"
]
RELEASES = ["0.44.0", "0.45.1", "0.50.0"]  # of llvmlite


@pytest.mark.parametrize(
    ("system", "machine", "pythons", "llvmlite", "has_pygraphviz"),
    [
        ("linux", "x86_64", "3.11 3.14", ["0.45.1", "0.50.0"], True),
        ("linux", "aarch64", "3.11 3.14", ["0.45.1", "0.50.0"], True),
        ("linux", "armv7l", "3.11", [], False),
        ("emscripten", "wasm32", "3.14", [], False),
        ("darwin", "arm64", "3.11 3.14", ["0.45.1", "0.50.0"], True),
        ("darwin", "x86_64", "3.11 3.13", ["0.45.1"], True),
        ("darwin", "x86_64", "3.14", [], True),
        ("win32", "AMD64", "3.11 3.14", ["0.45.1", "0.50.0"], True),
        ("win32", "ARM64", "3.12 3.14", ["0.50.0"], False),
        ("win32", "ARM64", "3.11 3.15", [], False),
    ],
)
def test_the_markers(system, machine, pythons, llvmlite, has_pygraphviz):
    for python in pythons.split():
        where = {"sys_platform": system, "platform_machine": machine, "python_version": python}
        listed = map(Requirement, PROJECT["dependencies"])
        asked = [x for x in listed if not x.marker or x.marker.evaluate(where)]
        allowed = [v for x in asked if x.name == "llvmlite" for v in x.specifier.filter(RELEASES)]
        assert allowed == llvmlite
        assert ("pygraphviz" in [x.name for x in asked]) == has_pygraphviz
