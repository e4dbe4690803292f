"""write_seeds TARGET FOLDER: writes small, valid files for a fuzz target to start from."""

import io
import itertools
import json
import re
import struct
import sys
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import onnx
import tifffile
from numpy.typing import NDArray
from onnx.backend.test.loader import load_model_tests
from PIL import Image
from tree_files import LIGHTGBM, XGBOOST, ubjson

DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
SHAPES = [(), (3,), (0, 3), (2, 3), (2, 1, 2)]

random = np.random.default_rng(0)


def arrays() -> Iterator[NDArray[Any]]:
    for dtype, shape in zip(DTYPES, itertools.cycle(SHAPES)):
        yield np.asarray(random.uniform(0, 100, shape)).astype(dtype)


def graph_seeds() -> Iterator[bytes]:
    """write_graph_seeds adds more, for the fuzzer alone."""
    for path in sorted(Path("examples").glob("*.txtpb")):
        yield path.read_bytes()


def numpy_seeds() -> Iterator[bytes]:
    for array, version in zip(arrays(), itertools.cycle([(1, 0), (2, 0), (3, 0)])):
        for variant in array, array.T.astype(array.dtype.newbyteorder(">")):
            file = io.BytesIO()
            np.lib.format.write_array(file, variant, version)
            yield file.getvalue()
    for save in np.savez, np.savez_compressed:
        for count in 1, 3:
            file = io.BytesIO()
            save(file, *itertools.islice(arrays(), count))
            yield file.getvalue()


def interlaced_png() -> bytes:
    """Pillow writes none. One grey pixel is all in the first pass."""
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 1),
        b"IDAT" + zlib.compress(b"\0\x07"),
        b"IEND",
    ]
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def image_seeds() -> Iterator[bytes]:
    photo = Image.fromarray(random.integers(0, 256, (9, 11, 3), np.uint8))

    def saved(image: Image.Image, kind: str, **options: Any) -> bytes:
        file = io.BytesIO()
        image.save(file, kind, **options)
        return file.getvalue()

    for mode in "1", "L", "LA", "RGB", "RGBA":
        yield saved(photo.convert(mode), "PNG")
    yield saved(photo.convert("L").convert("I;16"), "PNG")
    yield saved(photo.quantize(4), "PNG", bits=2)
    yield saved(photo.quantize(16), "PNG", transparency=1)
    yield interlaced_png()
    for mode in "L", "P", "RGB", "RGBA":
        yield saved(photo.convert(mode), "BMP")
    for image in photo, photo.convert("L").convert("I;16"):
        yield saved(image, "PPM")
    yield b"P2\n# plain\n2 2 1000\n0 1\n999 1000\n"
    for mode, compression in [("1", "group4"), ("P", "tiff_lzw"), ("RGB", "jpeg"), ("F", "raw")]:
        yield saved(photo.convert(mode), "TIFF", compression=compression)
    planes = io.BytesIO()
    deep = np.asarray(photo, np.uint16).T
    tifffile.imwrite(planes, deep, photometric="rgb", planarconfig="separate", tile=(16, 16))
    yield planes.getvalue()
    for orientation, mode in zip(range(1, 9), itertools.cycle(["RGB", "L", "CMYK"])):
        exif = Image.Exif()
        exif.endian = "<>"[orientation % 2]
        exif.update({0x010F: "maker", 0x0112: orientation})
        yield saved(
            photo.convert(mode), "JPEG", exif=exif, optimize=True, progressive=orientation > 4
        )


def safetensors_seeds() -> Iterator[bytes]:
    def file_of(tensors: list[NDArray[Any]], padding: int, **extras: Any) -> bytes:
        header, data = extras, b""
        for tensor in tensors:
            kind = f"{tensor.dtype.kind.upper()}{8 * tensor.itemsize}".replace("B8", "BOOL")
            offsets = [len(data), len(data) + tensor.nbytes]
            header[f"t{len(header)}"] = dict(dtype=kind, shape=tensor.shape, data_offsets=offsets)
            data += tensor.tobytes()
        text = json.dumps(header, separators=(",", ":")).encode() + b" " * padding
        return struct.pack("<Q", len(text)) + text + data

    for padding, array in enumerate(arrays()):
        yield file_of([array], padding)
    yield file_of(list(arrays())[2:5], 0, __metadata__={"format": "é\n"})
    yield file_of([np.ones(2, "f2")], 0).replace(b'"F16",', b'"BF16",').replace(b'"t0"', b'"t"')


