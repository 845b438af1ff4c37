"""The programs in examples/, each of which checks its own answer."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLES = sorted(ROOT.glob("examples/*.py"))


@pytest.mark.slow
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_runs_without_a_warning(example, tmp_path):
    assert "np.testing.assert_" in example.read_text("utf-8")
    result = subprocess.run(
        [sys.executable, "-W", "error", example],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT), "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    assert result.returncode == 0, result.stderr


def test_the_table_lists_every_example():
    listed = re.findall(
        r"^\| \[(\w+\.py)\]", (ROOT / "examples/README.md").read_text("utf-8"), re.M
    )
    assert sorted(listed) == [path.name for path in EXAMPLES]
