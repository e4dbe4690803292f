"""The example against a loop over its queries, with NumPy and scikit-learn."""

import numpy as np
import rank_queries as example
import stillgraph as sg


def test_it_saves_a_graph_that_fills_a_short_list(tmp_path, capsys):
    example.main(tmp_path / "ranker.txtpb")
    assert capsys.readouterr().out.split().count("-1") == 1
    assert list(sg.load(tmp_path / "ranker.txtpb").fetches) == ["best_items", "best_scores"]


def test_the_best_five_of_each_query():
    rng, trees = np.random.default_rng(1), example.fit_trees()
    words = [rng.integers(0, 2**40, count) for count in (3, 0, 1, 8)]
    items = [rng.choice([*example.CATALOGUE, *range(50)], count) for count in (40, 7, 0, 2)]
    prices = [rng.uniform(1, 100, len(each)).astype("f4") for each in items]
    feeds = {"prices": np.concatenate(prices)}
    for name, lists in ("word", words), ("item", items):
        feeds[f"{name}s"] = np.concatenate(lists)
        feeds[f"{name}_offsets"] = np.cumsum([0, *map(len, lists)])
    best_items, best_scores = sg.Executor("cpu").run(example.ranker(trees), feeds).values()

    vectors = dict(zip(example.CATALOGUE, example.ITEM_VECTORS, strict=True))
    assert best_items[2].tolist() == [-1] * 5
    for i in 0, 1, 3:
        rows = example.WORD_VECTORS[sg.hash(words[i]) % example.BUCKETS]
        query = rows.sum(0) / max(len(rows), 1)
        match = [query @ vectors[item] if item in vectors else 0 for item in items[i]]
        scores = trees.predict(np.stack([match, prices[i]], 1))
        order = np.argsort(-scores, kind="stable")[:5]
        assert best_items[i].tolist() == [*items[i][order], *[-1] * (5 - len(order))]
        np.testing.assert_allclose(best_scores[i, : len(order)], scores[order], rtol=1e-12)
