"""Writes the installed onnx package's node tests as one safetensors file.

Each test has `<name>/model`. One whose inputs and outputs are all plain tensors of our dtypes also
has `<name>/tolerance`, `<name>/in/<input>` and `<name>/out/<output>`, as onnx itself reads them.
"""

import json
import struct
import sys
from pathlib import Path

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


def tensors_of(case):
    folder = Path(case.model_dir)
    model = (folder / "model.onnx").read_bytes()
    yield "model", np.frombuffer(model, np.uint8)
    graph = onnx.load_from_string(model).graph
    if not all(map(is_plain, [*graph.input, *graph.output])):
        return
    (data,) = folder.glob("test_data_set_*")
    yield "tolerance", np.array([case.rtol, case.atol])
    for side, values in (("in", graph.input), ("out", graph.output)):
        for i, value in enumerate(values):
            tensor = onnx.load_tensor(data / f"{side}put_{i}.pb")
            yield f"{side}/{value.name}", onnx.numpy_helper.to_array(tensor)


def main(path):
    header, body = {}, bytearray()
    for case in sorted(load_model_tests(kind="node"), key=lambda case: case.name):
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
