"""The files of XGBoost and LightGBM, against those libraries' own predictions."""

import json
import re

import lightgbm
import numpy as np
import pandas as pd
import pytest
import stillgraph as sg
import xgboost
from judge import CATEGORICAL, EXECUTOR, FEATURES, command, hard_rows, loaded, training_table

X, Y = training_table()
POSITIVE, SHARE = np.exp(Y / 2), 1 / (1 + np.exp(-Y))
BINARY, CLASSES = (Y > 1) * 1, np.digitize(Y, [0.3, 1.3])
TWO = np.stack([Y, X[:, 0]], 1)
QUERIES = [30] * (len(Y) // 30)
TYPES = {"feature_types": ["c" if i in CATEGORICAL else "q" for i in range(FEATURES)]}

XGBOOST = [
    *((f"reg:{name}", Y, {}) for name in ("squarederror", "pseudohubererror", "absoluteerror")),
    *((f"reg:{name}", POSITIVE, {}) for name in ("squaredlogerror", "gamma", "tweedie")),
    *((f"binary:{name}", BINARY, {}) for name in ("logistic", "logitraw", "hinge")),
    *((f"rank:{name}", BINARY, {}) for name in ("ndcg", "map", "pairwise")),
    *((f"multi:{name}", CLASSES, {"num_class": 3}) for name in ("softprob", "softmax")),
    *((name, POSITIVE, {}) for name in ("count:poisson", "survival:cox", "survival:aft")),
    ("reg:logistic", SHARE, {}),
    ("reg:quantileerror", Y, {"quantile_alpha": [0.45, 0.5, 0.55]}),
    ("reg:squarederror", TWO, {}),
    ("reg:squarederror", TWO, {"multi_strategy": "multi_output_tree"}),
    ("multi:softprob", CLASSES, {"num_class": 3, "multi_strategy": "multi_output_tree"}),
    ("multi:softprob", CLASSES, {"num_class": 3, "num_parallel_tree": 2, "subsample": 0.7}),
    ("binary:logistic", BINARY, {"booster": "dart", "rate_drop": 0.5, "base_score": 0.3}),
    ("reg:squarederror", Y, {"max_depth": 14, "min_child_weight": 0}),
    ("reg:squarederror", Y, {"tree_method": "exact", "gamma": 8}),
]
LIGHTGBM = [
    *((name, Y, {}) for name in ("regression", "regression_l1", "huber", "fair", "quantile")),
    *((name, POSITIVE, {}) for name in ("mape", "poisson", "gamma", "tweedie")),
    *((name, SHARE, {}) for name in ("cross_entropy", "cross_entropy_lambda")),
    *((name, CLASSES, {}) for name in ("lambdarank", "rank_xendcg")),
    *((name, CLASSES, {"num_class": 3}) for name in ("multiclass", "multiclassova")),
    ("binary", BINARY, {"sigmoid": 0.7}),
    ("binary", BINARY, {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.7}),
    ("regression", Y, {"zero_as_missing": True}),
    ("regression", Y, {"use_missing": False}),
    ("regression", Y, {"reg_sqrt": True, "boosting": "dart"}),
    ("regression", Y, {"num_leaves": 600, "min_data_in_leaf": 1}),
    (lambda margins, _: (margins - Y, np.ones_like(Y)), Y, {}),
]


def named(cases):
    ids = [" ".join([getattr(name, "__name__", name), *options]) for name, _, options in cases]
    return pytest.mark.parametrize(("objective", "target", "options"), cases, ids=ids)


def assert_predicts(graph, x, leaves, margins, scores, tolerance):
    ours = EXECUTOR.run(graph, {"x": x}, ["leaves", "margins", "scores"])
    assert np.array_equal(ours["leaves"], leaves.reshape(len(x), -1))
    np.testing.assert_allclose(ours["margins"], margins, tolerance, tolerance, strict=True)
    # A class may flip where two margins tie within a rounding.
    assert np.isclose(ours["scores"], scores, 4 * tolerance, tolerance).mean() > 0.99999
    assert (ours["scores"].dtype, ours["scores"].shape) == (scores.dtype, scores.shape)


@named(XGBOOST)
def test_xgboost(objective, target, options):
    types = {} if options.get("tree_method") == "exact" else TYPES
    table = xgboost.DMatrix(X, target, **types)
    table.set_info(label_lower_bound=POSITIVE, label_upper_bound=POSITIVE)
    if objective.startswith("rank"):
        table.set_group(QUERIES)
    booster = xgboost.train({"objective": objective, **options}, table, 6)
    text = booster.save_raw("json")
    lists = re.findall(rb'"split_conditions":(\[.*?\])', text)
    x = hard_rows([number for each in lists for number in json.loads(each)], np.float32)
    rows = xgboost.DMatrix(x, **types)
    theirs = [booster.predict(rows, **{how: True}) for how in ("pred_leaf", "output_margin")]
    assert_predicts(loaded(text), x, *theirs, booster.predict(rows), 1e-5)
    assert sg.serialize(sg.parse(booster.save_raw("ubj"))) == sg.serialize(sg.parse(text))


@named(LIGHTGBM)
def test_lightgbm(objective, target, options):
    table = lightgbm.Dataset(X, target, group=QUERIES, categorical_feature=CATEGORICAL)
    options = {"objective": objective, "verbose": -1, "min_data_per_group": 5, **options}
    booster = lightgbm.train(options, table, 5)
    text = booster.model_to_string()
    x = hard_rows(" ".join(re.findall("^threshold=(.*)", text, re.M)).split(), np.float64)
    theirs = [booster.predict(x, **{how: True}) for how in ("pred_leaf", "raw_score")]
    assert_predicts(loaded(text), x, *theirs, booster.predict(x), 1e-13)


def test_early_stopping_follows_the_class_that_saved_the_model(tmp_path):
    model = xgboost.XGBRegressor(n_estimators=99, learning_rate=0.9, early_stopping_rounds=4)
    model.fit(X[:2000], Y[:2000], eval_set=[(X[2000:], Y[2000:])], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    x = X.astype("f4")
    for saver, rows in (model, x), (model.get_booster(), xgboost.DMatrix(x)):
        saver.save_model(tmp_path / "model.ubj")
        ours = sg.compile(sg.load(tmp_path / "model.ubj"))(x)[0]
        np.testing.assert_allclose(ours, saver.predict(rows), atol=1e-5)


@pytest.fixture
def frame():
    colours = np.array(["red", "bleu pâle", 'a, "b"', "#ff0000", None])
    return pd.DataFrame(
        {
            "colour": pd.Categorical(colours[np.nan_to_num(X[:, 4], nan=4).astype(int)]),
            "unit price": X[:, 0],
            "shop": pd.Categorical(X[:, 5].astype(int) * 10 + 5),
            "stock": X[:, 2],
        }
    )


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_a_data_frame_and_its_csv(library, frame, tmp_path):
    if library == "xgboost":
        model = xgboost.XGBRegressor(n_estimators=9, enable_categorical=True).fit(frame, Y)
        model.save_model(path := tmp_path / "model.json")
    else:
        model = lightgbm.LGBMRegressor(n_estimators=9, verbose=-1).fit(frame, Y)
        model.booster_.save_model(path := tmp_path / "model.txt")
    expected, shuffled = model.predict(frame), frame[frame.columns[::-1]].assign(id=7)
    with pytest.warns(UserWarning, match=r"does not use the columns \['id'\]"):
        np.testing.assert_allclose(sg.compile(sg.load(path))(shuffled)[0], expected, atol=1e-5)
    with pytest.raises(sg.RunError, match="has no column 'shop'"):
        EXECUTOR.run(sg.load(path), frame.drop(columns="shop"))
    for table in frame, shuffled:
        table.to_csv(tmp_path / "table.csv", index=table is shuffled)
        done = command("run", path, "-i", f"x={tmp_path}/table.csv", "-o", tmp_path / "scores.csv")
        assert done.returncode == 0, done.stderr
        assert ('"id"' in done.stderr) == (table is shuffled)
        np.testing.assert_allclose(np.loadtxt(tmp_path / "scores.csv"), expected, atol=1e-5)

    new = frame[:9].assign(colour=pd.Categorical(["mauve"] * 9))
    if library == "xgboost":
        with pytest.raises(sg.RunError, match='"mauve" is not a known category'):
            EXECUTOR.run(sg.load(path), new)
    else:
        np.testing.assert_allclose(EXECUTOR.run(sg.load(path), new)["scores"], model.predict(new))


@pytest.mark.parametrize(
    ("names", "ordered", "listed"),
    [
        ([" Private", " Self", " State"], False, "auto"),
        ([True, False, True], False, "auto"),
        (["1", "2", "3"], True, "auto"),
        (["low", "mid", "top"], True, "auto"),
        ([1, 2, 3], False, [" count"]),
    ],
)
def test_lightgbms_categories_find_their_columns(names, ordered, listed, tmp_path):
    which = X[:, 5].astype(int) % 3
    frame = pd.DataFrame({"unit-price (x)": X[:, 0], " count": X[:, 5] % 4 + 1})
    frame["kind"] = pd.Categorical(np.array(names)[which], ordered=ordered)
    frame["flag"] = pd.array(np.where(X[:, 1] == 0, None, X[:, 1] > 0), "boolean")
    booster = lightgbm.train(
        {"verbose": -1}, lightgbm.Dataset(frame, Y, categorical_feature=listed), 5
    )
    booster.save_model(path := tmp_path / "model.txt")
    np.testing.assert_allclose(EXECUTOR.run(sg.load(path), frame)["scores"], booster.predict(frame))
    frame.to_csv(tmp_path / "table.csv", index=False)
    command("run", path, "-i", f"x={tmp_path}/table.csv", "-o", tmp_path / "scores.csv")
    np.testing.assert_allclose(np.loadtxt(tmp_path / "scores.csv"), booster.predict(frame))


def test_a_data_frame_for_a_model_without_names():
    model, frame = xgboost.XGBRegressor(n_estimators=3).fit(X, Y), pd.DataFrame(X)
    graph = sg.parse(model.get_booster().save_raw())
    for ours in EXECUTOR.run(graph, frame)["scores"], sg.compile(graph)(frame)[0]:
        np.testing.assert_allclose(ours, model.predict(X), atol=1e-5)


def test_what_is_not_reproduced_is_refused_by_name():
    table = xgboost.DMatrix(X, Y)
    expectiles = {"objective": "reg:expectileerror", "expectile_alpha": 0.3}
    linear = lightgbm.train({"linear_tree": True, "verbose": -1}, lightgbm.Dataset(X, Y), 2)
    for contents, words in [
        (xgboost.train({"booster": "gblinear"}, table, 1).save_raw(), 'the booster "gblinear"'),
        (xgboost.train(expectiles, table, 1).save_raw(), 'the objective "reg:expectileerror"'),
        (linear.model_to_string(), "linear_tree is not supported"),
        (json.dumps(linear.dump_model()), "write the model with save_model"),
    ]:
        with pytest.raises(sg.Error, match=words):
            sg.parse(contents)
