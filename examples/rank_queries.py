"""Ranks the candidates of several queries in one graph. docs/ranking.md explains it.

Usage: rank_queries.py GRAPH
"""

import sys
from typing import Any

import numpy as np
import stillgraph as sg
from numpy.typing import NDArray
from sklearn.ensemble import GradientBoostingRegressor

Array = NDArray[Any]
BUCKETS, WIDTH = 512, 8

# These stand in for what training would give.
RANDOM = np.random.default_rng(0)
WORD_VECTORS = RANDOM.standard_normal((BUCKETS, WIDTH), "f4")
CATALOGUE = RANDOM.choice(10**12, 200, replace=False)
ITEM_VECTORS = RANDOM.standard_normal((len(CATALOGUE), WIDTH), "f4")


def fit_trees() -> Any:
    """A shopper who likes a close match at a low price."""
    match, price = RANDOM.normal(0, 2, 2000), RANDOM.uniform(1, 100, 2000)
    trees = GradientBoostingRegressor(n_estimators=40, random_state=0, init="zero")
    return trees.fit(np.stack([match, price], 1), np.tanh(match) - np.log(price) / 4)


def tables_of(model: Any) -> dict[str, Array]:
    """scikit-learn numbers each tree's nodes; the op numbers all splits, and all leaves."""
    roots, splits, thresholds, values = list[int](), list[Array](), list[float](), list[float]()
    for tree in (each.tree_ for each in model.estimators_[:, 0]):
        is_leaf = tree.children_left < 0
        number = np.where(
            is_leaf, -len(values) - np.cumsum(is_leaf), len(splits) + np.cumsum(~is_leaf) - 1
        )
        children = number[tree.children_left], number[tree.children_right]
        roots.append(number[0])
        splits += list(np.stack([tree.feature, *children, tree.missing_go_to_left], 1)[~is_leaf])
        thresholds += list(tree.threshold[~is_leaf])
        values += list(tree.value[is_leaf, 0, 0] * model.learning_rate)
    tables = {"roots": roots, "splits": splits, "thresholds": thresholds, "values": values}
    return {name: np.array(table) for name, table in tables.items()}


def ranker(trees: Any) -> sg.Graph:
    b, ends = sg.Builder(), sg.Dim("queries") + 1
    words = b.placeholder("words", "i64", ["words"])
    word_offsets = b.placeholder("word_offsets", "i64", [ends])
    items = b.placeholder("items", "i64", ["candidates"])
    prices = b.placeholder("prices", "f32", ["candidates"])
    item_offsets = b.placeholder("item_offsets", "i64", [ends])

    buckets = sg.hash(words, buckets=BUCKETS)
    queries = sg.embedding_bag(WORD_VECTORS, buckets, word_offsets, mode="mean")
    query_of_each = sg.gather(queries, sg.segment_ids(item_offsets, items.shape[0]))
    match = sg.sum(query_of_each * sg.lookup(items, CATALOGUE, ITEM_VECTORS), axis=1)
    scores = sg.tree_ensemble(sg.stack([match, prices], axis=1), **tables_of(trees)).sums

    best = sg.segment_top_k(scores[:, 0], item_offsets, 5)
    b.fetch("best_items", sg.gather(items, best.indices, fill=-1))
    b.fetch("best_scores", best.values)
    return b.build()


def main(path: str) -> None:
    graph = ranker(fit_trees())
    sg.save(graph, path)
    feeds: dict[str, Any] = {
        "words": [11, 4096, 7, 123456789],
        "word_offsets": [0, 3, 4],
        "items": CATALOGUE[:33],
        "prices": np.linspace(1, 99, 33, dtype="f4"),
        "item_offsets": [0, 30, 33],
    }
    print(sg.Executor("cpu").run(graph, feeds)["best_items"])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
