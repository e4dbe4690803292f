"""The domain ai.onnx.ml, against onnx's own evaluator; and strings at a model's edges."""

import json
import pickle

import numpy as np
import onnx
import pytest
import stillgraph as sg
from cli import outcome, stillgraph
from models import EXECUTOR, assert_as_onnx, floats, imported, run


def ml_model(graph):
    made = f'<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3]> g {graph}'
    return onnx.parser.parse_model(made.replace("ml.", "ai.onnx.ml."))


def trees(mode, prefix, ids):
    """Two stumps, on features 0 and 2."""
    return f"""nodes_treeids = [0, 0, 0, 1, 1, 1], nodes_nodeids = [0, 1, 2, 0, 1, 2],
        nodes_featureids = [0, 0, 0, 2, 0, 0], nodes_values = [0.5, 0.0, 0.0, -1.0, 0.0, 0.0],
        nodes_modes = ["BRANCH_{mode}", "LEAF", "LEAF", "BRANCH_{mode}", "LEAF", "LEAF"],
        nodes_truenodeids = [1, 0, 0, 2, 0, 0], nodes_falsenodeids = [2, 0, 0, 1, 0, 0],
        nodes_missing_value_tracks_true = [1, 0, 0, {int(mode == "NEQ")}, 0, 0],
        {prefix}_treeids = [0, 0, 1, 1], {prefix}_nodeids = [1, 2, 1, 2], {prefix}_ids = {ids},
        {prefix}_weights = [1.0, -2.0, 4.0, 0.25]"""


ROWS = np.float32([[0.5, 9, -1], [0, 9, 0], [1, 9, -2], [np.nan, 9, np.nan]])


