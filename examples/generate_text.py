"""Answers a question with a small language model, and prints each token as it comes.

The engine keeps the keys and values between tokens. hub_exports.py says what the first run needs.
"""

import argparse

import hub_exports
import stillgraph as sg
import transformers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--tokens", type=int, default=100, help="the most to write")
    options = parser.parse_args()

    graph = sg.load(hub_exports.language_model(options.model) / "decoder.onnx")
    decoder = sg.Context(sg.compile(graph, state=hub_exports.caches_of(graph)))
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    prompt = options.question
    if tokenizer.chat_template:
        chat = [{"role": "user", "content": prompt}]
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)

    # It holds back the bytes of a character until that is whole.
    printer = transformers.TextStreamer(tokenizer, skip_special_tokens=True)
    ids = tokenizer(prompt, return_tensors="np").input_ids
    for _ in range(options.tokens):
        (logits,) = decoder(ids)
        ids = logits.argmax(-1)
        if ids.item() == tokenizer.eos_token_id:
            break
        printer.put(ids)
    printer.end()


if __name__ == "__main__":
    main()
