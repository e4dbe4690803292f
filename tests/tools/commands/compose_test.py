"""stillgraph compose, against NumPy and against running the parts in turn."""

import json
from pathlib import Path

import numpy as np
import pytest
from cli import ROOT, assert_same, stillgraph

pytestmark = pytest.mark.usefixtures("in_a_new_folder")


def dims(*sizes):
    return " ".join(
        f"dim {{ symbol: '{s}' }}" if isinstance(s, str) else f"dim {{ size: {s} }}" for s in sizes
    )


def feed(name, *sizes, dtype="F32", default=None):
    value = "" if default is None else f"default {{ dtype: {dtype} floats: {default} }}"
    return f"placeholder {{ name: '{name}' dtype: {dtype} {dims(*sizes)} {value} }}"


def node(output, op, *inputs, **attrs):
    fields = " ".join(f"attr {{ name: '{name}' {value} }}" for name, value in attrs.items())
    return f"node {{ op: '{op}' input: {list(inputs)} output: '{output}' {fields} }}"


def graph(name, *entries, fetch):
    Path(name).write_text("\n".join([*entries, f"fetch: {fetch.split()}"]))


def compose(arguments):
    return json.loads(stillgraph("compose", *arguments.split(), "-o", "whole.txtpb", "--json"))


def run(path="whole.txtpb", code=0, **feeds):
    np.savez("in.npz", **{k: np.float32(v) if isinstance(v, list) else v for k, v in feeds.items()})
    message = stillgraph("run", path, "--inputs", "in.npz", "-o", "out.npz", code=code)
    return message if code else dict(np.load("out.npz"))


def test_three_graphs_with_the_same_inner_names():
    for name, source, op, result in [
        ("a", "x", "Abs", "y"),
        ("b", "y", "Negative", "y2"),
        ("c", "y2", "Floor", "z"),
    ]:
        steps = node("t", op, source), node(result, "Multiply", "t", "gain")
        graph(name, feed(source, "n", 2), feed("gain", default=3), *steps, fetch=result)
    assert compose("a b c") == {
        "files": ["whole.txtpb"],
        "joins": [
            {"from": "a", "fetch": "y", "to": "b", "feed": "y"},
            {"from": "b", "fetch": "y2", "to": "c", "feed": "y2"},
        ],
        "feeds": {
            "x": {"dtype": "f32", "shape": ["n", 2], "graph": "a", "feed": "x"},
            "gain": {"dtype": "f32", "shape": [], "graph": "a", "feed": "gain"},
        },
        "fetches": {"z": {"dtype": "f32", "shape": ["n", 2]}},
    }
    x, gain = np.float32([[-1.5, 2], [0.25, -4]]), np.float32(0.5)
    assert_same(run(x=x)["z"], run("c", **run("b", **run("a", x=x)))["z"])
    assert_same(run(x=x, gain=gain)["z"], np.floor(-(abs(x) * gain) * gain) * gain)

    first = Path("whole.txtpb").read_text()
    compose("a b c")
    assert Path("whole.txtpb").read_text() == first
    compose("a b c -f t_1 -f t_2 -f y")
    assert {k: v.tolist() for k, v in run(x=[[-1, 2]]).items()} == {
        "t_1": [[1, 2]],
        "t_2": [[-3, -6]],
        "y": [[3, 6]],
    }


def test_a_graph_after_itself_and_a_name_with_an_equals_sign():
    graph("a", feed("x=0", "n"), node("y=1", "Square", "x=0"), fetch="y=1")
    compose("a a a --link y=1=x=0")
    assert_same(run(**{"x=0": [2, 3]})["y=1"], np.float32([2, 3]) ** 8)


def test_the_latest_fetch_feeds_and_two_graphs_may_feed_a_third():
    graph("a", feed("x", "n"), node("y", "Abs", "x"), node("p", "Square", "x"), fetch="y p")
    graph("b", feed("w", "n"), node("y", "Negative", "w"), fetch="y")
    graph("c", feed("y", "i"), feed("p", "j"), node("z", "Concat", "y", "p"), fetch="z")
    assert compose("a b c")["fetches"]["z"]["shape"] == ["n+n_2"]
    assert run(x=[-3], w=[1, 2])["z"].tolist() == [-1, -2, 9]