@pytest.mark.parametrize("mode", ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"])
@pytest.mark.parametrize(
    ("aggregate", "ids"),
    [("SUM", [0, 0, 1, 1]), ("AVERAGE", [0, 1, 1, 0]), ("MIN", [0] * 4), ("MAX", [0] * 4)],
)
def test_regressor(mode, aggregate, ids):
    count = max(ids) + 1
    made = ml_model(f"""(float[n, 3] x) => (float[n, {count}] y) {{
        y = ml.TreeEnsembleRegressor <{trees(mode, "target", ids)}, n_targets = {count},
            aggregate_function = "{aggregate}", base_values = {[0.5, 8.0][:count]}> (x) }}""")
    assert_as_onnx(made, x=ROWS)


@pytest.mark.parametrize(
    "node",
    [
        "ml.Scaler <offset = [1.0, 2.0, 3.0], scale = [0.5]>",
        'ml.Normalizer <norm = "L1">',
        'ml.Normalizer <norm = "L2">',
        "ml.Imputer <imputed_value_floats = [7.0, 8.0, 9.0], replaced_value_float = 0.0>",
        "ml.LinearRegressor <coefficients = [1.0, 2.0, 3.0], intercepts = [4.0]>",
        """ml.SVMRegressor <kernel_type = "RBF", kernel_params = [0.5, 0.0, 3.0], n_supports = 2,
            support_vectors = [1.0, 0.0, 1.0, 0.0, 2.0, 0.0], coefficients = [1.0, -2.0],
            rho = [0.5]>""",
    ],
    ids=lambda node: node[3:30],
)
def test_formulas(node):
    x = floats(5, 3) * np.float32([[1], [0], [1], [1], [1]]) + np.float32([0, 0, 1])
    assert_as_onnx(ml_model(f"(float[n, 3] x) => (float[] y) {{ y = {node} (x) }}"), x=x)


# It says "yes" for a large size, unless the colour is red.
PIPELINE = ml_model("""(float[n, 1] size, string[n, 1] colour) => (string[n] label, float[] all) {
    hot = ml.OneHotEncoder <cats_strings = ["red", "pâle"]> (colour)
    rows = Flatten(hot)
    x = Concat <axis = 1> (size, rows)
    label, scores = ml.LinearClassifier <classlabels_strings = ["no", "=yes"],
        coefficients = [0.0, 0.0, 0.0, 1.0, -9.0, 0.0], intercepts = [0.0, -1.0]> (x)
    all = ml.ZipMap <classlabels_strings = ["no", "=yes"]> (scores)
}""")


def test_strings_from_python():
    graph = pickle.loads(pickle.dumps(imported(PIPELINE)))
    assert graph.labels["all"] == sg.Labels(["no", "=yes"], [], False)
    feeds = {"size": [[2], [2], [2], [0]], "colour": [["red"], ["pâle"], ["new"], [None]]}
    expected = ["no", "=yes", "=yes", "no"]
    assert EXECUTOR.run(graph, feeds)["label"].tolist() == expected
    assert sg.compile(graph)(*feeds.values())[0].tolist() == expected
    assert sg.Context(sg.compile(graph))([[2]], np.array([["red"]]))[0].tolist() == ["no"]


def test_strings_from_the_command_line(tmp_path):
    onnx.save(PIPELINE, model := tmp_path / "model.onnx")
    (table := tmp_path / "table.csv").write_text("colour,size\nred,2\npâle,2\n,3\n")
    stillgraph("run", model, "--inputs", table, "-o", tmp_path / "out.csv")
    written = "label,all[no],all[=yes]\nno,0.0,-8.0\n'=yes,0.0,1.0\n'=yes,0.0,2.0\n"
    assert (tmp_path / "out.csv").read_text() == written

    feeds = "-i", "size=[[2]]", "-i", 'colour=[["pâle"]]', "-f", "label"
    assert stillgraph("run", model, *feeds) == 'label: i64[1] ["=yes"]\n'
    stillgraph("run", model, *feeds, "-o", tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text())["label"]["labels"] == ["=yes"]
    stillgraph("test", model, *feeds, "--expect", tmp_path / "out.json")

    for fetch in "label", "all":
        stillgraph("run", model, *feeds[:-1], fetch, "-o", tmp_path / "one.csv")
        stillgraph("test", model, *feeds[:-1], fetch, "--expect", f"{fetch}={tmp_path}/one.csv")

    table.write_text("size\n2\n")
    assert 'has no column "colour"' in outcome("run", model, "--inputs", table)[2]
    table.write_text("new\nred\n")
    flags = "-i", "size=[[2],[2]]", "-i", f"colour={table}", "-f", "label"
    assert "if it is a header, pass --header yes" in outcome("run", model, *flags)[2]
    assert outcome("run", model, *flags, "--header", "no")[1] == 'label: i64[2] ["=yes", "no"]\n'


def test_an_encoder_whose_lists_are_tensors():
    made = ml_model("""(string[n] x) => (int16[n] y) {
        y = ml.LabelEncoder <keys_tensor = string[2] {"a", "b"}, values_tensor = int16[2] {5, 6},
            default_tensor = int16[1] {42}> (x)
    }""")
    np.testing.assert_array_equal(run(made, x=["b", "z", "a"]), np.int16([6, 42, 5]), strict=True)


def test_encoders_go_both_ways():
    made = ml_model("""(string[n] x) => (int64[n] number, string[n] back, bool[n] is_b) {
        number = ml.LabelEncoder <keys_strings = ["a", "b", "a"], values_int64s = [1, 2, 3]> (x)
        back = ml.CategoryMapper <cats_int64s = [2], cats_strings = ["two"]> (number)
        b = Constant <value_string = "b"> ()
        is_b = Equal(x, b)
    }""")
    results = [each.tolist() for each in run(made, x=["a", "b", "c"])]
    assert results == [[3, 2, -1], ["_Unused", "two", "_Unused"], [False, True, False]]


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        ("(string[n] x) => (float[n] y) { y = Cast <to = 1> (x) }", "text, in this op, is not"),
        ("(string[n] x, string[n] z) => (bool[n] y) { y = Equal(x, z) }", "text, in this op"),
        ("(string[n] x) => (string[n] y) { y = Identity(x) }", "passes from an input to an output"),
        ("(string[n] x) => (float[] y) { y = TfIdfVectorizer(x) }", r"TfIdfVectorizer\): text"),
        (
            '(int64[n] x) => (float[] y) { y = ml.OneHotEncoder <cats_strings = ["a"]> (x) }',
            "its keys are text, but its input is not",
        ),
    ],
)
def test_what_would_need_the_text_itself_is_refused(graph, words):
    with pytest.raises(sg.Error, match=words):
        imported(ml_model(graph))
