"""Real models give the same bits, whatever the vector width, the threads and the batch."""

import ctypes
import hashlib
import itertools

import exports
import numpy as np
import pytest
import stillgraph as sg

# The module has loaded Highway, which picks the kernels when a graph is compiled. These are its
# bits for two instruction sets, and hwy::SupportedTargets and hwy::SetSupportedTargetsForTest.
TARGETS = {"AVX512": 1 << 8, "AVX2": 1 << 9}
HIGHWAY = ctypes.CDLL("libhwy.so.1")
supported_targets = HIGHWAY["_ZN3hwy16SupportedTargetsEv"]
choose_targets = HIGHWAY["_ZN3hwy26SetSupportedTargetsForTestEl"]


def texts(batch):
    ids = 1000 + np.arange(batch * 37).reshape(batch, 37) ** 2 % 29000
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids % 2}


def images(batch):
    pixels = np.arange(batch * 3 * 96 * 96).reshape(batch, 3, 96, 96) ** 2 % 251
    return {"images": (pixels / 64 - 2).astype("f4")}


def hashes_of_first_answer(path, feeds_for, load=sg.load):
    targets = [target for target in TARGETS.values() if supported_targets() & target]
    if not targets:
        pytest.skip("this processor has no fused multiply-add")
    hashes = set()
    for target, (batch, threads) in itertools.product(targets, [(1, 1), (5, 3)]):
        choose_targets(ctypes.c_int64(target))
        try:
            executor = sg.Executor(sg.Device("cpu", threads=threads))
            (result,) = executor.run(load(path), feeds_for(batch)).values()
        finally:
            choose_targets(ctypes.c_int64(0))
        hashes.add(hashlib.sha256(result[0].tobytes()).hexdigest()[:16])
    return hashes


def test_minilm():
    assert hashes_of_first_answer(exports.minilm(), texts) == {"627bb32a9fcdfd51"}


@pytest.mark.parametrize("bits", [8, 4])
def test_minilm_as_we_quantize_it(bits):
    def load(path):
        return sg.quantize(sg.load(path), bits=bits).graph

    assert len(hashes_of_first_answer(exports.minilm(), texts, load)) == 1


def test_minilm_with_row_scales():
    def load(path):
        return sg.load(path, row_scales=True)

    assert len(hashes_of_first_answer(exports.quantised_minilm(), texts, load)) == 1


def test_resnet18():
    # No hash is stored, since the exporter computes these weights anew on each machine.
    assert len(hashes_of_first_answer(exports.resnet18("dynamo"), images)) == 1
