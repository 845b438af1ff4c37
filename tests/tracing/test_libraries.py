from autograd_core.tracing.state.libraries import is_installed


def test_a_library_is_known_outside_site_packages(tmp_path):
    """Or else all of pandas would be searched for state, which takes gigabytes."""
    (tmp_path / "frames-1.0.dist-info").mkdir()
    (tmp_path / "mine.egg-info").mkdir()  # as an editable install leaves

    def module(package):
        return {"__name__": f"{package}.core", "__file__": str(tmp_path / package / "core.py")}

    assert is_installed(module("frames"))
    assert not is_installed(module("frame"))
    assert not is_installed(module("mine"))
