"""Each example's program and its saved graph against NumPy."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import skimage
from cli import DEVICE, EMULATOR, ENVIRONMENT, ROOT, assert_same, stillgraph
from PIL import Image
from sklearn.datasets import load_diabetes

EXAMPLES = ROOT / "examples"
PARAMETERS = ["mean", "deviation", "edges", "embeddings"]
PARAMETERS += ["hidden_weights", "hidden_bias", "score_weights", "score_bias"]

pytestmark = pytest.mark.usefixtures("in_a_new_folder")


def program(name, *arguments):
    command = [*EMULATOR, EXAMPLES / name, *arguments, "saved.txtpb"]
    return subprocess.check_output(command, text=True, env=ENVIRONMENT)


def fetch(graph, names, *feeds):
    fetches = (f"-f{name}" for name in names)
    stillgraph("run", graph, *feeds, *fetches, "-o", "out.npz", "--device", DEVICE)
    return dict(np.load("out.npz"))


def assert_saves_its_graph(name, arguments, feeds):
    graph = EXAMPLES / f"{name}.txtpb"
    assert program(name, *arguments) == stillgraph("run", graph, *feeds)
    assert Path("saved.txtpb").read_text() == graph.read_text()


def scores_with_numpy(model, table):
    scaled = (np.where(np.isfinite(table), table, model["mean"]) - model["mean"]) / model[
        "deviation"
    ]
    buckets = [np.searchsorted(*pair) for pair in zip(model["edges"], scaled.T, strict=True)]
    ids = np.transpose(buckets) + np.arange(table.shape[1]) * (model["edges"].shape[1] + 1)
    features = model["embeddings"][ids].reshape(len(table), -1).astype("f8")
    hidden = np.maximum(features @ model["hidden_weights"] + model["hidden_bias"], 0)
    return 1 / (1 + np.exp(-(hidden @ model["score_weights"] + model["score_bias"])))


@pytest.mark.parametrize("rows", [442, 3])
def test_ranking(rows):
    table = load_diabetes(scaled=False).data[:rows].astype("f4")
    holes = np.random.default_rng(0).integers(0, table.size, rows // 2)
    table.flat[holes] = np.resize([np.nan, np.inf, -np.inf], holes.size)
    np.save("table.npy", table)
    graph, feeds = EXAMPLES / "ranking.txtpb", ["-i", "table=table.npy"]
    model = fetch(graph, PARAMETERS)
    np.savez("model.npz", **model)
    assert_saves_its_graph("ranking", ["model.npz", "table.npy"], feeds)

    scores = scores_with_numpy(model, table)
    fetched = fetch(graph, ["scores", "best_rows", "best_scores"], *feeds)
    np.testing.assert_allclose(fetched["scores"], scores, rtol=1e-5)
    assert_same(fetched["best_rows"], np.argsort(-scores, kind="stable")[:5])
    assert_same(fetched["best_scores"], fetched["scores"][fetched["best_rows"]])


def test_a_newly_fitted_model_ranks_the_worst_cases_first():
    subprocess.check_call([sys.executable, EXAMPLES / "fit_ranking.py", "model.npz", "table.npy"])
    best = json.loads(program("ranking", "model.npz", "table.npy").splitlines()[0].split("] ")[1])
    progression = load_diabetes().target
    assert (progression[best] > np.median(progression)).all()


@pytest.mark.parametrize("entries", [0, 30, 20000])
def test_sparse_pooling(entries):
    rng = np.random.default_rng(entries)
    shape = (50, 4, 2**40)
    feeds = {
        "indices": rng.integers(0, shape, (entries, 3)),
        "ids": rng.integers(0, 1000, entries),
        "slots": shape[2],
        "embeddings": rng.standard_normal((1000, 16), "f4"),
        "fallback": rng.standard_normal((50, 1, 16), "f4"),
    }
    np.savez("feeds.npz", **feeds)
    assert_saves_its_graph("sparse_pooling", ["feeds.npz"], ["--inputs", "feeds.npz"])

    fetched = fetch(
        EXAMPLES / "sparse_pooling.txtpb", ["counts", "pooled"], "--inputs", "feeds.npz"
    )
    for pair in np.ndindex(shape[:2]):
        own = feeds["embeddings"][feeds["ids"][(feeds["indices"][:, :2] == pair).all(axis=1)]]
        expected = own.mean(axis=0, dtype="f8") if len(own) else feeds["fallback"][pair[0], 0]
        assert fetched["counts"][pair] == len(own)
        np.testing.assert_allclose(fetched["pooled"][pair], expected, rtol=1e-6)


@pytest.mark.parametrize("scratched", [False, True])
def test_inspection(scratched):
    path = Path(skimage.__file__).parent / "data/coffee.png"
    golden = np.asarray(Image.open(path))
    photo = golden + np.random.default_rng(0).integers(-6, 7, golden.shape)
    # A scratch with gaps, a stain, and a speck that is too small to count.
    for place in np.s_[100, 250:450:3], np.s_[300:320, 40:70], np.s_[30, 30]:
        photo[place] = golden[place] ^ 128 * scratched
    photo = photo.clip(0, 255).astype("u1")
    Image.fromarray(photo).save("photo.tiff")
    feeds = ["-i", f"golden={path}", "-i", "photo=photo.tiff"]
    assert_saves_its_graph("inspection", [path, "photo.tiff"], feeds)

    difference = abs(golden.astype(int) - photo).astype("u1")
    expected = {
        "mean": difference.mean(axis=(0, 1)),
        "worst": difference.max(),
        "worst_at": np.unravel_index(difference.argmax(), difference.shape)[:2],
        "values_off": (difference > 40).sum(),
        "defects": np.int32([[250, 100, 199, 1, 199], [40, 300, 30, 20, 600]])[: 2 * scratched],
        "centres": np.float64([[349, 100], [54.5, 309.5]])[: 2 * scratched],
    }
    if DEVICE.startswith("ascend"):
        # It refuses ConnectedComponents, which the statistics do not need.
        del expected["defects"], expected["centres"]
    fetched = fetch(EXAMPLES / "inspection.txtpb", [*expected, "deviation"], *feeds)
    for name, array in expected.items():
        assert_same(fetched[name], array)
    np.testing.assert_allclose(fetched["deviation"], difference.std(axis=(0, 1)), rtol=1e-10)


def test_custom_op():
    vectors = np.float32([[3, 4, 0], [0, 0, 0], [-1, 2, 2]])
    np.save("vectors.npy", vectors)
    cosines = json.loads(program("custom_op", "vectors.npy").split("] ", 1)[1])
    np.testing.assert_allclose(cosines, [[1, 0, 1 / 3], [0, 0, 0], [1 / 3, 0, 1]], rtol=1e-6)
    assert 'op: "example.Normalise"' in Path("saved.txtpb").read_text()
