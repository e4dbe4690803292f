"""Fits the ranking example's model to the diabetes table of Efron and others, from scikit-learn.

A row's score is the chance that its patient's disease progresses more than the median.

Usage: fit_ranking.py MODEL.npz TABLE.npy
"""

import sys

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.neural_network import MLPClassifier

BUCKETS = 8
HIDDEN = 8


def main(model_path: str, table_path: str) -> None:
    table, progression = load_diabetes(return_X_y=True, scaled=False)
    label = progression > np.median(progression)
    mean, deviation = table.mean(axis=0), table.std(axis=0)
    columns = ((table - mean) / deviation).T
    # A little above the quantiles, which are often values of the table and would tie with them.
    edges = np.quantile(columns, np.arange(1, BUCKETS) / BUCKETS, axis=1).T + 1e-3
    buckets = np.array([np.searchsorted(*pair) for pair in zip(edges, columns, strict=True)])
    ids = buckets.T + BUCKETS * np.arange(len(columns))

    # A bucket's embedding is its mean value, and how far its labels lean.
    size = BUCKETS * len(columns)
    counts = np.maximum(np.bincount(ids.ravel(), minlength=size), 1)
    leaning = np.repeat(2 * label - 1, len(columns))
    sums = [np.bincount(ids.ravel(), weights, size) for weights in (columns.T.ravel(), leaning)]
    embeddings = np.stack(sums, axis=1) / counts[:, None]

    network = MLPClassifier((HIDDEN,), solver="lbfgs", alpha=10, max_iter=2000, random_state=0)
    network.fit(embeddings[ids].reshape(len(table), -1), label)
    model = {
        "mean": mean,
        "deviation": deviation,
        "edges": edges,
        "embeddings": embeddings,
        "hidden_weights": network.coefs_[0],
        "hidden_bias": network.intercepts_[0],
        "score_weights": network.coefs_[1][:, 0],
        "score_bias": network.intercepts_[1][0],
    }
    arrays = {name: np.asarray(array.round(4), np.float32) for name, array in model.items()}
    np.savez(model_path, allow_pickle=False, **arrays)
    np.save(table_path, table.astype(np.float32))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
