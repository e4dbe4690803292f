"""Files as NumPy and Pillow write them, whole and damaged."""

import bz2
import gzip
import io
import lzma
import pickle
import struct
import zipfile
import zlib

import numpy as np
import pytest
from cli import assert_same, dtype_name, placeholder, stillgraph
from makers import (
    CUBE,
    chunk,
    decoded,
    deflated,
    encoded,
    noise,
    npy,
    npy_header,
    npz,
    picture,
    png,
    png_of,
    zip64,
    zipped,
)
from PIL import Image, ImageOps


def identity(folder, array):
    graph = folder / "g.txtpb"
    graph.write_text(placeholder("x", dtype_name(array.dtype), array.ndim) + "fetch: 'x'")
    return graph


@pytest.fixture
def feed(tmp_path):
    """Feeds a file's bytes to a placeholder like `expected`, and expects that array back."""

    def run(data, expected, code=0):
        path = tmp_path / "a misleading näme.JPG"
        path.write_bytes(data)
        graph = identity(tmp_path, expected)
        message = stillgraph("run", graph, "-i", f"x={path}", "-o", tmp_path / "y.npy", code=code)
        if code == 0:
            assert_same(np.load(tmp_path / "y.npy"), expected)
        return message

    return run


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize(
    "array", [CUBE, CUBE.T, CUBE[0, :, 0], CUBE[0, :, :0].T, np.array(7, "i2")]
)
def test_npy(feed, version, array):
    feed(npy(array, version=version), array)
    feed(npy(array.astype(array.dtype.newbyteorder(">")), version=version), array)


@pytest.mark.parametrize("dtype", "?bBhHiIqQefd")
def test_npy_of_every_dtype_in_fortran_order_and_big_endian(feed, dtype):
    array = noise(150, 3, 70).astype(dtype).T
    data = npy(array.astype(array.dtype.newbyteorder(">")))
    assert b"'fortran_order': True" in data
    feed(data, array)


@pytest.mark.parametrize("padding", range(4))
def test_npy_from_python_2_at_any_alignment(feed, padding):
    feed(npy_header("(3L, 4L)", padding=padding) + CUBE[0].data, CUBE[0])


def test_any_nonzero_byte_is_true(feed):
    feed(npy(np.array([0, 1, 200], "u1").view("?")), np.array([False, True, True]))


@pytest.mark.parametrize(
    "data",
    [
        npz(anything=CUBE),
        npz(np.savez_compressed, anything=CUBE),
        zip64(deflated(npy(CUBE)), len(npy(CUBE)), crc=zlib.crc32(npy(CUBE))),
        zipped({"d/": "", "d/x.npy": npy(CUBE), "__MACOSX/d/._x.npy": "\0\5"}),
    ],
    ids=["stored", "compressed", "zip64 throughout", "a folder zipped on a Mac"],
)
def test_npz_with_one_array(feed, data):
    feed(data, CUBE)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_in_and_out(tmp_path, save):
    arrays = {"a:0": CUBE.T, "b/c": np.array(True), "d.npy": np.zeros((0, 3), "i8"), "é": noise(9)}
    save(tmp_path / "in.npz", **arrays)
    graph = ""
    for name, array in arrays.items():
        dims = " ".join(f"dim {{ size: {size} }}" for size in array.shape)
        graph += f"placeholder {{ name: '{name}' dtype: {dtype_name(array.dtype)} {dims} }}"
        graph += f" fetch: '{name}'\n"
    (tmp_path / "g.txtpb").write_text(graph, "utf-8")
    stillgraph("run", "g.txtpb", "--inputs", "in.npz", "-o", "an öutput.NPZ", cwd=tmp_path)
    with np.load(tmp_path / "an öutput.NPZ") as saved:
        assert list(saved) == list(arrays)
        for name, array in arrays.items():
            assert_same(saved[name], array)


