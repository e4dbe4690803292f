"""Files as NumPy and Pillow write them, whole and damaged."""

import io
import struct
import zipfile
import zlib

import numpy as np
import pytest
from cli import assert_same, dtype_name, placeholder, stillgraph
from PIL import Image, ImageOps


@pytest.fixture
def feed(tmp_path):
    """Feeds a file's bytes to a placeholder like `expected`, and expects that array back."""

    def run(data, expected, code=0):
        graph = tmp_path / "g.txtpb"
        graph.write_text(placeholder("x", dtype_name(expected.dtype), expected.ndim) + "fetch: 'x'")
        path = tmp_path / "a misleading näme.JPG"
        path.write_bytes(data)
        message = stillgraph("run", graph, "-i", f"x={path}", "-o", tmp_path / "y.npy", code=code)
        if code == 0:
            assert_same(np.load(tmp_path / "y.npy"), expected)
        return message

    return run


def npy(array, **options):
    out = io.BytesIO()
    np.lib.format.write_array(out, array, **options)
    return out.getvalue()


def npz(save=np.savez, **arrays):
    out = io.BytesIO()
    save(out, **arrays)
    return out.getvalue()


def encoded(image, kind, **options):
    out = io.BytesIO()
    image.save(out, kind, **options)
    return out.getvalue()


def picture(mode):
    pixels = np.random.default_rng(0).integers(0, 256, (13, 22, 4), np.uint8)
    image = Image.fromarray(pixels)
    return (image if "A" in mode else image.convert("RGB")).convert(mode)


def png(width, height, depth, colour, rows, interlace=0):
    """For the kinds that Pillow does not write."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlace)
    data = zlib.compress(b"".join(b"\0" + row for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + data) + chunk(b"IEND")


CUBE = np.arange(24, dtype="f4").reshape(2, 3, 4)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("array", [CUBE, CUBE.T, CUBE[0, 0], CUBE[0, :0], np.array(7, "i2")])
def test_npy(feed, version, array):
    feed(npy(array, version=version), array)
    feed(npy(array.astype(array.dtype.newbyteorder(">")), version=version), array)


def test_npy_from_python_2_with_unaligned_data(feed):
    header = b"{'descr': '<f4', 'fortran_order': False, 'shape': (4L,), } \n"
    feed(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + CUBE[0, 0].data, CUBE[0, 0])


def test_any_nonzero_byte_is_true(feed):
    feed(npy(np.array([0, 1, 200], "u1").view("?")), np.array([False, True, True]))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_with_one_array(feed, save):
    feed(npz(save, anything=CUBE), CUBE)


def zipped(name, data):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr(name, data)
    return out.getvalue()


BAD_FILES = {
    "object arrays are not supported": npy(np.array([None])),
    "string arrays are not supported": npy(np.array(["a"])),
    "complex arrays are not supported": npy(np.array([1j])),
    "structured arrays are not supported": npy(np.zeros(1, "i4,f4")),
    "the file is truncated: f32[2,3,4] takes 96 bytes, and it has 95": npy(CUBE)[:-1],
    "the file is too long": npy(CUBE) + b"\0",
    "truncated within its npy header": npy(CUBE)[:40],
    "the npy header is malformed": npy(CUBE).replace(b"shape", b"shope"),
    "has a negative size": npy(CUBE).replace(b"(2, 3", b"(2,-3"),
    "unknown npy version 9": b"\x93NUMPY\x09" + npy(CUBE)[7:],
    "the file is empty": b"",
    "not an npy, npz, PNG or JPEG file": b"1,2,3\n",
    "holds 2 arrays where one is wanted": npz(a=CUBE, b=CUBE),
    "the npz archive is truncated or damaged": npz(a=CUBE)[:-30],
    "CRC error": npz(a=CUBE).replace(CUBE[1].tobytes(), bytes(48)),
    'member "notes.txt": not an npy file': zipped("notes.txt", "hello"),
    "cannot read the PNG: the file is truncated": encoded(picture("RGB"), "PNG")[:-40],
    "cannot read the JPEG: the file is truncated": encoded(picture("RGB"), "JPEG")[:-40],
    "the image claims 900000 by 900000 pixels": png(900000, 900000, 8, 0, []),
    "Not enough image data": png(4, 4, 8, 0, [bytes(4)]),
}


@pytest.mark.parametrize("words", BAD_FILES)
def test_bad_file(feed, words):
    message = feed(BAD_FILES[words], CUBE, code=3)
    assert words in message
    assert message.startswith('feed "x": ') and "näme.JPG: " in message


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "I;16"])
def test_png(feed, mode):
    feed(encoded(picture(mode), "PNG"), np.asarray(picture(mode)))


@pytest.mark.parametrize(
    ("data", "mode"),
    [
        (encoded(picture("1"), "PNG"), "L"),
        (encoded(picture("P"), "PNG"), "RGB"),
        (encoded(picture("RGB").quantize(4), "PNG", bits=2, transparency=1), "RGBA"),
        (encoded(picture("RGB"), "PNG", transparency=(0, 0, 0)), "RGB"),
        (png(4, 1, 2, 0, [b"\x1b"]), "L"),
        (png(2, 2, 8, 0, [b"\1", b"\2", b"\3\4"], interlace=1), "L"),
    ],
    ids=["1 bit", "palette", "transparent palette", "colour key", "2 bits", "interlaced"],
)
def test_png_as_pillow_converts_it(feed, data, mode):
    feed(data, np.asarray(Image.open(io.BytesIO(data)).convert(mode)))


def test_a_very_wide_png(feed):
    feed(png(1000001, 1, 8, 0, [bytes(1000001)]), np.zeros((1, 1000001), "u1"))


def test_16_bit_colour_png_keeps_its_bits(feed):
    pixels = np.array([[[1, 258, 65535]]], "u2")
    feed(png(1, 1, 16, 2, [pixels.astype(">u2").tobytes()]), pixels)


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg(feed, mode, progressive):
    data = encoded(picture(mode), "JPEG", progressive=progressive)
    feed(data, np.asarray(Image.open(io.BytesIO(data)).convert("L" if mode == "L" else "RGB")))


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize("endian", "<>")
def test_jpeg_is_turned_upright(feed, orientation, endian):
    exif = Image.Exif()
    exif.endian = endian
    exif[0x0112] = orientation
    data = encoded(picture("RGB"), "JPEG", exif=exif)
    feed(data, np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data)))))


def test_a_pipe(tmp_path):
    big = np.arange(100000, dtype="i4")
    (tmp_path / "g.txtpb").write_text(placeholder("x", "I32", 1) + "fetch: 'x'")
    stillgraph("run", "g.txtpb", "-i", "x=-", "-o", "y.npy", input=npy(big), cwd=tmp_path)
    assert_same(np.load(tmp_path / "y.npy"), big)
