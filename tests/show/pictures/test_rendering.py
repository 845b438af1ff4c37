"""Which Graphviz draws a picture, and what is said when there is none."""

import os
import shutil
import subprocess
import sys

import graphviz
import pytest

from autograd_core import Value, draw
from autograd_core.show.pictures import rendering
from autograd_core.show.pictures.picture import Picture, new_digraph

NO_MODULE = ModuleNotFoundError("No module named 'pygraphviz'")
NO_LIBRARY = ImportError("libglib-2.0.so.0: cannot open shared object file")
OURS = "from autograd_core.show.pictures.rendering import render; image = render(graph, 'png')"
THEIRS = (
    "import pygraphviz; graph.graph_attr.update(dpi='144'); "
    "image = pygraphviz.AGraph(string=graph.source).draw(format='png', prog='dot')"
)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the Linux wheels' Fontconfig")


def fail_to_import(monkeypatch, error):
    def fail():
        raise error

    monkeypatch.setattr(rendering, "_pygraphviz", fail)


def first_picture(code, **environment):
    pytest.importorskip("pygraphviz")
    script = (
        "import sys, graphviz; graph = graphviz.Digraph(); "
        f"graph.edge({'вес α'!a}, {'重み وزن'!a}); {code}; sys.stdout.buffer.write(image)"
    )
    command, environment = [sys.executable, "-c", script], os.environ | environment
    return subprocess.run(command, capture_output=True, check=True, env=environment, timeout=100)


@on_linux
def test_the_first_picture_is_silent_and_has_the_same_fonts():
    ours = first_picture(OURS)
    assert ours.stderr == b""
    assert ours.stdout == first_picture(THEIRS).stdout


@on_linux
def test_the_users_font_configuration_is_read_and_its_faults_are_reported(tmp_path):
    file = tmp_path / "fonts.conf"
    file.write_text(f"<fontconfig><cachedir>{tmp_path}</cachedir><misspelt/></fontconfig>")
    assert b"misspelt" in first_picture(OURS, FONTCONFIG_FILE=str(file)).stderr
    missing = first_picture(OURS, FONTCONFIG_FILE=str(tmp_path / "absent.conf"))
    assert missing.stderr.count(b"Cannot load default config file") == 1


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (NO_MODULE, "pip install .* pygraphviz.*apt install graphviz"),
        (NO_LIBRARY, r"libglib-2\.0\.so\.0.*apt install libglib2\.0-0 libx11-6 libxext6"),
    ],
)
def test_without_graphviz_the_error_says_what_to_install(monkeypatch, tmp_path, error, advice):
    fail_to_import(monkeypatch, error)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ImportError, match=advice):
        draw(Value(2.0).tanh()).save(tmp_path / "graph.svg")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("error", [NO_MODULE, NO_LIBRARY])
def test_the_graph_is_handed_to_dot_when_pygraphviz_does_not_load(monkeypatch, tmp_path, error):
    fail_to_import(monkeypatch, error)
    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setattr(graphviz.Digraph, "pipe", lambda g, format: f"{format} {g.source}".encode())
    picture = Picture(new_digraph())
    picture.save(tmp_path / "graph.png")
    assert b"dpi=144" in (tmp_path / "graph.png").read_bytes()
    assert picture.svg == f"svg {picture.graph.source}"
    assert "dpi" not in picture.svg


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz's dot program")
def test_a_system_dot_draws_every_format(monkeypatch, tmp_path):
    fail_to_import(monkeypatch, NO_MODULE)
    picture = draw(Value(2.0, "вес").tanh())
    assert "вес" in picture.svg
    for kind, signature in [("png", b"\x89PNG"), ("pdf", b"%PDF")]:
        picture.save(tmp_path / f"graph.{kind}")
        assert (tmp_path / f"graph.{kind}").read_bytes().startswith(signature)
