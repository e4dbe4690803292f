"""The files of XGBoost and LightGBM, and tables that meet a model by name."""

import copy
import json

import pytest
from cli import capped, outcome, stillgraph
from tree_files import LIGHTGBM, XGBOOST, ubjson

TABLE = 'size,colour\n1,red\n1,\n2,NA\n,"red"\n3,\n'
FILES = {
    "xgboost.json": json.dumps(XGBOOST).encode(),
    "indented.json": json.dumps(XGBOOST, indent=2).replace("\n", "\r\n").encode("utf-16"),
    "xgboost.ubj": ubjson(XGBOOST),
    "lightgbm.txt": LIGHTGBM.encode(),
    "windows.txt": LIGHTGBM.replace("\n", "\r\n").encode("utf-8-sig"),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, contents in FILES.items():
        (tmp_path / name).write_bytes(contents)
    return tmp_path


def run(table, *flags, model="xgboost.json"):
    with open("table.csv", "w") as file:
        file.write(table)
    code, printed, errors = outcome("run", model, "-i", "x=table.csv", "--json", *flags)
    return json.loads(printed)["scores"]["values"] if code == 0 else None, errors


@pytest.mark.parametrize("model", FILES)
def test_a_model_runs_and_keeps_its_labels_when_it_is_converted(model):
    expected = [4, 1, 1 if model.endswith("txt") else 2, 4, 2]
    stillgraph("convert", model, "graph.txtpb")
    stillgraph("convert", "graph.txtpb", "graph.binpb")
    for each in model, "graph.binpb":
        assert run(TABLE, model=each) == (expected, "")


def test_columns_are_found_by_name():
    note = 'note: the model does not use the column "id"\n'
    assert run("Colour,id,size\nblue,a7,3\nred,b8,1\n") == ([2, 4], note)
    assert run("3,blue\n1,red\n") == ([2, 4], "")
    assert run("colour,size\nblue,3\n", "--columns", "colour,size") == ([2], "")
    assert run("colour,size\nblue,3\n", "--columns", "COLOUR,Size") == ([2], "")
    assert run("b,a\nblue,3\n", "--columns", "a,b") == ([2], "")
    assert run("a,b\n3,blue\n", "--by-position") == ([2], "")
    assert 'has no column "colour"; did you mean "color"?' in run("size,color\n3,blue\n")[1]
    assert "pass --by-position" in run("a,b\n3,blue\n")[1]


def test_an_unknown_category_is_what_its_library_makes_of_it():
    words = 'row 2, column 2 ("colour"): "Red" is not a known category; did you mean "red"?'
    assert words in run("size,colour\n3,Red\n")[1]
    note = 'note: row 2, column 2 ("colour"): "Red" is not a known category\n'
    assert run("size,colour\n3,Red\n", model="lightgbm.txt") == ([2], note)


def test_a_list_of_strings_and_the_other_results():
    printed = stillgraph("run", "xgboost.ubj", "-i", 'x=[[1,"red"],[null,"blue"]]', "-f", "leaves")
    assert printed == "leaves: i32[2,1] [[2], [3]]\n"
    assert "35 is no id" in outcome("run", "xgboost.ubj", "-i", "x=[[1,35]]")[2]
    assert 'x["colour"]: categories "blüe", "red"' in stillgraph("show", "lightgbm.txt")


@pytest.mark.parametrize("flags", [["--inputs", "x.json"], ["-i", "x=x.json"]])
def test_strings_in_a_json_file(folder, flags):
    rows = [[1, "red"], [3, "blue"], [1, None], [float("nan"), "red"], [3, float("nan")], [1, 1]]
    (folder / "x.json").write_text(json.dumps({"x": rows}))
    printed = stillgraph("run", "xgboost.json", *flags, "--json")
    assert json.loads(printed)["scores"]["values"] == [4, 2, 1, 4, 2, 4]
    (folder / "x.json").write_text(json.dumps({"x": [[1, "Red"]]}))
    assert '"Red" is not a known category' in outcome("run", "xgboost.json", *flags)[2]


SIZES = """
placeholder { name: "size" dtype: I64 dim { size: 50 } }
constant { name: "three" tensor { dtype: I64 ints: 3 } }
node { op: "Less" input: "size" input: "three" output: "is_known" }
node { op: "Assert" input: "is_known" input: "size" output: "same" }
node { op: "Max" input: "same" output: "largest" }
labels { value: ["size", "largest"] categories { name: ["S", "M", "L"] } }
fetch: "largest"
"""


def test_a_wrong_category_is_reported_by_name(folder):
    (folder / "sizes.txtpb").write_text(SIZES)
    (folder / "case.json").write_text('{"largest": "L"}')
    words = "test", "sizes.txtpb", "-i", f"size={json.dumps(['M'] * 50)}", "--expect", "case.json"
    assert 'it is "M" where "L" is expected\n' in outcome(*words)[1]
    worst = json.loads(outcome(*words, "--json")[1])["compared"][0]["worst"]
    assert worst == {"at": [], "actual": "M", "expected": "L"}


def test_made_up_feeds_have_all_the_categories_and_no_others(folder):
    asks_for_the_last = """
    constant { name: "one" tensor { dtype: I64 ints: 1 } }
    node { op: "Greater" input: "largest" input: "one" output: "has_last" }
    node { op: "Assert" input: "has_last" input: "largest" output: "y" }
    fetch: "y"
    """
    (folder / "sizes.txtpb").write_text(SIZES + asks_for_the_last)
    assert outcome("diff", "sizes.txtpb")[0] == 0


@pytest.mark.parametrize("form", ["dart", "beside the model", "in the model"])
def test_the_weights_of_dropout_wherever_a_release_puts_them(folder, form):
    model = copy.deepcopy(XGBOOST)
    booster, weights = model["learner"]["gradient_booster"], {"weight_drop": [2.0]}
    if form == "dart":
        model["learner"]["gradient_booster"] = {"name": "dart", "gbtree": booster} | weights
    else:
        (booster["model"] if form == "in the model" else booster).update(weights)
    (folder / "dart.json").write_text(json.dumps(model))
    assert run("1,red\n", model="dart.json") == ([7.5], "")


@pytest.mark.parametrize(("release", "score"), [([1, 3, 0], 3.5), ([1, 3, 1], 4)])
def test_the_base_score_of_raw_logits_follows_the_release(folder, release, score):
    model = copy.deepcopy(XGBOOST) | {"version": release}
    model["learner"]["objective"]["name"] = "binary:logitraw"
    (folder / "raw.json").write_text(json.dumps(model))
    assert run("1,red\n", model="raw.json") == ([score], "")


def changed(**members):
    model = copy.deepcopy(XGBOOST)
    model["learner"]["gradient_booster"]["model"]["trees"][0] |= members
    return json.dumps(model)


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (changed(left_children=[1, 0, -1, -1, -1]), "tree 0: node 0 is reached twice"),
        (changed(right_children=[2, 5, -1, -1, -1]), "tree 0: a root or a child is out of range"),
        (changed(split_indices=[1, 2, 0, 0, 0]), "a split tests feature 2, but there are 2"),
        (changed(default_left=[1]), '"default_left" has 1 number, not 5'),
        (changed(categories_sizes=[2**62]), "a categorical split is out of range"),
        (changed(split_indices=[1, 0.5, 0, 0, 0]), 'has "0.5", which is no 64-bit integer'),
        (json.dumps(XGBOOST).replace("squarederror", "new"), 'objective "reg:new" is not supp'),
        (json.dumps(XGBOOST | {"version": [4, 0, 0]}), "release 4.0.0 is not supported"),
        (json.dumps(XGBOOST).replace("[98,", "[-61,"), "garbled before release 3.4"),
        ('{"a": ' + "[" * 10**6, "or 32 levels, is not supported"),
        ('{"x": [1, 2]}', "neither a graph nor a model from XGBoost's save_model"),
        (LIGHTGBM.replace("right_child=1 -3", "right_child=1 0"), "node 0 is reached twice"),
        (
            LIGHTGBM.replace("num_leaves=3", "num_leaves=2000000000"),
            "has 3 numbers, not 2000000000",
        ),
        (LIGHTGBM.replace("=regression", "=new"), 'the objective "new" is not supported'),
        (LIGHTGBM.replace("is_linear=0", "is_linear=1"), "tree 0: linear_tree is not supported"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_model_is_refused_with_its_cause(folder, contents, words):
    (folder / "bad").write_text(contents)
    code, _, errors = outcome("check", "bad", **capped())
    assert code != 0
    assert words in errors


@pytest.mark.parametrize("model", ["xgboost.json", "xgboost.ubj", "lightgbm.txt"])
def test_a_model_that_is_cut_short_is_refused(folder, model):
    for share in 0.2, 0.5, 0.8:
        (folder / "cut").write_bytes(FILES[model][: int(len(FILES[model]) * share)])
        assert "truncated" in outcome("check", "cut")[2]
