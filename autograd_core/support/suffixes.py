"""Refusing to write one format under the name of another."""

from __future__ import annotations

import mimetypes
import os
from pathlib import Path

_OF_MODELS_AND_DATA = (
    ".onnx .pt .pth .h5 .hdf5 .keras .pb .tflite .gguf .mlmodel .pkl .pickle .joblib .npy .npz "
    ".mat .parquet .yaml .yml .toml .gz .ipynb .md .tex .pptx .docx .xlsx .webp .safetensors"
)


def names_another_format(path: str | os.PathLike[str], *own: str) -> bool:
    """A suffix such as .bin or .v2 names none."""
    if (suffix := Path(path).suffix.lower()) in own:
        return False
    kind = mimetypes.MimeTypes().types_map[True].get(suffix)  # Python's list, not this computer's
    return suffix in _OF_MODELS_AND_DATA.split() or kind not in (None, "application/octet-stream")
