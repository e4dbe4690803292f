"""TIFF, BMP, PGM and PPM, as libraries and cameras write them, whole and damaged."""

import io
import struct

import cv2
import numpy as np
import pytest
import tifffile
from cli import assert_same, stillgraph
from makers import decoded, encoded, noise, picture
from PIL import Image, ImageOps

GREY, RGB, DEEP = noise(13, 22), noise(13, 22, 3), noise(37, 50, 3, dtype="u2")


@pytest.fixture
def read(tmp_path):
    """Gives the array, or with `code` the message."""

    def run(data, code=0):
        (tmp_path / "frame").write_bytes(data)
        message = stillgraph("convert", tmp_path / "frame", tmp_path / "x.npy", code=code)
        return message if code else np.load(tmp_path / "x.npy")

    return run


def tiff(array, **options):
    out = io.BytesIO()
    tifffile.imwrite(out, array, **options)
    return out.getvalue()


def with_tags(data, **values):
    file = io.BytesIO(data)
    with tifffile.TiffFile(file) as opened:
        for name, value in values.items():
            opened.pages[0].tags[name].overwrite(value)
    return file.getvalue()


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "u4", "f2", "f4", "f8"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byteorder": ">"},
        {"bigtiff": True},
        {"compression": "zlib", "rowsperstrip": 5},
        {"tile": (16, 32)},
    ],
    ids=str,
)
def test_tiff_keeps_the_stored_values(read, dtype, options):
    colour = (DEEP // 3).astype(dtype)
    assert_same(read(tiff(colour[..., 0], **options)), colour[..., 0])
    assert_same(read(tiff(colour, photometric="rgb", **options)), colour)
    planes = np.moveaxis(colour, 2, 0)
    assert_same(read(tiff(planes, photometric="rgb", planarconfig="separate", **options)), colour)


@pytest.mark.parametrize(
    ("mode", "compression", "seen_as"),
    [
        ("L", "tiff_lzw", "L"),
        ("RGBA", "packbits", "RGBA"),
        ("RGB", "jpeg", "RGB"),
        ("YCbCr", "jpeg", "RGB"),
        ("1", "group4", "L"),
        ("1", "raw", "L"),
        ("P", "tiff_lzw", "RGB"),
        ("LA", "raw", "LA"),
    ],
)
def test_tiff_gives_pillows_pixels(read, mode, compression, seen_as):
    data = encoded(picture(mode), "TIFF", compression=compression)
    assert_same(read(data), decoded(data, seen_as))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_tiff_is_turned_upright(read, orientation):
    image = Image.fromarray(RGB)
    image.getexif()[274] = orientation
    data = tiff(RGB, extratags=[(274, "H", 1, orientation)])
    assert_same(read(data), np.asarray(ImageOps.exif_transpose(image)))


def test_tiff_with_white_as_zero(read):
    assert_same(read(tiff(GREY, photometric="miniswhite")), 255 - GREY)


def test_tiff_with_a_palette_of_bytes(read):
    palette = noise(3, 256)
    assert_same(read(tiff(GREY, colormap=palette.astype("u2"))), palette.T[GREY])


def test_one_page_from_imagej(read):
    assert_same(read(tiff(GREY, imagej=True)), GREY)


def test_tiff_of_twelve_packed_bits(read):
    data = with_tags(
        tiff(np.uint8([[0xAB, 0xC1, 0x23], [0xFF, 0xF0, 0x01]])), BitsPerSample=12, ImageWidth=2
    )
    assert_same(read(data), np.uint16([[0xABC, 0x123], [0xFFF, 0x001]]))


def test_tiff_after_its_thumbnail(read):
    out = io.BytesIO()
    with tifffile.TiffWriter(out) as file:
        file.write(GREY[::4, ::4], subfiletype=1)
        file.write(GREY)
    assert_same(read(out.getvalue()), GREY)


def test_a_large_blank_tiff_is_proved_and_read(read):
    blank = np.zeros((6000, 6000), "u1")
    assert_same(read(tiff(blank, compression="zlib", rowsperstrip=6000)), blank)


@pytest.mark.parametrize(
    "image", [GREY, RGB, DEEP, DEEP[..., 0]], ids=["grey", "rgb", "rgb16", "grey16"]
)
@pytest.mark.parametrize("is_binary", [0, 1])
def test_netpbm(read, image, is_binary):
    _, data = cv2.imencode(
        ".pnm", image[..., ::-1] if image.ndim == 3 else image, [cv2.IMWRITE_PXM_BINARY, is_binary]
    )
    assert_same(read(data.tobytes()), image)


@pytest.mark.parametrize(
    "header",
    [
        b"P5 2 1 4095 ",
        b"P5 2 1 4095# last\n",
        b"P5\n2\n1\n4095\n",
        b"P5\r\n2 1\r\n4095\r\n",
        b"P5\n# gain 3\n#\n2 1 # wide\n4095\n",
    ],
)
def test_a_twelve_bit_pgm_is_not_scaled(read, header):
    assert_same(read(header + b"\x0a\x20\x0f\xff"), np.uint16([[0xA20, 4095]]))


@pytest.mark.parametrize("name", [b"P5\n", b" P5\n", b"P5 \r\n", b"P2\n", b"  \nP5\n"])
def test_a_table_of_percentiles_is_no_pgm(read, name):
    assert_same(read(name + b"2\n1\n255\n7\n"), np.float64([[2], [1], [255], [7]]))


@pytest.mark.parametrize(
    ("mode", "seen_as"), [("L", "L"), ("P", "RGB"), ("RGB", "RGB"), ("RGBA", "RGB")]
)
def test_bmp_gives_pillows_pixels(read, mode, seen_as):
    data = encoded(picture(mode), "BMP")
    assert_same(read(data), decoded(data, seen_as))
    top_down = data[:22] + struct.pack("<i", -13) + data[26:]
    assert_same(read(top_down), decoded(top_down, seen_as))
    (pixels_at,) = struct.unpack_from("<I", data, 10)
    version_5 = (
        data[:10] + struct.pack("<II", pixels_at + 84, 124) + data[18:54] + bytes(84) + data[54:]
    )
    assert_same(read(version_5), decoded(data, seen_as))


def test_bmp_with_alpha(read):
    rgba = noise(5, 7, 4)
    assert_same(read(cv2.imencode(".bmp", rgba[..., [2, 1, 0, 3]])[1].tobytes()), rgba)


def half_of_the_stream(data):
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        return with_tags(data, StripByteCounts=file.pages[0].databytecounts[0] // 2)


BMP, PHOTO = encoded(picture("RGB"), "BMP"), Image.fromarray(noise(200, 200))
REFUSED = [
    ("the file is truncated", tiff(DEEP)[:-100]),
    ("the file is truncated", tiff(DEEP)[:20]),
    ("cannot read the TIFF", half_of_the_stream(tiff(DEEP, compression="zlib"))),
    ("cannot read the TIFF", half_of_the_stream(encoded(PHOTO, "TIFF", compression="jpeg"))),
    (
        "cannot read the TIFF",
        with_tags(
            tiff(GREY, compression="zlib"), ImageWidth=20000, ImageLength=20000, RowsPerStrip=20000
        ),
    ),
    (
        "the limit is 536870912 in all",
        with_tags(tiff(GREY), ImageWidth=2**20, ImageLength=2**20, RowsPerStrip=2**20),
    ),
    ("has several pages", tiff(np.stack([GREY] * 5))),
    ("has several pages", tiff(np.stack([GREY] * 3), imagej=True, truncate=True)),
    ("with white as zero", tiff(GREY.astype("f4"), photometric="miniswhite")),
    ("the limit is 65500 a side", b"P5 1 70000 255\n" + bytes(70000)),
    ("16 bytes follow the image", b"P2 2 1 255\n1 2\n" * 2),
    ("has only previews", tiff(GREY, subfiletype=1)),
    ("neither grey, RGB nor a palette", encoded(picture("CMYK"), "TIFF")),
    ("no dtype holds", tiff(GREY.astype("c8"))),
    ("cannot hold 22 by 13 pixels", BMP[:-5]),
    ("the file is truncated", BMP[:30]),
    ("not an uncompressed one of 8, 24 or 32 bits", encoded(picture("1"), "BMP")),
    ("cannot hold 9000 by 9000 pixels", b"P5 9000 9000 255\nabc"),
    ("claims 0 by 2 pixels", b"P5 0 2 255\n"),
    ("claims values up to 70000", b"P5 1 1 70000\nabc"),
    ("12 bytes follow the image", b"P5 1 1 255\na" * 2),
    ("cannot read the PGM", b"P2 2 2 255\n1 2 three 4\n"),
    ("a PBM image", encoded(picture("1"), "PPM")),
    ("a PAM image", cv2.imencode(".pam", GREY)[1].tobytes()),
]


@pytest.mark.parametrize(("cause", "data"), REFUSED, ids=[cause for cause, _ in REFUSED])
def test_refusals(read, cause, data):
    assert cause in read(data, code=3)
