"""Exports to ai.onnx.ml, against the libraries that made them."""

import catboost
import lightgbm
import numpy as np
import onnxmltools
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
import xgboost
from judge import EXECUTOR, command, loaded
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import datasets, ensemble, linear_model, neural_network, preprocessing, svm, tree
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import make_pipeline


def table_of(load):
    data = load()
    names = getattr(data, "target_names", None)
    return data.data.astype("f4"), data.target if names is None else names[data.target]


CANCER, WINE = table_of(datasets.load_breast_cancer), table_of(datasets.load_wine)
DIGITS, DIABETES = table_of(datasets.load_digits), table_of(datasets.load_diabetes)


def scaled(model):
    return make_pipeline(preprocessing.StandardScaler(), model)


def results(model, x):
    graph = loaded(model.SerializeToString())
    return list(EXECUTOR.run(graph, {next(iter(graph.placeholders)): x}).values())


def assert_predicts(trained, exported, x, tolerance=2e-5):
    ours = results(exported, x)
    if not is_classifier(trained):
        expected = trained.predict(x)
        atol = tolerance * np.abs(expected).max()
        return np.testing.assert_allclose(ours[0].reshape(expected.shape), expected, atol=atol)
    assert np.array_equal(ours[0], trained.predict(x).ravel())
    if hasattr(trained, "predict_proba"):
        np.testing.assert_allclose(ours[1], trained.predict_proba(x), atol=tolerance)


SEEDED = {"random_state": 0}
CLASSIFIERS = [
    tree.DecisionTreeClassifier(**SEEDED),
    ensemble.RandomForestClassifier(20, **SEEDED),
    ensemble.ExtraTreesClassifier(21, max_depth=5, **SEEDED),
    ensemble.GradientBoostingClassifier(n_estimators=10, **SEEDED),
    ensemble.HistGradientBoostingClassifier(max_iter=10),
    ensemble.AdaBoostClassifier(n_estimators=5, **SEEDED),
    scaled(linear_model.LogisticRegression()),
    scaled(linear_model.RidgeClassifier()),
    scaled(neural_network.MLPClassifier(8, max_iter=20, **SEEDED)),
    svm.LinearSVC(),
    *(scaled(svm.SVC(kernel=kernel)) for kernel in ("linear", "poly", "rbf", "sigmoid")),
    scaled(svm.SVC(probability=True, **SEEDED)),
    make_pipeline(SelectKBest(k=5), preprocessing.Normalizer(), linear_model.LogisticRegression()),
    make_pipeline(preprocessing.Binarizer(threshold=2), linear_model.LogisticRegression()),
]
REGRESSORS = [
    ensemble.RandomForestRegressor(20, **SEEDED),
    ensemble.GradientBoostingRegressor(**SEEDED),
    ensemble.HistGradientBoostingRegressor(max_iter=10),
    make_pipeline(preprocessing.MinMaxScaler(), linear_model.Ridge()),
    make_pipeline(preprocessing.RobustScaler(), svm.SVR()),
    scaled(svm.OneClassSVM()),
    ensemble.IsolationForest(n_estimators=5, **SEEDED),
]


@pytest.mark.parametrize("table", [CANCER, WINE, DIGITS], ids=["cancer", "wine", "digits"])
@pytest.mark.parametrize("model", CLASSIFIERS, ids=lambda model: " ".join(str(model).split()))
def test_classifiers(model, table):
    x, y = table
    assert_predicts(model, skl2onnx.to_onnx(model.fit(x[::2], y[::2]), x), x)


@pytest.mark.parametrize("model", REGRESSORS, ids=lambda model: " ".join(str(model).split()))
def test_regressors(model):
    x, y = DIABETES
    exported = skl2onnx.to_onnx(
        model.fit(x[::2], y[::2]), x, target_opset={"": 18, "ai.onnx.ml": 3}
    )
    assert_predicts(model, exported, x[1::2])


@pytest.mark.parametrize("table", [CANCER, WINE], ids=["two classes", "three"])
def test_the_scores_of_an_svm_are_those_of_onnx_runtime(table):
    x, y = table
    exported = skl2onnx.to_onnx(scaled(svm.SVC()).fit(x, y), x)
    theirs = onnxruntime.InferenceSession(exported.SerializeToString()).run(None, {"X": x})
    np.testing.assert_allclose(results(exported, x)[1], theirs[1], atol=1e-4)


@pytest.mark.parametrize("table", [CANCER, WINE, DIABETES], ids=["two", "three", "regression"])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost"])
def test_the_exports_of_boosters(library, table, tmp_path):
    x, y = table
    kind = "Regressor" if table is DIABETES else "Classifier"
    y = y if table is DIABETES else np.unique(y, return_inverse=True)[1]
    x = np.where(np.random.default_rng(0).random(x.shape) < 0.1, np.nan, x)
    types = {"initial_types": [("x", FloatTensorType([None, x.shape[1]]))]}
    if library == "xgboost":
        trained = getattr(xgboost, f"XGB{kind}")(n_estimators=9).fit(x, y)
        exported = onnxmltools.convert_xgboost(trained, **types)
    elif library == "lightgbm":
        trained = getattr(lightgbm, f"LGBM{kind}")(n_estimators=9, verbose=-1).fit(x, y)
        exported = onnxmltools.convert_lightgbm(trained, **types)
    else:
        quiet = {"verbose": 0, "allow_writing_files": False}
        trained = getattr(catboost, f"CatBoost{kind}")(9, **quiet).fit(x, y)
        trained.save_model(tmp_path / "model.onnx", "onnx")
        exported = onnxmltools.utils.load_model(str(tmp_path / "model.onnx"))
    ours = results(exported, x)
    if table is DIABETES:
        np.testing.assert_allclose(ours[0].ravel(), trained.predict(x), rtol=1e-5)
    else:
        assert np.array_equal(ours[0], trained.predict(x).ravel())
        np.testing.assert_allclose(ours[1], trained.predict_proba(x), atol=1e-5)


