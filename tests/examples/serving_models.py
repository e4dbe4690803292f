"""Two ONNX models for examples/serve_from_c.c, and what it must print for them."""

import re

import numpy as np
import onnx

WEIGHTS = [[1, 0, 0, 0.5], [-1, -1, 0, -1]]


def write_models(folder):
    paths = [folder / "first.onnx", folder / "second.onnx"]
    for path, weights in zip(paths, WEIGHTS, strict=True):
        text = f"""<ir_version: 10, opset_import: ["": 21, "acme": 1]>
            g (float[rows, 4] x) => (float[rows] score) <float[4] w = {{{str(weights)[1:-1]}}}> {{
              sums = MatMul(x, w)
              soft = acme.Softsign<softness = 2.0>(sums)
              score = Exp(soft) }}"""
        onnx.save(onnx.parser.parse_model(text), path)
    return paths


def check_output(printed):
    sums = np.dot(WEIGHTS, [1, 2, 3, 4])
    first, second = np.exp(sums / (2 + abs(sums)))
    lines = printed.splitlines()
    assert lines[:4] == [f"thread {i}: {first:.4f}, and then {second:.4f}" for i in range(4)]
    steps = [re.match(r" *([\d.]+) us  (\S*)", line).groups() for line in lines[4:]]
    assert [op for _, op in steps if op] == ["MatMul", "acme.Softsign", "Exp"]
    assert sum(float(time) for time, _ in steps) > 0
