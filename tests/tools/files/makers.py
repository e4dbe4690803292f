"""Makes the bytes of files: with NumPy and Pillow, or by hand where those will not."""

import io
import struct
import zipfile
import zlib

import numpy as np
from PIL import Image

CUBE = np.arange(24, dtype="f4").reshape(2, 3, 4)


def noise(*shape, dtype="u1"):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def npy(array, **options):
    out = io.BytesIO()
    np.lib.format.write_array(out, array, **options)
    return out.getvalue()


def npy_header(shape, descr="<f4", padding=0):
    text = f"{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}}}{' ' * padding}\n"
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(text)) + text.encode()


def npz(save=np.savez, **arrays):
    out = io.BytesIO()
    save(out, **arrays)
    return out.getvalue()


def zipped(members, method=zipfile.ZIP_STORED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return out.getvalue()


def zip64(packed, size, names=("x.npy",), method=zipfile.ZIP_DEFLATED, crc=0, flags=0):
    """Every size is in zip64's fields, and every name leads to the same bytes."""
    extra = struct.pack("<HHQQ", 1, 16, size, len(packed))
    fields = struct.pack("<5H3I", 45, flags, method, 0, 33, crc, 2**32 - 1, 2**32 - 1)
    lengths = struct.pack("<HH", len(names[0]), len(extra))
    body = b"PK\3\4" + fields + lengths + names[0].encode() + extra + packed
    entry = b"PK\1\2\x2d\3" + fields + lengths + bytes(14)
    listing = b"".join(entry + name.encode() + extra for name in names)
    count = len(names)
    end = struct.pack("<QHHII4Q", 44, 45, 45, 0, 0, count, count, len(listing), len(body))
    locator = struct.pack("<IQI", 0, len(body) + len(listing), 1)
    old_end = bytes(4) + b"\xff" * 12 + bytes(2)
    return body + listing + b"PK\6\6" + end + b"PK\6\7" + locator + b"PK\5\6" + old_end


def deflated(data):
    return zlib.compress(data, 1, wbits=-15)


def encoded(image, kind, **options):
    out = io.BytesIO()
    image.save(out, kind, **options)
    return out.getvalue()


def decoded(data, mode=None):
    return np.asarray(Image.open(io.BytesIO(data)).convert(mode))


def picture(mode):
    image = Image.fromarray(noise(13, 22, 4))
    return (image if "A" in mode else image.convert("RGB")).convert(mode)


def chunk(body):
    return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))


def png(width, height, depth, colour, rows, interlace=0, chunks=b""):
    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlace)
    data = zlib.compress(b"".join(b"\0" + row for row in rows), 1)
    tail = chunk(b"IDAT" + data) + chunk(b"IEND")
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunks + tail


def png_of(samples, depth, colour, interlace, chunks=b""):
    """From [H,W,C] samples of any depth."""

    def packed(row):
        bits = row.reshape(-1, 1) >> np.arange(depth)[::-1] & 1
        return np.packbits(bits.astype("u1")).tobytes()

    adam7 = ["0088", "0488", "4084", "0244", "2042", "0122", "1021"]
    passes = [map(int, digits) for digits in (adam7 if interlace else ["0011"])]
    rows = [packed(row) for y, x, dy, dx in passes for row in samples[y::dy, x::dx] if row.size]
    return png(samples.shape[1], samples.shape[0], depth, colour, rows, interlace, chunks)


def jpeg_claiming(data, side, marker=None):
    """With other sizes in its frame header, and perhaps another kind of frame."""
    at = data.index(b"\xff\xc2" if b"\xff\xc2" in data else b"\xff\xc0")
    start = (marker or data[at : at + 2]) + data[at + 2 : at + 5]
    return data[:at] + start + struct.pack(">HH", side, side) + data[at + 9 :]