@pytest.mark.parametrize(
    "last",
    [linear_model.LogisticRegression(), *CLASSIFIERS[1:4:2]],
    ids=lambda model: type(model).__name__,
)
def test_a_pipeline_with_gaps_and_a_text_column(last, tmp_path):
    wine = datasets.load_wine(as_frame=True)
    frame = wine.data[["alcohol", "ash", "proline"]].astype("f4")
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)
    frame["shade"] = pd.qcut(wine.data.hue, 4, ["", "pâle", "a, b", "deep"]).astype(object)
    target = wine.target_names[wine.target]
    imputer = SimpleImputer(missing_values="", strategy="constant", fill_value="unknown")
    scaler = [] if hasattr(last, "n_estimators") else [preprocessing.StandardScaler()]
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), *scaler), [*frame.columns[:3]]),
        (make_pipeline(imputer, preprocessing.OneHotEncoder(handle_unknown="ignore")), ["shade"]),
    )
    model = make_pipeline(columns, last).fit(frame, target)
    (tmp_path / "model.onnx").write_bytes(skl2onnx.to_onnx(model, frame[:1]).SerializeToString())
    frame.loc[::7, "shade"] = "never seen"

    labels, chances = EXECUTOR.run(loaded((tmp_path / "model.onnx").read_bytes()), frame).values()
    assert np.array_equal(labels, model.predict(frame))
    np.testing.assert_allclose(chances, model.predict_proba(frame), atol=1e-5)

    frame[frame.columns[::-1]].to_csv(tmp_path / "table.csv", index=False)
    files = "--inputs", tmp_path / "table.csv", "-o", tmp_path / "out.csv"
    done = command("run", tmp_path / "model.onnx", *files)
    assert done.returncode == 0
    assert done.stderr.endswith('"never seen" is not a known category, nor are 25 more\n')
    written = pd.read_csv(tmp_path / "out.csv")
    assert np.array_equal(written.output_label, labels)
    np.testing.assert_allclose(written["output_probability[class_2]"], chances[:, 2], atol=1e-7)


def test_a_forest_after_a_scaler_goes_as_in_onnx_runtime():
    """The export multiplies where scikit-learn divides, which moves rows at a threshold."""
    x, y = WINE
    exported = skl2onnx.to_onnx(scaled(ensemble.RandomForestClassifier(**SEEDED)).fit(x, y), x)
    theirs = onnxruntime.InferenceSession(exported.SerializeToString()).run(None, {"X": x})[1]
    np.testing.assert_allclose(results(exported, x)[1], pd.DataFrame(theirs), atol=1e-6)


@pytest.mark.parametrize("gap", [np.nan, None])
def test_a_gap_that_an_encoder_has_learnt(gap, tmp_path):
    cells = np.array(["u", "v", gap], object)[np.arange(30) % 3]
    frame = pd.DataFrame({"1st kind": pd.Series(cells, dtype=object), "size": np.ones(30, "f4")})
    columns = make_column_transformer((preprocessing.OneHotEncoder(), [0]), remainder="passthrough")
    model = make_pipeline(columns, linear_model.LogisticRegression()).fit(frame, np.arange(30) % 3)
    (tmp_path / "model.onnx").write_bytes(skl2onnx.to_onnx(model, frame[:1]).SerializeToString())
    ours = EXECUTOR.run(loaded((tmp_path / "model.onnx").read_bytes()), frame)
    np.testing.assert_allclose(ours["output_probability"], model.predict_proba(frame), atol=1e-5)
    frame.to_csv(tmp_path / "table.csv", index=False)
    files = "--inputs", tmp_path / "table.csv", "-o", tmp_path / "out.csv"
    assert command("run", tmp_path / "model.onnx", *files).stderr == ""
    assert np.array_equal(pd.read_csv(tmp_path / "out.csv").output_label, model.predict(frame))


def test_an_imputer_by_neighbours():
    x = np.where(np.random.default_rng(0).random(WINE[0].shape) < 0.1, np.nan, WINE[0])[:, :4]
    model = KNNImputer().fit(x[::2])
    ours = results(skl2onnx.to_onnx(model, x[:1]), x[1::2])[0]
    np.testing.assert_allclose(ours, model.transform(x[1::2]), rtol=1e-5)


def test_the_leaves_of_a_tree_of_three_classes():
    x, y = WINE
    model = tree.DecisionTreeClassifier(max_depth=2, **SEEDED).fit(x, y)
    exported = skl2onnx.to_onnx(model, x, options={"zipmap": False, "decision_leaf": True})
    assert np.array_equal(results(exported, x)[2].ravel(), model.apply(x))
