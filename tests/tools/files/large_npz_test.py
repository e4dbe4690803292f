"""An npz member of more than 4 GiB, to and from NumPy. It needs 9 GiB of memory and of disk."""

import subprocess

import numpy as np
import pytest
from cli import ENVIRONMENT, PROGRAM, assert_same, placeholder

ROW = (np.arange(2**20) % 251).astype("u1")
ROWS = 4100


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_member_over_4_gib(tmp_path, save):
    # Each row begins with its number, so that an offset which wrapped round would show.
    numbers = np.arange(ROWS, dtype="u8")
    big = np.tile(ROW.view("u8"), (ROWS, 1))
    big[:, 0] = numbers
    assert big.nbytes > 2**32
    save(tmp_path / "in.npz", big=big, after=ROW)
    del big

    graph = placeholder("big", "U64", 2) + placeholder("after", "U8", 1) + "fetch: ['big', 'after']"
    (tmp_path / "g.txtpb").write_text(graph)
    command = [PROGRAM, "run", "g.txtpb", "--inputs", "in.npz", "-o", "out.npz"]
    try:
        subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, check=True)
        with np.load(tmp_path / "out.npz") as saved:
            big, after = saved["big"], saved["after"]
    finally:
        for path in tmp_path.glob("*.npz"):
            path.unlink()
    assert_same(after, ROW)
    assert_same(big[:, 0], numbers)
    assert all(np.array_equal(row[1:], ROW.view("u8")[1:]) for row in big)
