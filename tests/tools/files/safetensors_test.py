"""Safetensors files, and graphs that keep their tensors in them. The files follow the spec."""

import json
import os
import struct

import numpy as np
import pytest
from cli import assert_same, capped, dtype_name, stillgraph

DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
ARRAYS = {
    f"{dtype} {shape}": np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)
    for dtype in DTYPES
    for shape in [(), (3,), (0, 3), (2, 4, 8)]
}

pytestmark = pytest.mark.usefixtures("in_a_new_folder")


def framed(header, data=b""):
    header = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(header)) + header + data


def entry(dtype="U8", shape=(2,), offsets=(0, 2)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


def encode(arrays, skew=0, **more):
    """The data begin `skew` bytes past a multiple of eight."""
    header, data = dict(more), b""
    for name, array in arrays.items():
        offsets = len(data), len(data) + array.nbytes
        header[name] = entry(dtype_name(array.dtype), array.shape, offsets)
        data += array.tobytes()
    text = json.dumps(header).encode()
    return framed(text + b" " * ((skew - len(text)) % 8), data)


def split(file):
    (length,) = struct.unpack_from("<Q", file)
    return json.loads(file[8 : 8 + length]), file[8 + length :]


def read(tmp_path, file):
    (tmp_path / "in").write_bytes(file)
    stillgraph("convert", "in", "out.npz")
    return dict(np.load("out.npz"))


@pytest.mark.parametrize("skew", [0, 1, 4])
def test_every_dtype_and_shape_at_any_alignment(tmp_path, skew):
    arrays = read(tmp_path, encode(ARRAYS, skew))
    assert list(arrays) == list(ARRAYS)
    for name, array in ARRAYS.items():
        assert_same(arrays[name], array)


@pytest.mark.parametrize("metadata", [{"format": "pt", "shape": "x", "dtype": "y"}, {}, None])
def test_metadata_unknown_fields_bf16_and_any_order(tmp_path, metadata):
    header = {
        "late é\U0001f600": {**entry(offsets=(4, 6)), "later": {"shape": [[-1.5], None]}},
        "__metadata__": metadata,
        "bf16": entry("BF16", offsets=(0, 4)),
    }
    arrays = read(tmp_path, framed(header, b"\xc0\x3f\x00\xc0\x07\x08"))
    assert list(arrays) == ["late é\U0001f600", "bf16"]
    assert_same(arrays["bf16"], np.float32([1.5, -2]))
    assert_same(arrays["late é\U0001f600"], np.uint8([7, 8]))


def test_a_header_whose_length_looks_like_a_zip_file(tmp_path):
    header = json.dumps({"a": entry()}).encode().ljust(struct.unpack("<H", b"PK")[0])
    assert_same(read(tmp_path, framed(header, b"ab"))["a"], np.uint8([97, 98]))


def test_what_is_written_is_aligned_and_has_no_gaps(tmp_path):
    np.savez("in.npz", **ARRAYS)
    stillgraph("convert", "in.npz", "out.safetensors")
    file = (tmp_path / "out.safetensors").read_bytes()
    header, data = split(file)
    assert (len(file) - len(data)) % 64 == 0
    assert list(header) == list(ARRAYS)
    for name, array in ARRAYS.items():
        begin, end = header[name]["data_offsets"]
        assert header[name] == entry(dtype_name(array.dtype), list(array.shape), [begin, end])
        assert data[begin:end] == array.tobytes()
        assert begin % (64 if array.size == 64 else array.itemsize) == 0
    spans = sorted(fields["data_offsets"] for fields in header.values())
    assert [0] + [end for _, end in spans] == [begin for begin, _ in spans] + [len(data)]


A = json.dumps(entry()).encode()
REFUSED = {
    "u8[3] takes 3 bytes, but its data_offsets are [0,2]": framed({"a": entry(shape=[3])}, b"ab"),
    "its data_offsets are [2,0]": framed({"a": entry(offsets=(2, 0))}, b"ab"),
    'two tensors are named "a"': framed(b'{"a":%b,"a":%b}' % (A, A), b"ab"),
    'tensors "a" and "b" overlap': framed({"a": entry(), "b": entry(offsets=(1, 3))}, b"abc"),
    'a gap of 1 byte before tensor "a"': framed({"a": entry(offsets=(1, 3))}, b"abc"),
    "truncated: its tensors take 2 bytes, and it has 1": framed({"a": entry()}, b"a"),
    "too long: its tensors take 2 bytes, and it has 3": framed({"a": entry()}, b"abc"),
    f"take {2**50} bytes": framed({"a": entry(shape=[2**50], offsets=(0, 2**50))}),
    "truncated within its safetensors header": framed({"a": entry()})[:20],
    "longer than the limit of 100000000": struct.pack("<Q", 10**8 + 1) + b"{}",
    'tensor "a": the dtype "F8_E4M3" is not supported': framed({"a": entry("F8_E4M3")}, b"ab"),
    "each byte of a bool must be 0 or 1": framed({"a": entry("BOOL")}, b"\1\2"),
    "too large": framed({"a": entry("F64", [2**32, 2**32], (0, 0))}),
    "shape must be a list of integers": framed({"a": entry(shape=[-2])}, b"ab"),
    'a": shape must be a list': framed({"a": entry(shape=[[2]])}, b"ab"),
    "data_offsets must be a list": framed({"a": entry(offsets=(2**63, 2**63 + 2))}, b"ab"),
    "data_offsets must hold two numbers": framed({"a": entry(offsets=[0])}),
    "dtype must be a string": framed({"a": entry(8)}, b"ab"),
    "shape is missing": framed({"a": {"dtype": "U8"}}),
    "shape is given twice": framed(b'{"a":{"shape":[1],"shape":[2]}}'),
    "its entry is not a JSON object": framed({"a": [1]}),
    "the limit on rank is 32": framed({"a": entry(shape=[1] * 10**5)}),
    "deeper than the limit of 64": framed(b'{"__metadata__":' + b"[" * 10**6),
    "not JSON; see its byte 3": framed(b'{"\xff":1}'),
    "not JSON; see its byte 4": framed(b"{} \0junk"),
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
}


@pytest.mark.parametrize("words", REFUSED)
def test_refusals(tmp_path, words):
    (tmp_path / "in").write_bytes(REFUSED[words])
    message = stillgraph("convert", "in", "out.npz", code=3, **capped())
    assert message.startswith("in: ")
    assert words in message


W = np.float32([[1, 2, 3], [4, 5, 6]])


def constant(file="w.safetensors", name="w", more="", called="c"):
    side = f"side {{ file: '{file}' name: '{name}' }}"
    return f"constant {{ name: '{called}' tensor {{ {side} {more} }} }} fetch: '{called}'\n"


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/w.safetensors").write_bytes(encode({"w": W, "unused": W}))
    return tmp_path / "model"


def fetched(graph, *flags, **options):
    return json.loads(stillgraph("run", graph, "--json", *flags, **options))["c"]["values"]


@pytest.mark.parametrize("more", ["", "dtype: F32", "shape: [2, 3]", "dtype: F32 shape: [2, 3]"])
def test_a_constant_in_a_side_file(model, more):
    (model / "g.txtpb").write_text(constant(more=more))
    assert fetched("model/g.txtpb") == fetched("g.txtpb", cwd=model) == W.tolist()


def test_a_default_in_a_side_file(model):
    (model / "g.txtpb").write_text("""
        placeholder { name: "c" dtype: F32 dim { symbol: "n" } dim { size: 3 }
                      default { side { file: "w.safetensors" name: "w" } } }
        fetch: "c" """)
    assert fetched("model/g.txtpb") == W.tolist()
    assert fetched("model/g.txtpb", "-i", "c=[[7,8,9]]") == [[7, 8, 9]]


def test_links_as_in_a_model_cache(tmp_path, model):
    (model / "blob").write_text(constant("sub/a..b"))
    (tmp_path / "snapshot/sub").mkdir(parents=True)
    (tmp_path / "snapshot/g.txtpb").symlink_to("../model/blob")
    (tmp_path / "snapshot/sub/a..b").symlink_to("../../model/w.safetensors")
    assert fetched("snapshot/g.txtpb") == W.tolist()


def test_a_dash_is_a_file_and_standard_input_has_no_folder(model):
    (model / "w.safetensors").rename(model / "-")
    (model / "g.txtpb").write_text(constant("-"))
    assert fetched("g.txtpb", cwd=model, input=b"") == W.tolist()
    assert "has no folder" in stillgraph(
        "run", "-", code=3, cwd=model, input=constant("-").encode()
    )


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"file": "../model/w.safetensors"}, 'so it cannot have ".."'),
        ({"file": "sub/../w.safetensors"}, 'so it cannot have ".."'),
        ({"file": "MODEL/w.safetensors"}, "must have a path from the graph's folder"),
        ({"file": r"w.safetensors\0"}, "no control characters"),
        ({"file": ""}, "needs a UTF-8 path"),
        ({"file": "absent"}, "model/absent: cannot open the side file: No such file"),
        ({"file": "fifo"}, "model/fifo: a side file must be a regular file"),
        ({"file": "sub"}, "must be a regular file"),
        ({"file": "empty"}, "model/empty: the file is empty"),
        ({"file": "g.txtpb"}, "not a safetensors file"),
        ({"name": "W"}, 'has no tensor "W"; did you mean "w"?'),
        ({"more": "dtype: F16"}, 'expected f16[2,3], but "w" in "w.safetensors" is f32[2,3]'),
        ({"more": "shape: 6"}, "expected f32[6], but"),
        ({"more": "floats: 1"}, "cannot also have values"),
    ],
)
def test_side_files_that_are_refused(model, fields, words):
    os.mkfifo(model / "fifo")
    (model / "sub").mkdir()
    (model / "empty").touch()
    (model / "g.txtpb").write_text(constant(**fields).replace("MODEL", str(model)))
    message = stillgraph("run", "model/g.txtpb", code=3)
    assert message.startswith('model/g.txtpb:1:1: constant "c": ')
    assert words in message


def test_a_missing_side_file_is_one_error(model):
    (model / "g.txtpb").write_text("".join(constant("absent", called=c) for c in "abc"))
    assert stillgraph("run", "model/g.txtpb", code=3).count("cannot open") == 1
