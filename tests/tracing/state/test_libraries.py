import importlib
import sys

from autograd_core import jit
from autograd_core.tracing.state import libraries


def test_an_installed_packages_own_settings_are_watched(tmp_path, monkeypatch):
    (tmp_path / "their_units.py").write_text(
        "SCALE = 2.0\ndef convert(x): return SCALE * x", "utf-8"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(libraries, "_library_folders", lambda: (str(tmp_path),))
    units = importlib.import_module("their_units")
    del sys.modules["their_units"]
    f = jit(lambda x: units.convert(x))
    for units.SCALE in (2.0, 3.0):
        assert f(1.0) == f(1.0) == units.SCALE
