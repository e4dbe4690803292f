"""What emulation cannot show of the NEON kernels, read from their assembly."""

import functools
import os
import re
import subprocess
from pathlib import Path

import pytest

OBJECTS = {path.name.split(".")[0]: path for path in Path("engine").rglob("*.o")}
BRANCH = re.compile(r"(?:b|b\.\w+|cbn?z|tbn?z)\s.*?\b([0-9a-f]+) <")


@functools.cache
def functions(name):
    """From each function's name to its instructions, by address."""
    command = [os.environ["OBJDUMP"], "-dC", "--no-show-raw-insn", OBJECTS[name]]
    parts = re.split(r"^\w+ <(.*)>:$", subprocess.check_output(command, text=True), flags=re.M)
    return {
        title: {int(at, 16): text for at, text in re.findall(r"^ *(\w+):\t(.*)", body, re.M)}
        for title, body in zip(parts[1::2], parts[2::2], strict=True)
    }


def inner_loops(code):
    """Each run of instructions that ends with a branch to its beginning, and has no other."""
    branches = {at: int(to[1], 16) for at, text in code.items() if (to := BRANCH.match(text))}
    for end, begin in branches.items():
        if begin <= end and not any(begin <= other < end for other in branches):
            yield [text for at, text in code.items() if begin <= at <= end]


@pytest.mark.parametrize(
    ("name", "kernel", "instruction", "largest"),
    [
        # Six rows by four vectors, for four steps.
        ("matmul", "MultiplyTiles<", "fmla", 96),
        ("windows", "ConvolveTiles<", "fmla", 24),
        ("windows", "SlideDown<", "fmla", 144),
        # Four rows by four vectors, for four steps; and for two, of four instructions each.
        ("quantized", "MultiplyTiles<", "sdot", 64),
        ("quantized", "MultiplyTiles<", "smlal", 128),
    ],
)
def test_the_products_inner_loops_have_no_spills(name, kernel, instruction, largest):
    counts = []
    for title, code in functions(name).items():
        # A function that calls none may use the frame pointer as a plain register.
        has_frame = any(re.match(r"(mov|add)\tx29, sp", text) for text in code.values())
        stack = re.compile(r"\[(sp|x29)\b" if has_frame else r"\[sp\b")
        for loop in inner_loops(code) if kernel in title else []:
            if count := sum(text.startswith(instruction) for text in loop):
                counts.append(count)
                assert [text for text in loop if stack.search(text)] == [], title
    assert max(counts) >= largest


def test_only_the_kernels_that_ask_for_dot_products_need_an_extension():
    extended = re.compile(
        r"aes|pmull|sha\d|crc32|[su]+dot|[su]+mmla|bfdot|bfcvt|fmlal|sqrdml|eor3"
        r"|cas|swp|ldadd|ldapr|f(add|sub|mul|div|ml[as])\t(h\d|v\d+\.[48]h)"
    )
    users = {
        title
        for name in OBJECTS
        for title, code in functions(name).items()
        if any(map(extended.match, code.values()))
    }
    assert users
    assert [title for title in users if not re.search(r"MultiplyTiles<.*, true,", title)] == []
