"""Times tree ensembles beside their peers. docs/trees.md has the method."""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import onnx
import onnxmltools
import skl2onnx
import stillgraph as sg
import xgboost
import ydf
from cells import duration, line
from numpy.typing import NDArray
from programs import Programs, numbers_from
from sklearn.ensemble import RandomForestRegressor

Array = NDArray[Any]
# Gives the milliseconds of a call on a batch of so many rows.
Timer = Callable[[int], float]
ENGINES = ["stillgraph", "YDF", "XGBoost", "LightGBM", "ONNX Runtime"]
BATCH, FRESH_ROWS = 1000, 8000


@dataclass(frozen=True)
class Row:
    name: str
    trees: int
    leaves: int | None  # None for a random forest, whose trees are grown whole.
    features: int


ROWS = [
    Row("300 trees of 31 leaves, 40 features", 300, 31, 40),
    Row("100 trees of 255 leaves, 136 features", 100, 255, 136),
    Row("50 trees of 8 leaves, 10 features", 50, 8, 10),
    Row("A random forest of 100 whole trees", 100, None, 40),
]


def table(rows: int, features: int, seed: int) -> tuple[Array, Array]:
    rng, weights = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(features, 8))
    x = rng.standard_normal((rows, features), "f4")
    return x, np.sin(x @ weights / features**0.5 * 2).sum(1) + rng.normal(size=rows) / 4


def in_python(predict: Callable[[Array], object], x: Array, seconds: float) -> Timer:
    def timer(batch: int) -> float:
        times: list[float] = []
        while sum(times) < seconds or len(times) < 5:
            rows = x[len(times) * batch % len(x) :][:batch]
            start = time.perf_counter()
            predict(rows)
            times.append(time.perf_counter() - start)
        return 1e3 * float(np.median(times))

    return timer


def ydf_timer(row: Row, x: Array, y: Array, fresh: Array) -> Timer:
    """Its own benchmark, which leaves out Python and the conversion of the rows."""
    options: dict[str, Any] = {"label": "y", "task": ydf.Task.REGRESSION, "num_trees": row.trees}
    if row.leaves is None:
        learner = ydf.RandomForestLearner(max_depth=-1, min_examples=1, **options)
    else:
        learner = ydf.GradientBoostedTreesLearner(
            growing_strategy="BEST_FIRST_GLOBAL",
            max_num_nodes=row.leaves,
            max_depth=-1,
            validation_ratio=0.0,
            discretize_numerical_columns=True,
            **options,
        )
    model = learner.train({f"x{i}": column for i, column in enumerate(x.T)} | {"y": y}, verbose=0)
    columns = {f"x{i}": column for i, column in enumerate(fresh.T)}

    def timer(batch: int) -> float:
        result = model.benchmark(columns, 0.4, 0.1, batch_size=batch, num_threads=1)
        return 1e3 * batch * float(result.duration_per_example)

    return timer


def in_cpp(
    graph: sg.Graph, model: Any, x: Array, programs: Programs, seconds: float
) -> list[Timer]:
    """Ours and ONNX Runtime's, on the same trees."""
    folder = programs.scratch
    sg.save(graph, folder / "graph.binpb")
    feeds: dict[str, Any] = dict.fromkeys(graph.placeholders, x)
    np.savez(folder / "feeds.npz", **feeds)
    x.tofile(folder / "feeds.f32")

    def ours(batch: int) -> float:
        files = (folder / name for name in ("graph.binpb", "feeds.npz", "outputs.npz"))
        return numbers_from(
            programs.built / "time_graph", *files, "rows", len(x) // batch, seconds
        )[0]

    def theirs(batch: int) -> float:
        for value in model.graph.input[0], model.graph.output[0]:
            value.type.tensor_type.shape.dim[0].dim_value = batch
        onnx.save(model, folder / "model.onnx")
        files = (folder / name for name in ("model.onnx", "feeds.f32", "outputs.f32"))
        return numbers_from(programs.time_onnx, *files, "rows", seconds)[0]

    return [ours, theirs]


def timers_for(row: Row, programs: Programs, seconds: float) -> dict[str, Timer]:
    (x, y), (fresh, _) = table(20000, row.features, 1), table(FRESH_ROWS, row.features, 2)
    timers = {"YDF": ydf_timer(row, x, y, fresh)}
    if row.leaves is None:
        trained = RandomForestRegressor(row.trees, max_features="sqrt", n_jobs=-1, random_state=0)
        model = skl2onnx.to_onnx(trained.fit(x, y), x[:1])
        graph = sg.parse(model.SerializeToString())
    else:
        sizes = {"n_estimators": row.trees, "learning_rate": 0.05}
        other = (
            lightgbm.LGBMRegressor(num_leaves=row.leaves, verbose=-1, **sizes).fit(x, y).booster_
        )
        timers["LightGBM"] = in_python(lambda x: other.predict(x, num_threads=1), fresh, seconds)
        trained = xgboost.XGBRegressor(
            grow_policy="lossguide", max_leaves=row.leaves, max_depth=0, **sizes
        ).fit(x, y)
        booster = trained.get_booster()
        booster.set_param("nthread", 1)
        timers["XGBoost"] = in_python(booster.inplace_predict, fresh, seconds)
        feed = onnxmltools.convert.common.data_types.FloatTensorType([None, row.features])
        model = onnxmltools.convert_xgboost(trained, initial_types=[("x", feed)])
        graph = sg.parse(booster.save_raw())
    if not np.allclose(sg.compile(graph)(fresh)[0].ravel(), trained.predict(fresh), atol=1e-4):
        sys.exit(f"{row.name}: stillgraph and the library that trained it disagree")
    timers["stillgraph"], timers["ONNX Runtime"] = in_cpp(graph, model, fresh, programs, seconds)
    return timers


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench/tree_models", description=__doc__)
    parser.add_argument("words", nargs="*", help="only the rows whose names have one of these")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.3, help="for each engine in a round")
    options = parser.parse_args()
    print(line("Model", "Rows", *ENGINES, "Speed-up"), "|---" + "|--:" * 7 + "|", sep="\n")
    with tempfile.TemporaryDirectory() as scratch:
        toolchain = Path(os.environ["TOOLCHAIN"])
        programs = Programs(Path("bazel-bin/tools/bench"), toolchain, Path(scratch))
        for row in ROWS:
            if options.words and not any(word in row.name for word in options.words):
                continue
            timers = timers_for(row, programs, options.seconds)
            for batch in BATCH, 1:
                best = dict.fromkeys(timers, np.inf)
                for name in [*timers] * options.rounds:
                    best[name] = min(best[name], timers[name](batch) / batch)
                times = [duration(best[name]) if name in best else "" for name in ENGINES]
                ours = best.pop("stillgraph")
                speed_up = f"{min(best.values()) / ours:.1f}x"
                print(line(row.name * (batch > 1), f"{batch:,}", *times, speed_up), flush=True)


if __name__ == "__main__":
    main()
