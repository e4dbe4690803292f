"""Writes down the speech in a WAV file, with Whisper.

It needs scipy to read the file. hub_exports.py says what the first run needs.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import hub_exports
import numpy as np
import stillgraph as sg
import transformers
from scipy.io import wavfile

RATE, WINDOW, HOP, SECONDS = 16_000, 400, 160, 30


def read_sound(path: Path) -> Any:
    """One channel of floats from -1 to 1, at the rate that the model was trained on."""
    rate, samples = wavfile.read(path)
    if samples.dtype.kind != "f":
        limits = np.iinfo(samples.dtype)
        samples = (samples.astype("f8") - limits.min) / (limits.max + 1 - limits.min) * 2 - 1
    mono = (samples if samples.ndim == 1 else samples.mean(1)).astype("f4")
    length = len(mono) * RATE // rate
    return sg.resize(mono, [length], filter="cubic", antialias=True) if length else mono[:0]


def spectrogram(filters: Any) -> sg.Executable:
    """From up to 30 seconds of sound to the logarithms of its energy in each mel band."""
    b = sg.Builder()
    sound = b.placeholder("sound", "f32", ["samples"])
    whole = sg.pad(sound, before=[0], after=[RATE * SECONDS - sound.shape[0]])
    padded = sg.pad(whole, before=[WINDOW // 2], after=[WINDOW // 2], mode="reflect")
    frames = sg.windows(padded, WINDOW, stride=HOP)[:-1] * np.hanning(WINDOW + 1)[:-1].astype("f4")
    power = sg.sum(sg.square(sg.fft(frames[..., None], one_sided=True)), axis=-1)
    levels = sg.log10(sg.maximum(power @ filters.astype("f4"), 1e-10))
    b.fetch("features", (sg.maximum(levels, sg.max(levels) - 8) + 4).T[None] / 4)
    return sg.compile(b.build())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wav", type=Path)
    parser.add_argument("--model", default="openai/whisper-tiny")
    parser.add_argument("--language", default="en")
    options = parser.parse_args()
    try:
        sound = read_sound(options.wav)
    except (OSError, ValueError) as error:
        sys.exit(f"{options.wav}: {error}")

    folder = hub_exports.whisper(options.model)
    processor = transformers.WhisperProcessor.from_pretrained(options.model)
    tokenizer = processor.tokenizer
    features_of = spectrogram(processor.feature_extractor.mel_filters)
    encoder, graph = sg.compile(sg.load(folder / "encoder.onnx")), sg.load(folder / "decoder.onnx")
    decoder = sg.Context(sg.compile(graph, state=hub_exports.caches_of(graph)))
    tokenizer.set_prefix_tokens(options.language, "transcribe", predict_timestamps=False)
    most_tokens = (
        transformers.WhisperConfig.from_pretrained(options.model).max_target_positions // 2
    )

    for start in range(0, len(sound), RATE * SECONDS):
        heard = encoder(*features_of(sound[start : start + RATE * SECONDS]))
        decoder.reset_state()
        ids, written = np.array([tokenizer.prefix_tokens]), list[int]()
        while len(written) < most_tokens and tokenizer.eos_token_id not in written:
            ids = decoder(ids, *heard)[0].argmax(-1)
            written.append(ids.item())
        text = tokenizer.decode(
            written, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        print(text.strip(), flush=True)


if __name__ == "__main__":
    main()
