"""The site's checks can fail. .ci/run builds the whole site."""

import importlib
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import autograd_core as ag

pytest.importorskip("myst_nb", reason="the site needs the extra `site`")


@pytest.fixture
def build(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "site")
    return importlib.import_module("build")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("link", "status"),
    [("[a](docs/a.md#a)", 0), ("[a](docs/b.md)", 1), ("[a](docs/a.md#b)", 1), ("![a](a.png)", 1)],
)
def test_a_broken_link_fails_the_build(build, tmp_path, link, status):
    readme = f"# Front\n\n{link}\n\n## Manual\n\n| Part | |\n|---|---|\n| [A](docs/a.md) | |\n"
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/a.md").write_text("# A\n")
    (tmp_path / "README.md").write_text(f"{readme}\n{build.navigation(readme)}")
    assert build.sphinx(tmp_path, tmp_path / "out") == status


@pytest.mark.parametrize(
    ("doc", "lacking"),
    [
        ("Doubles `x`.\n\n>>> f(1)", []),
        (None, ["a docstring of its own"]),
        ("Doubles `x`.", ["a >>> example"]),
        ("Doubles.\n\n>>> f(x)", ["a word on its argument x"]),
    ],
)
def test_an_undocumented_name_is_found(build, monkeypatch, doc, lacking):
    def f(x): ...

    f.__doc__ = doc
    cls = type("C", (), {"__doc__": ">>> C()", "__module__": "toy", "method": f})
    monkeypatch.setitem(sys.modules, "toy", SimpleNamespace(__all__=["f", "C"], f=f, C=cls))
    expected = [f"toy.{name} lacks {what}" for name in ("f", "C.method") for what in lacking]
    assert build.reference.faults("toy") == expected


def test_a_primitive_cannot_pass_on_the_docstring_of_its_class(build):
    assert build.reference.lacks(ag.primitive(abs, lambda x, out: 1.0)) == [
        "a docstring of its own"
    ]
