"""Speech, loops that PyTorch scripts, and the two examples that decode."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import stillgraph as sg
import torch
import transformers
from huggingface_hub import hf_hub_download
from scipy.io import wavfile

PIPER = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"


def piper_feeds(ids, noise=(0, 1, 0)):
    return np.int64([ids]), np.int64([len(ids)]), np.float32(noise)


def kokoro_feeds(ids):
    return np.int64([[0, *ids, 0]]), np.zeros((1, 256), "f4"), np.ones(1, "f4")


def theirs(model, feeds, fetches=None):
    session = onnxruntime.InferenceSession(model)
    return session.run(
        fetches, {x.name: feed for x, feed in zip(session.get_inputs(), feeds, strict=False)}
    )


def relative_error(actual, expected):
    assert actual.shape == expected.shape
    return abs(actual - expected).max() / abs(expected).max()


def test_piper():
    path = hf_hub_download(*PIPER)
    ours = sg.compile(sg.load(path))
    for length in 1, 30, 77:
        feeds = piper_feeds(np.random.default_rng(length).integers(1, 100, length))
        assert relative_error(ours(*feeds)[0], theirs(path, feeds)[0]) < 1e-3


@pytest.mark.parametrize("file", ["model", "model_quantized"])
@pytest.mark.parametrize("length", [8, 20])
def test_kokoro(file, length):
    """Its sound turns on last bits, so it is judged in pieces that begin at ONNX Runtime's values.

    The phase of a real term of its STFT is pi or -pi by the sign of a rounding error, the angles of
    its sines are in the thousands, and one step of a quantization can change a sentence's length.
    """
    model = onnx.load(hf_hub_download(KOKORO, f"onnx/{file}.onnx"))
    phase = "/decoder/decoder/generator/Where_1_output_0"
    sensitive = "DynamicQuantizeLinear", "DynamicQuantizeLSTM", "Sin"
    cuts = [node.input[0] for node in model.graph.node if node.op_type in sensitive]
    cuts = [*dict.fromkeys(cuts), phase]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in cuts)
    feeds = kokoro_feeds(np.random.default_rng(length).integers(43, 69, length))
    expected = theirs(model.SerializeToString(), feeds)

    for name, value in zip(cuts, expected[1:], strict=True):
        dtype = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        given = onnx.helper.make_tensor_value_info(f"{name}.given", dtype, value.shape)
        model.graph.input.append(given)
    for node in model.graph.node:
        node.input[:] = [f"{name}.given" if name in cuts else name for name in node.input]
    graph = sg.parse(model.SerializeToString())
    actual = sg.compile(graph, feeds=list(graph.placeholders))(*feeds, *expected[1:])
    errors = [relative_error(*pair) for pair in zip(actual[:-1], expected[:-1], strict=True)]
    print(f"{file}: {len(errors)} values, {max(errors):.1e}")
    assert max(errors) < 1e-4


@pytest.mark.parametrize(
    ("model", "feeds_of"),
    [
        (PIPER, piper_feeds),
        ((KOKORO, "onnx/model.onnx"), kokoro_feeds),
        ((KOKORO, "onnx/model_quantized.onnx"), kokoro_feeds),
    ],
)
def test_memory_stays_flat_over_many_sentences(model, feeds_of):
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * 4096

    # An Executable never compiles again.
    ours, rng = sg.compile(sg.load(hf_hub_download(*model))), np.random.default_rng(0)
    ours(*feeds_of(rng.integers(43, 69, 24)))
    before, lengths = resident(), set()
    for _ in range(200):
        lengths.add(ours(*feeds_of(rng.integers(43, 69, rng.integers(1, 7))))[0].size)
    assert len(lengths) > 10
    assert resident() - before < 10 << 20


class Scripted(torch.nn.Module):
    def forward(self, x):
        rows, total = [], torch.zeros_like(x[0])
        for i in range(x.shape[0]):
            total = total + x[i] if bool(x[i].sum() > 0) else total * 0.5
            rows.append(total)
        while bool(total.abs().max() > 0.01):
            total = total / 3
        return torch.stack(rows), total


def test_a_scripted_module(tmp_path):
    names = {"input_names": ["x"], "dynamic_axes": {"x": {0: "n"}}}
    module, path = torch.jit.script(Scripted()), tmp_path / "loops.onnx"
    torch.onnx.export(module, (torch.ones(2, 3),), path, dynamo=False, **names)
    ours = sg.compile(sg.load(path))
    for length in 1, 9:
        x = torch.randn(length, 3, generator=torch.Generator().manual_seed(length))
        for actual, expected in zip(ours(x.numpy()), module(x), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-6)


def example(name, *arguments):
    command = [sys.executable, "-B", f"examples/{name}.py", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def test_generate_text():
    name, question = "HuggingFaceTB/SmolLM2-135M-Instruct", "What is the capital of France?"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    chat = [{"role": "user", "content": question}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
    ids = tokenizer(prompt, return_tensors="pt").input_ids
    tokens = model.generate(ids, max_new_tokens=20, do_sample=False)[0, ids.shape[1] :]
    expected = tokenizer.decode(tokens, skip_special_tokens=True).strip()
    assert example("generate_text", question, "--tokens", "20") == expected


def test_whisper_writes_down_what_piper_says(tmp_path):
    table = json.loads(Path(hf_hub_download(PIPER[0], f"{PIPER[1]}.json")).read_text())
    table, phonemes = table["phoneme_id_map"], "^ðə wˈɛðɚ ɪz vˈɛɹi nˈaɪs tədˈeɪ."  # noqa: RUF001
    ids = [id for each in phonemes for id in (*table[each], 0)] + table["$"]
    (sound,) = sg.compile(sg.load(hf_hub_download(*PIPER)))(*piper_feeds(ids))
    wavfile.write(tmp_path / "said.wav", 22050, (sound.ravel() * 32767).astype("i2"))
    assert example("transcribe", tmp_path / "said.wav") == "The weather is very nice today."
