"""Tensors as files. A malformed file raises ValueError."""

import os
from collections.abc import Mapping

from . import _core
from ._graph import Path
from ._tensor import Array, Data


def load_tensor(path: Path) -> Array:
    """Reads npy, CSV, an image, or an npz or safetensors file of one tensor, by its content.

    An image is [H,W] if it is grey, and otherwise [H,W,C] in RGB order. CSV gives f64.
    """
    return _core.read_tensor(os.fsencode(path), False)


def load_tensors(path: Path) -> dict[str, Array]:
    """Reads an npz or safetensors file."""
    return _core.read_tensors(os.fsencode(path), False)


def parse_tensor(contents: bytes) -> Array:
    """As load_tensor, from a file's contents, such as a request's body."""
    return _core.read_tensor(bytes(memoryview(contents)), True)


def parse_tensors(contents: bytes) -> dict[str, Array]:
    """As load_tensors, from a file's contents."""
    return _core.read_tensors(bytes(memoryview(contents)), True)


def save_tensor(tensor: Data, path: Path) -> None:
    """Writes .npy, .csv, .tsv or .png. No file appears until it is whole."""
    _core.save_tensor(tensor, os.fsencode(path))


def save_tensors(tensors: Mapping[str, Data], path: Path) -> None:
    """Likewise, .npz or .safetensors."""
    _core.save_tensors(list(tensors), tuple(tensors.values()), os.fsencode(path))