def csv_seeds() -> Iterator[bytes]:
    table = random.normal(0, 1000, (3, 2))
    for separator, style, header in itertools.product(",;\t ", ["%d", "%.2f", "%g"], ["", "a,b"]):
        file = io.BytesIO()
        np.savetxt(
            file, table, style, separator, header=header.replace(",", separator), comments=""
        )
        yield file.getvalue()
    yield b"a;b\r\n1,5;NA\r\n\r\n1234,25;-inf\r\n"
    yield b'Sales\n\n"a","b ""c""",\n" 1 ",#N/A,\n9007199254740993,,\n'
    yield b'name,a,b\n"Smith, J",1,true\nJones,2e3,false\n'
    yield b"# id,a,b\n#12,1,2\n# a note\nx,3,4\n"
    for encoding in "utf-8-sig", "utf-16":
        yield "a,é\n1,2\n".encode(encoding)


def onnx_seeds() -> Iterator[bytes]:
    """ONNX's node tests, with their small integers as constants, for the fuzzer to change."""
    refused = re.compile(
        "ada[gm]|cast|flex|image_dec|loop|momentum|opt|quantize|regex|scan|seq|str|range.*expanded"
    )
    # Some cases overflow or divide by zero on purpose, and one feeds uninitialised memory.
    with warnings.catch_warnings(action="ignore"), mock.patch("numpy.empty", np.zeros):
        cases = load_model_tests(kind="node")
    for case in sorted(cases, key=lambda case: case.name):
        if refused.search(case.name.replace("stride", "")):
            continue
        model, data_sets = case.model, case.data_sets
        assert model is not None and data_sets is not None
        for i, value in reversed(list(enumerate(model.graph.input))):
            tensor = onnx.TensorProto()
            given = data_sets[0][0][i]
            is_message = isinstance(given, onnx.TensorProto)
            tensor.CopyFrom(
                given if is_message else onnx.numpy_helper.from_array(np.asarray(given))
            )
            if tensor.data_type == tensor.INT64 or tensor.ByteSize() < 48:
                tensor.name = value.name
                model.graph.initializer.append(tensor)
                del model.graph.input[i]
        if model.ByteSize() <= 4096:
            yield model.SerializeToString()
    yield onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 18, "own": 1, "com.microsoft": 1]>
        g (float[n, m, 6] x, float[6, 18] w, int32[n] ends) => (float[] y) {
          a = com.microsoft.Attention <num_heads = 2> (x, w, , ends)
          b = own.Scale <by = 2.0> (a)
          y = Squeeze(b)
        }
        <domain: "own", opset_import: ["": 18]>
        Scale <by> (x) => (y) { k = Constant <value_float: float = @by> () y = Mul(x, k) }
    """).SerializeToString()


def trees_seeds() -> Iterator[bytes]:
    text = json.dumps(XGBOOST, separators=(",", ":"))
    yield ubjson(XGBOOST)
    for objective in "reg:squarederror", "binary:logistic", "count:poisson":
        yield text.replace("reg:squarederror", objective).encode()
    stopped = '"attributes":{"scikit_learn":"\\u00e9\\n","best_iteration":"0"}'
    text = text.replace('"attributes":{}', stopped).replace('"num_class":"0"', '"num_class":"2"')
    text = text.replace('"tree_info"', '"iteration_indptr":[0,1],"weight_drop":[0.5],"tree_info"')
    yield text.replace("reg:squarederror", "multi:softmax").encode()
    yield text.replace('vector":"1"}', 'vector":"2"},"base_weights":[0,1,2,3,4,5,6,7,8,9]').encode()
    yield LIGHTGBM.encode()
    yield LIGHTGBM.replace("regression", "binary sigmoid:2\naverage_output").encode()
    yield LIGHTGBM.replace("=1 10", "=1 6").replace("iteration=1", "iteration=2").encode()


def text_seeds() -> Iterator[bytes]:
    for array in arrays():
        yield json.dumps(array.tolist()).encode()
    yield b'{"x": [[1, 2.5], ["nan", null]], "y": true}'
    yield b'{"x": {"dtype": "bf16", "shape": [2], "values": [-0, "-inf"]}}'
    yield b'{"e": {"dtype": "u8", "shape": [0, 3], "values": []}}'
    yield b"[-inf, nan, +1e-3, -0.0, 18446744073709551615]"
    yield b"[[], []]"
    yield b'{"NaN \\" Infinity": [NaN, -Infinity, "Infinity"]}'


if __name__ == "__main__":
    target, folder = sys.argv[1:]
    for number, seed in enumerate(globals()[f"{target}_seeds"]()):
        Path(folder, f"seed{number}").write_bytes(seed)
