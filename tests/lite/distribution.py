"""Makes a small copy of Pyodide's distribution from npm and PyPI, for tests that stay local.

    python tests/lite/distribution.py FOLDER

PyPI has no Matplotlib or safetensors for Pyodide. Stand-ins let the code around them run.
"""

import hashlib
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

MATPLOTLIB = """
import sys
from unittest.mock import MagicMock
import numpy as np

def axes():
    return MagicMock(**{"plot.return_value": [MagicMock()]})

def subplots(nrows=1, ncols=1, squeeze=True, **options):
    grid = np.frompyfunc(lambda _: axes(), 1, 1)(np.empty((nrows, ncols)))
    return MagicMock(), grid.squeeze()[()] if squeeze else grid

pyplot = sys.modules["matplotlib.pyplot"] = axes()
pyplot.subplots = subplots
"""
SAFETENSORS = """
import json, sys, types

SafetensorError = safe_open = None

def save(arrays, metadata):
    header, data = {"__metadata__": metadata}, b""
    for name, array in arrays.items():
        header[name] = {"data_offsets": [len(data), len(data := data + array.tobytes())]}
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data

sys.modules["safetensors.numpy"] = types.SimpleNamespace(save=save)
"""


def write_stand_in(folder: Path, name: str, version: str, source: str) -> None:
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}/__init__.py", source)
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        wheel.writestr(f"{name}-{version}.dist-info/METADATA", metadata)


def make(folder: Path) -> None:
    from jupyterlite_pyodide_kernel.constants import PYODIDE_VERSION

    subprocess.run(["npm", "install", "--prefix", folder, f"pyodide@{PYODIDE_VERSION}"], check=True)
    shutil.copytree(folder / "node_modules/pyodide", folder, dirs_exist_ok=True)
    lock = json.loads((folder / "pyodide-lock.json").read_text("utf-8"))
    listed = lock["packages"]

    names = ["micropip", "ipython", "jedi", "tqdm"]
    for name in names:
        names += [x.replace("_", "-") for x in listed[name]["depends"]]
    pinned = {f"{name}=={listed[name]['version']}" for name in names}
    platform = f"--platform=pyemscripten_{lock['info']['abi_version']}_wasm32"
    download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--only-binary=:all:"]
    download += [platform, "--python-version", lock["info"]["python"], "--dest", str(folder)]
    subprocess.run([*download, "numpy", *pinned], check=True)  # PyPI lacks Pyodide's own NumPy
    for name, source in {"matplotlib": MATPLOTLIB, "safetensors": SAFETENSORS}.items():
        write_stand_in(folder, name, listed[name]["version"], source)
        listed[name]["depends"] = ["numpy"]

    lock["packages"] = {}
    for wheel in folder.glob("*.whl"):
        name, version, *_ = wheel.name.split("-")
        name, digest = name.replace("_", "-"), hashlib.sha256(wheel.read_bytes()).hexdigest()
        found = {"file_name": wheel.name, "version": version, "sha256": digest}
        lock["packages"][name] = listed[name] | found
    (folder / "pyodide-lock.json").write_text(json.dumps(lock), "utf-8")


if __name__ == "__main__":
    make(Path(sys.argv[1]))