def test_a_link_beats_a_name_and_may_start_at_any_value():
    graph("a", feed("x"), node("t", "Negative", "x"), node("y", "Abs", "t"), fetch="y")
    graph("b", feed("y"), node("z", "Floor", "y"), fetch="z y")
    compose("a b --link t=y")
    assert run(x=np.float32(1.5)) == {"z": -2, "y": -1.5}


def test_the_last_fetches_keep_their_names_even_against_a_feed():
    graph("a", feed("x"), node("y", "Negative", "x"), fetch="y x")
    graph("b", feed("y"), node("x", "Floor", "y"), fetch="x")
    assert "x_1: f32[], was x of a\n" in stillgraph("compose", "a", "b", "-o", "whole.txtpb")
    assert run(x_1=np.float32(1.5)) == {"x": -2}
    graph("passes", feed("x"), feed("y"), fetch="x y")
    compose("a passes")
    assert run(x=np.float32(1)) == {"x": 1, "y": -1}


@pytest.mark.parametrize("other", [feed("k", default=5), feed("k", 1), feed("k")])
def test_feeds_of_another_type_or_default_stay_apart(other):
    graph("a", feed("x", 1), feed("k", default=2), node("y", "Multiply", "x", "k"), fetch="y")
    graph("b", feed("y", 1), other, node("z", "Add", "y", "k"), fetch="z")
    feeds = compose("a b")["feeds"]
    assert list(feeds) == ["x", "k", "k_2"]
    assert run(x=[3], k_2=np.ones(feeds["k_2"]["shape"], "f4"))["z"] == [7]


def test_symbols_in_attributes_become_the_producers_sizes():
    graph("a", feed("x", "m", "n"), node("y", "Tile", "x", repeats="ints: [2, 1]"), fetch="y")
    half = f"dim {{ quotient {{ {dims('n', 2)} }} }}"
    steps = node("r", "Reshape", "y", shape=dims("m", "n")), node("z", "Arange", stop=half)
    graph("b", feed("y", "n", "m"), *steps, fetch="r z")
    compose("a b")
    x = np.arange(15, dtype="f4").reshape(3, 5)
    assert_same(run(x=x)["r"], np.tile(x, (2, 1)).reshape(5, 6))
    assert_same(run(x=x)["z"], np.arange(3))


def test_measured_symbols():
    graph("a", feed("x", "n"), node("y", "NonZero", "x", symbol="s: 'found'"), fetch="y")
    graph(
        "b",
        feed("y", 1, "n", dtype="I64"),
        feed("w", "n", dtype="I64"),
        node("sum", "Add", "y", "w"),
        node("at", "NonZero", "sum", symbol="s: 'found'"),
        node("z", "Arange", start=dims("found"), stop=f"dim {{ product {{ {dims('n', 2)} }} }}"),
        fetch="sum at z",
    )
    assert compose("a b")["fetches"]["at"]["shape"] == [2, "found_2"]
    x, w = [0, 5, 0, 6, 7], np.int64([1, -3, 1])
    whole, in_turn = run(x=x, w=w), run("b", w=w, **run("a", x=x))
    assert whole["z"].tolist() == [2, 3, 4, 5]
    for name in in_turn:
        assert_same(whole[name], in_turn[name])
    assert '"w as [found]"' in run(x=x, w=w[:1], code=3)


@pytest.mark.parametrize(
    ("sizes", "good", "bad"), [((2, 3), (2, 3), (3, 2)), (("n", "n"), (2, 2), (1, 4))]
)
def test_sizes_that_the_later_graph_fixes_are_enforced_in_the_run(sizes, good, bad):
    graph("a", feed("x", "rows", "columns"), node("y", "Abs", "x"), fetch="y")
    graph("b", feed("y", *sizes), node("z", "Sum", "y"), fetch="z")
    compose("a b")
    assert run(x=np.ones(good, "f4"))["z"] == np.prod(good)
    assert '(node "y as [' in run(x=np.ones(bad, "f4"), code=3)


