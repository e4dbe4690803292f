"""Writes the installed onnx package's node tests as one safetensors file.

Each test has `<name>/model`. One whose inputs and outputs are all plain tensors of our dtypes also
has `<name>/tolerance`, `<name>/in/<input>` and `<name>/out/<output>`. onnx computes the cases as
they are loaded, and seeds NumPy before each.
"""

import json
import struct
import sys
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests

DTYPES = {"bool": "BOOL", "bfloat16": "BF16"} | {
    f"{kind}{bits}": f"{kind[0].upper()}{bits}"
    for kind in ("int", "uint", "float")
    for bits in (8, 16, 32, 64)
}


def is_plain(value):
    code = value.type.tensor_type.elem_type
    return code != 0 and onnx.helper.tensor_dtype_to_np_dtype(code).name in DTYPES


def as_array(value):
    is_message = isinstance(value, onnx.TensorProto)
    return onnx.numpy_helper.to_array(value) if is_message else np.asarray(value)


def tensors_of(case):
    yield "model", np.frombuffer(case.model.SerializeToString(), np.uint8)
    graph = case.model.graph
    if not all(map(is_plain, [*graph.input, *graph.output])):
        return
    ((inputs, outputs),) = case.data_sets
    # ONNX's own runner allows this much for bfloat16, whatever the case says.
    is_bf16 = all(as_array(output).dtype.name == "bfloat16" for output in outputs)
    yield "tolerance", np.array([max(case.rtol, 2**-6 * is_bf16), case.atol], "f8")
    for side, declared, values in (("in", graph.input, inputs), ("out", graph.output, outputs)):
        for each, value in zip(declared, values, strict=True):
            yield f"{side}/{each.name}", as_array(value)


def main(path):
    header, body = {}, bytearray()
    # Some cases overflow or divide by zero on purpose, and one feeds uninitialised memory.
    with warnings.catch_warnings(action="ignore"), mock.patch("numpy.empty", np.zeros):
        cases = load_model_tests(kind="node")
    for case in sorted(cases, key=lambda case: case.name):
        for part, array in tensors_of(case):
            header[f"{case.name}/{part}"] = {
                "dtype": DTYPES[array.dtype.name],
                "shape": array.shape,
                "data_offsets": [len(body), len(body) + array.nbytes],
            }
            body += array.tobytes()
    text = json.dumps(header).encode()
    Path(path).write_bytes(struct.pack("<Q", len(text)) + text + body)


if __name__ == "__main__":
    main(sys.argv[1])
