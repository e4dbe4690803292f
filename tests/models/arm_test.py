"""Under QEMU, the command line for Arm gives x86's bits, and each opens what the other saves."""

import hashlib
import os
import subprocess
from pathlib import Path

import exports
import numpy as np
import onnx
import pytest
from same_bits_test import images, texts

if "STILLGRAPH_ARM_BIN" not in os.environ:
    pytest.skip("there is no cross build on an Arm machine", allow_module_level=True)
X86 = [Path("bazel-bin/tools/stillgraph").resolve()]
ARM_BIN = Path(os.environ["STILLGRAPH_ARM_BIN"])
ARM = [ARM_BIN / "external/aarch64/emulator", ARM_BIN / "tools/stillgraph"]
WITH_DOTS, WITHOUT_DOTS = "neoverse-n1", "cortex-a53"


def run(program, *arguments, core=WITH_DOTS):
    subprocess.run([*program, *arguments], env={**os.environ, "QEMU_CPU": core}, check=True)


def hash_of(program, graph, folder, core=WITH_DOTS):
    files = ["--inputs", folder / "feeds.npz", "-o", folder / "results.npz"]
    (folder / "results.npz").unlink(missing_ok=True)
    run(program, "run", graph, *files, core=core)
    with np.load(folder / "results.npz") as results:
        return hashlib.sha256(b"".join(x.tobytes() for x in results.values())).hexdigest()[:16]


def forest():
    """200 full trees, of 4 to 10 levels, so that both of the CPU's methods have some."""

    def write(path):
        random = np.random.default_rng(25)
        nodes, leaves = [], []
        for tree in range(200):
            splits = 2 ** (4 + tree % 7) - 1
            for i in range(2 * splits + 1):
                is_leaf = i >= splits
                mode, left = ("LEAF", 0) if is_leaf else ("BRANCH_LEQ", 2 * i + 1)
                test = int(random.integers(20)), random.random()
                nodes.append((tree, i, mode, *test, left, left and left + 1))
                leaves += [(tree, i, 0, random.random() - 0.5)] * is_leaf
        names = "treeids nodeids modes featureids values truenodeids falsenodeids".split()  # noqa: SIM905
        lists = dict(
            zip((f"nodes_{name}" for name in names), zip(*nodes, strict=True), strict=True)
        )
        names = ["target_treeids", "target_nodeids", "target_ids", "target_weights"]
        lists |= zip(names, zip(*leaves, strict=True), strict=True)
        make = onnx.helper
        node = make.make_node(
            "TreeEnsembleRegressor", ["x"], ["y"], domain="ai.onnx.ml", n_targets=1, **lists
        )
        x, y = (make.make_tensor_value_info(n, 1, ["rows", w]) for n, w in [("x", 20), ("y", 1)])
        opsets = [make.make_opsetid("ai.onnx.ml", 3), make.make_opsetid("", 17)]
        onnx.save(
            make.make_model(make.make_graph([node], "g", [x], [y]), opset_imports=opsets), path
        )

    return exports.kept("forest", write)


PROMPT = {name: feed[:, :8] for name, feed in texts(1).items() if name != "token_type_ids"}
ROWS = {"x": np.random.default_rng(26).random((300, 20), "f4")}
MODELS = {
    "minilm": (exports.minilm, texts(1), "627bb32a9fcdfd51"),
    # No hash is stored, since the exporter computes these weights anew on each machine.
    "resnet18": (lambda: exports.resnet18("dynamo"), images(1), None),
    "distilgpt2": (lambda: exports.distilgpt2("script"), PROMPT, "d2621cb6e1f68d6a"),
    "forest": (forest, ROWS, "1267442d536db6ad"),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_saved_on_one_gives_the_same_bits_on_the_other(name, tmp_path):
    model, feeds, stored = MODELS[name]
    np.savez(tmp_path / "feeds.npz", **feeds)
    run(X86, "convert", model(), tmp_path / "x86.binpb")
    run(ARM, "convert", model(), tmp_path / "arm.binpb")
    on_x86 = hash_of(X86, tmp_path / "arm.binpb", tmp_path)
    assert on_x86 == hash_of(X86, model(), tmp_path)
    assert hash_of(ARM, tmp_path / "x86.binpb", tmp_path) == on_x86 == (stored or on_x86)


@pytest.mark.parametrize(("bits", "stored"), [("8", "de7da78f3d01fbda"), ("4", "37b35ad23bbd5e07")])
def test_quantized_minilm(bits, stored, tmp_path):
    np.savez(tmp_path / "feeds.npz", **texts(1))
    graph = tmp_path / "small.binpb"
    run(X86, "quantize", exports.minilm(), "-o", graph, "--bits", bits)
    hashes = [hash_of(ARM, graph, tmp_path, core) for core in (WITH_DOTS, WITHOUT_DOTS)]
    assert [hash_of(X86, graph, tmp_path), *hashes] == [stored] * 3
