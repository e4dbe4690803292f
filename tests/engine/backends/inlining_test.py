"""A lambda that a kernel calls keeps its vectors in memory: right answers, four times late."""

import re
from pathlib import Path


def test_no_lambda_of_a_vector_kernel_is_left_as_a_function():
    (archive,) = Path("engine/backends/cpu").glob("libkernels*.a")
    # _ZZ begins the mangled name of something that is local to a function.
    names = set(
        re.findall(rb"_ZZ?N10stillgraph8internal6N_(?:AVX[23]|NEON)[\w$]+", archive.read_bytes())
    )
    assert any(b"MultiplyTile" in name for name in names)
    local = [name for name in names if name.startswith(b"_ZZ") and b"clE" in name]
    assert [name for name in local if b"Find" not in name] == []