def test_an_attribute_gets_the_size_of_a_broadcast():
    graph("a", feed("p", "i"), feed("q", "j"), node("y", "Add", "p", "q"), fetch="y")
    graph("b", feed("y", "n"), node("z", "Arange", stop=dims("n")), fetch="z")
    compose("a b")
    assert run(p=[1, 2], q=[1, 2])["z"].tolist() == [0, 1]
    assert run(p=[1], q=[1, 2, 3])["z"].tolist() == [0, 1, 2]


def test_a_fetched_scalar_gets_its_dtype():
    graph("a", "constant { name: 'y' scalar { i: 200 } }", fetch="y")
    steps = "constant { name: 'k' scalar { u: 300 } }", node("z", "Subtract", "y", "k")
    graph("b", feed("y", dtype="I64"), *steps, fetch="z")
    compose("a b")
    assert_same(run()["z"], np.int64(-100))


def test_a_real_model_with_its_weights_in_a_side_file():
    model = ROOT / "examples/ranking.txtpb"
    graph("a", feed("x", 10, "n"), node("table", "Transpose", "x"), fetch="table")
    stillgraph("compose", "a", model, "-o", "whole.binpb", "--weights", "side")
    x = np.random.default_rng(0).normal(size=(10, 7)).astype("f4")
    whole = run("whole.binpb", x=x)
    for name, expected in run(model, table=x.T).items():
        assert_same(whole[name], expected)


@pytest.mark.parametrize(
    ("wanted", "words"),
    [
        (feed("y", "n", 3, dtype="F64"), "f64[n,3]"),
        (feed("y", "n"), "f32[n]"),
        (feed("y", "n", 4), "f32[n,4]"),
        (feed("y", "n", "n"), "f32[n,n]"),
    ],
)
def test_types_that_do_not_match(wanted, words):
    graph("a", feed("x", 2, 3), fetch="x")
    graph("b", wanted, fetch="y")
    message = stillgraph("compose", "a", "b", "--link", "x=y", "-o", "whole.pb", code=3)
    assert f'cannot feed "y" of b, which is {words}, with "x" of a, which is f32[2,3]' in message


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("a b", 3, 'a fetches "unit", and b needs "input"; use --link unit=input'),
        ("b a b --link unit=input", 3, "nothing joins b to another graph"),
        ("a", 2, "two or more graphs"),
        ("a b --link unit", 2, "expected FETCH=FEED"),
        ("a b --link unti=input", 2, 'did you mean "unit"?'),
        ("a b --link unit=inptu", 2, 'did you mean "input"?'),
        ("a b --link unit=input --link x=input", 2, 'both "unit" and "x"'),
        ("b b a b --link unit=x", 2, "--link unit=x joins nothing"),
        ("a b --link unit=input -f uni", 3, 'unknown fetch "uni"'),
        ("a absent", 3, "absent: cannot open"),
    ],
)
def test_refusals(arguments, code, words):
    graph("a", feed("x"), node("unit", "Abs", "x"), fetch="unit")
    graph("b", feed("input"), feed("k", default=1), node("z", "Abs", "input"), fetch="z")
    assert words in stillgraph("compose", *arguments.split(), "-o", "whole.pb", code=code)
    assert not Path("whole.pb").exists()


def test_a_fetch_that_gave_way_to_a_feed_is_not_mistaken_for_it():
    graph("a", feed("x", 2), node("t", "Abs", "x"), fetch="t")
    graph("b", feed("t", 2), node("x", "Negative", "t"), fetch="x")
    graph("c", feed("x", 2), node("y", "Floor", "x"), fetch="y")
    command = ["compose", "a", "b", "c", "-f", "x", "-o", "whole.txtpb"]
    assert 'in b is now "x_2"' in stillgraph(*command, code=2)
    compose("a b c -f x_2")
    assert_same(run(x=[1.5, -2])["x_2"], np.float32([-1.5, -2]))