BAD_FILES = {
    "object arrays are not supported": npy(np.array([None])),
    'string arrays are not supported (dtype "<U1")': npy(np.array(["a"])),
    'string arrays are not supported (dtype "|S1")': npy(np.array([b"a"])),
    "complex arrays are not supported": npy(np.array([1j])),
    "datetime arrays are not supported": npy(np.array([1], "M8[s]")),
    "structured arrays are not supported": npy(np.zeros(1, "i4,f4")),
    "the file is truncated: f32[2,3,4] takes 96 bytes, and it has 95": npy(CUBE)[:-1],
    "the file is too long": npy(CUBE) + b"\0",
    "truncated within its npy header": npy(CUBE)[:40],
    "the npy header is malformed": npy(CUBE).replace(b"shape", b"shope"),
    "has a negative size": npy(CUBE).replace(b"(2, 3", b"(2,-3"),
    "unknown npy version 9": b"\x93NUMPY\x09" + npy(CUBE)[7:],
    "holds 2 arrays where one is wanted": npz(a=CUBE, b=CUBE),
    "holds 0 arrays where one is wanted": npz(),
    "the npz archive is truncated or damaged": npz(a=CUBE)[:-30],
    "CRC error": npz(a=CUBE).replace(CUBE[1].tobytes(), bytes(48)),
    'member "a.npy": object arrays': npz(a=np.array([None])),
    'member "notes.txt": not an npy file': zipped({"a.npy": npy(CUBE), "notes.txt": "hello"}),
    'member "a" is in the archive twice': zipped({"a.npy": npy(CUBE), "a": npy(CUBE)}),
    "is encrypted": zip64(bytes(99), 99, flags=1),
    "zip method 12": zipped({"a.npy": npy(CUBE)}, zipfile.ZIP_BZIP2),
    "cannot read the PNG: the file is truncated": encoded(picture("RGB"), "PNG")[:-40],
    "IHDR: CRC error": encoded(picture("RGB"), "PNG").replace(b"\0\0\0\x16", b"\0\0\0\x15", 1),
    "Not enough image data": png(4, 4, 8, 0, [bytes(4)]),
    "cannot read the JPEG: the file is truncated": encoded(picture("RGB"), "JPEG")[:-40],
    "premature end of data": encoded(picture("RGB"), "JPEG")[:-40] + b"\xff\xd9",
    "the file is empty": b"",
    "not an npy, npz, safetensors, CSV, PNG, JPEG, TIFF, BMP, PGM or PPM file": bytes(range(99)),
    "a GIF image": encoded(picture("RGB"), "GIF"),
    "a WebP image": encoded(picture("RGB"), "WEBP"),
    "with gzip": gzip.compress(npy(CUBE)),
    "with bzip2": bz2.compress(npy(CUBE)),
    "with xz": lzma.compress(npy(CUBE)),
    "a Python pickle": pickle.dumps(CUBE),
    "a PyTorch checkpoint": zipped({"m/data.pkl": pickle.dumps({}), "m/data/0": bytes(4)}),
    "an Excel workbook": zipped({"[Content_Types].xml": "<a/>", "xl/workbook.xml": "<a/>"}),
    "a zip archive with no npy file": zipped({"table.csv": "1,2\n"}),
    "a Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:0f\nsize 12\n",
}


@pytest.mark.parametrize("words", BAD_FILES)
def test_bad_file(feed, words):
    message = feed(BAD_FILES[words], CUBE, code=3)
    assert words in message
    assert message.startswith('feed "x": ') and "näme.JPG: " in message


@pytest.mark.parametrize("header", ["PK", "BMI", "GIF89a", "MATLAB"])
def test_a_table_may_begin_like_another_format(feed, header):
    feed(f"{header},b\n1,2\n".encode(), np.array([[1.0, 2.0]]))


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "I;16"])
def test_png_from_pillow(feed, mode):
    feed(encoded(picture(mode), "PNG"), np.asarray(picture(mode)))


@pytest.mark.parametrize("interlace", [0, 1])
@pytest.mark.parametrize("depth", [8, 16])
@pytest.mark.parametrize(("colour", "channels"), [(0, 1), (4, 2), (2, 3), (6, 4)])
def test_png_keeps_its_samples(feed, colour, channels, depth, interlace):
    samples = noise(11, 13, channels, dtype=f"u{depth // 8}")
    feed(png_of(samples, depth, colour, interlace), samples.squeeze())


@pytest.mark.parametrize("interlace", [0, 1])
@pytest.mark.parametrize("depth", [1, 2, 4, 8])
@pytest.mark.parametrize("transparent", [False, True])
@pytest.mark.parametrize("palette", [False, True])
def test_png_as_pillow_converts_it(feed, palette, transparent, depth, interlace):
    chunks = chunk(b"PLTE" + noise(3 << depth).tobytes()) * palette
    chunks += chunk(b"tRNS\0\1") * transparent
    data = png_of(noise(11, 13, 1) >> (8 - depth), depth, 3 * palette, interlace, chunks)
    feed(data, decoded(data, ("RGBA" if transparent else "RGB") if palette else "L"))


