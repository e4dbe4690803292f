"""Graphs that are past a limit, or just within one, under caps on memory and time."""

from pathlib import Path

import pytest
from cli import capped, stillgraph

pytestmark = pytest.mark.usefixtures("in_a_new_folder")
X = "placeholder { name: 'x' dtype: F32 dim { size: 65536 } }\n"


def field(number, contents):
    length, size = b"", len(contents)
    while size > 127:
        length, size = length + bytes([size & 127 | 128]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + contents


def nested_binary(sums):
    dim = b"\x08\x01"
    for _ in range(sums):
        dim = field(3, field(1, dim))
    return field(2, field(3, dim))


def splits(count):
    node = "node {{ op: 'Split' input: 'x' output: 'y{}' attr {{ name: 'count' i: 65536 }} }}\n"
    return X + "".join(node.format(i) for i in range(count))


REFUSED = [
    ("g:1000001:1: the graph passes the limit of 1000000 node entries", lambda: "node{}\n" * 10**7),
    ("the limit of 1000000 fetch entries", lambda: "fetch: [" + "'x'," * 10**7),
    ("the limit of 1000000 node entries", lambda: field(4, b"") * 10**8),
    ("the limit of 100 levels of nesting", lambda: "placeholder { dim {" + "sum { dim {" * 10**6),
    ("the limit of 100 levels of nesting", lambda: nested_binary(3000)),
    (
        "more than 32 axes",
        lambda: "placeholder { name: 'x' dtype: U8" + " dim { size: 1 }" * 33 + "}",
    ),
    ("count must be from 1 to 2^16", lambda: splits(1).replace("i: 65536", "i: 65537")),
    ("too many errors", lambda: "node { op: 'Nope' }\n" * 10**5),
    (
        "takes 1000000000000 values, not 1",
        lambda: "constant { name: 'c' tensor { dtype: U8 shape: 1000000000000 ints: 1 } }",
    ),
]


@pytest.mark.parametrize(("words", "make"), REFUSED, ids=[words for words, _ in REFUSED])
def test_a_refusal_is_quick_and_names_the_limit(words, make):
    contents = make()
    Path("g").write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    assert words in stillgraph("check", "g", code=3, **capped())


def test_a_short_file_cannot_ask_for_any_number_of_values():
    Path("g").write_text(splits(1000))
    assert "the limit of 2097152 values" in stillgraph("check", "g", code=3, **capped(4, 30))
