"""Files that are past a limit, or claim more than they hold, under caps on memory and time."""

import struct
import zipfile
import zlib

import numpy as np
import pytest
from cli import capped, placeholder, stillgraph
from makers import (
    CUBE,
    chunk,
    deflated,
    encoded,
    jpeg_claiming,
    noise,
    npy,
    npy_header,
    npz,
    picture,
    png,
    zip64,
)
from PIL import Image


def photo(progressive):
    """Long enough to pass for a far larger picture, by its length alone."""
    data = encoded(Image.fromarray(noise(1400, 1400)), "JPEG", quality=98, progressive=progressive)
    assert len(data) * 8 > (23000 // 8) ** 2
    return data


def with_scans(count):
    data = encoded(picture("L"), "JPEG", progressive=True)
    last = data[data.rindex(b"\xff\xda") : -2]
    return data[:-2] + last * (count - data.count(b"\xff\xda")) + b"\xff\xd9"


def short_member(size, padding):
    return zip64(deflated(npy_header((size,), "|u1") + noise(padding).tobytes()), size)


TINY = encoded(picture("RGB"), "JPEG")
ROWS = [row.tobytes() for row in noise(30, 69000)]
TEXT = chunk(b"tEXtk\0" + b"v" * 2**21)
ONE_MEMBER, VERY_MANY = (struct.pack("<QQ", count, count) for count in (1, 10**8))
REFUSED = [
    ("has 33 axes; the limit is 32", lambda: npy(np.zeros((1,) * 33))),
    ("has 99999 axes; the limit is 32", lambda: npy_header((1,) * 99999)),
    ("the limit is 1048576", lambda: npy_header((0,), padding=2**20)),
    ("the limit is 1048576", lambda: b"\x93NUMPY\2\0\xff\xff\xff\xff"),
    ("takes 4000000000000 bytes, and it has 0", lambda: npy_header((10**12,))),
    ("overflows 64 bits", lambda: npy_header((2**40, 2**40))),
    ("claims 5000000000 bytes, which", lambda: short_member(5 * 10**9, 10)),
    ("claims 2000 bytes, which", lambda: zip64(npy(CUBE), 2000, method=zipfile.ZIP_STORED)),
    ("claims 9223372036854775807 bytes", lambda: short_member(2**63 - 1, 10)),
    ("truncated or damaged", lambda: short_member(3 * 10**9, 3 * 10**6)),
    ("truncated or damaged", lambda: zip64(b"", 0).replace(ONE_MEMBER, VERY_MANY)),
    ("members overlap", lambda: zip64(bytes(9999), 10**7, [f"{i}.npy" for i in range(10)])),
    ("unpacks to 68719476737 bytes; the limit is", lambda: zip64(bytes(2**26), 2**36 + 1)),
    (
        "has 500001 members; the limit is 500000",
        lambda: zip64(b"", 0, [f"{i:06}.npy" for i in range(500001)]),
    ),
    ("claims 900000 by 900000 pixels; the limit is", lambda: png(900000, 900000, 8, 0, [])),
    ("the limit is 16777216 a side", lambda: png(2**29, 1, 16, 6, [])),
    ("cannot hold 16777216 by 1 pixels", lambda: png(2**24, 1, 16, 6, [])),
    ("cannot hold 23000 by 23000 pixels", lambda: png(23000, 23000, 8, 2, [bytes(9)])),
    ("Not enough image data", lambda: png(23000, 23000, 8, 2, ROWS)),
    ("Not enough image data", lambda: png(23000, 23000, 8, 2, [bytes(2**21)], 1, TEXT)),
    ("the file is truncated", lambda: png(1, 1, 8, 0, [b"\0"], 0, b"\x7f\xff\xff\xfftEXt")),
    ("claims 65000 by 65000 pixels; the limit is", lambda: jpeg_claiming(TINY, 65000)),
    ("cannot hold 23000 by 23000 pixels", lambda: jpeg_claiming(TINY, 23000)),
    # Arithmetic coding makes up zeros for ever.
    ("cannot hold 23000 by 23000 pixels", lambda: jpeg_claiming(TINY, 23000, b"\xff\xc9")),
    ("premature end of data", lambda: jpeg_claiming(photo(False), 23000)),
    ("premature end of data", lambda: jpeg_claiming(photo(True), 23000)),
    ("has 101 scans; the limit is 100", lambda: with_scans(101)),
]


@pytest.fixture
def run(tmp_path):
    def feed(data, code, gibibytes=0.4):
        (tmp_path / "x").write_bytes(data)
        graph = placeholder("x", "U8", 2) + "node { op: 'Max' input: 'x' output: 'y' } fetch: 'y'"
        (tmp_path / "g.txtpb").write_text(graph)
        arguments = ["run", "g.txtpb", "-i", "x=x", "--threads", 1]
        return stillgraph(*arguments, code=code, cwd=tmp_path, **capped(gibibytes))

    return feed


@pytest.mark.parametrize(("words", "make"), REFUSED, ids=[words for words, _ in REFUSED])
def test_refused_for_the_true_cause(run, words, make):
    assert words in run(make(), code=3)


def test_png_text_is_never_unpacked(run):
    bomb = chunk(b"zTXtk\0\0" + zlib.compress(bytes(7 * 10**6)))
    long_text = chunk(b"tEXtk\0" + b"v" * 10**7)
    assert "7" in run(png(1, 1, 8, 0, [b"\7"], chunks=bomb * 999 + long_text), code=0).split()[-1]


def test_a_jpeg_may_have_very_many_segments(run):
    data = encoded(Image.new("L", (8, 8), 77), "JPEG")
    thumbnail = b"\xff\xe1" + struct.pack(">H", 4) + b"\xff\xda"
    data = data[:2] + thumbnail * 300000 + data[2:]
    assert "77" in run(data, code=0)


@pytest.mark.parametrize("kind", ["npz", "PNG", "JPEG", "progressive"])
def test_a_small_file_may_truly_hold_a_large_tensor(run, kind):
    pixels = np.zeros((6000, 6000), "u1")
    pixels[-8:, -8:] = 200
    if kind == "npz":
        data = npz(np.savez_compressed, x=pixels)
    else:
        options = {"progressive": kind == "progressive", "quality": 100, "compress_level": 1}
        data = encoded(Image.fromarray(pixels), "PNG" if kind == "PNG" else "JPEG", **options)
    assert "200" in run(data, code=0, gibibytes=1)