def test_a_colour_key_and_gamma_change_nothing(feed):
    chunks = chunk(b"gAMA" + struct.pack(">I", 100000)) + chunk(b"tRNS" + bytes(6))
    feed(png_of(noise(4, 5, 3), 8, 2, 0, chunks), noise(4, 5, 3))


def test_a_very_wide_png(feed):
    feed(png(1000001, 1, 8, 0, [bytes(1000001)]), np.zeros((1, 1000001), "u1"))


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0"])
def test_jpeg(feed, mode, progressive, subsampling):
    image = Image.frombytes("CMYK", (45, 67), noise(67, 45, 4).tobytes()).convert(mode)
    data = encoded(image, "JPEG", progressive=progressive, subsampling=subsampling)
    feed(data, decoded(data, "L" if mode == "L" else "RGB"))


def test_jpeg_with_the_harmless_faults_of_cameras(feed):
    data = encoded(picture("RGB"), "JPEG", restart_marker_blocks=1)
    for odd in [
        data + b"a video follows",
        data.replace(b"\xff\xda", b"\0\0\xff\xda"),
        data.replace(b"\3\x11\0\x3f\0", b"\3\x11\0\0\0"),  # A scan's range of frequencies.
    ]:
        assert odd != data
        feed(odd, decoded(odd))


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize(("endian", "mode"), [("<", "RGB"), (">", "L")])
def test_jpeg_is_turned_upright(feed, orientation, endian, mode):
    exif = Image.Exif()
    exif.endian = endian
    exif[0x0112] = orientation
    data = encoded(picture(mode), "JPEG", exif=exif)
    feed(data, np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data)))))


GREY = noise(300, 400)  # More than a pipe holds.
JPEG = encoded(Image.fromarray(GREY), "JPEG", quality=99)
HEADER = b'{"x":{"dtype":"U8","shape":[300,400],"data_offsets":[0,120000]}}'
EVERY_FORMAT = {
    "npy": npy(GREY),
    "npz": npz(x=GREY),
    "safetensors": struct.pack("<Q", len(HEADER)) + HEADER + GREY.tobytes(),
    "csv": "\n".join(",".join(map(str, row)) for row in GREY).encode(),
    "png": encoded(Image.fromarray(GREY), "PNG"),
    "jpeg": JPEG,
}


@pytest.mark.parametrize("kind", EVERY_FORMAT)
@pytest.mark.parametrize("path", ["-", "/dev/stdin", "a nämed 文件.NPY", "no_extension"])
def test_any_path_or_pipe(tmp_path, kind, path):
    piped = path in ("-", "/dev/stdin")
    if not piped:
        (tmp_path / path).write_bytes(EVERY_FORMAT[kind])
    arguments = ["run", identity(tmp_path, GREY), "-i", f"x={path}", "-o", "y.npy"]
    stillgraph(*arguments, input=EVERY_FORMAT[kind] * piped, cwd=tmp_path)
    assert_same(np.load(tmp_path / "y.npy"), decoded(JPEG) if kind == "jpeg" else GREY)


def test_a_safetensors_header_length_may_spell_a_byte_order_mark(feed):
    feed(struct.pack("<Q", 0xFEFF) + HEADER.ljust(0xFEFF) + GREY.tobytes(), GREY)


@pytest.mark.parametrize(
    "image",
    [
        noise(5, 7),
        noise(5, 7, dtype="u2"),
        noise(5, 7) > 99,
        *(noise(5, 7, channels) for channels in (1, 2, 3, 4)),
        noise(5, 7, 3, dtype="u2"),
        noise(1, 5, 7),
        noise(1, 5, 7, 3),
    ],
    ids=lambda image: f"{image.dtype}{image.shape}",
)
def test_pillow_reads_a_saved_png(tmp_path, image):
    graph = identity(tmp_path, image)
    stillgraph("run", graph, "-i", "x=-", "-o", "y.PNG", input=npy(image), cwd=tmp_path)
    expected = image.squeeze() * np.uint8(255) if image.dtype == bool else image.squeeze()
    if expected.dtype == "u2" and expected.ndim == 3:
        expected = (expected >> 8).astype("u1")  # Pillow keeps only the high bytes of colour.
    assert_same(np.asarray(Image.open(tmp_path / "y.PNG")), expected)
