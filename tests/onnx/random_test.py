"""ONNX's random ops. No value is specified, so they are held to their distributions."""

import math

import numpy as np
import pytest
import stillgraph as sg
from models import EXECUTOR, imported, model

COUNT = 40_000
# Five standard errors of a fraction.
SLACK = 2.5 / math.sqrt(COUNT)


def graph_of(body, outputs="y", **initializers):
    made = model(f"(float[n,m] x) => ({outputs}) {{ {body} }}", **initializers)
    return sg.parse(sg.serialize(imported(made)))


def draw(graph, x=None, seed=1):
    x = np.zeros((COUNT, 1), "f4") if x is None else np.float32(x)
    return list(EXECUTOR.run(graph, {"x": x}, seed=seed).values())


def uniform(x):
    return (x + 2) / 5


def normal(x):
    return (1 + math.erf((x - 1) / 0.5 / math.sqrt(2))) / 2


@pytest.mark.parametrize(
    "call, dtype, below",
    [
        ("RandomUniformLike<low = -2.0, high = 3.0>(x)", "f4", uniform),
        (
            f"RandomUniform<low = -2.0, high = 3.0, dtype = 11, shape = [{COUNT}, 1]>()",
            "f8",
            uniform,
        ),
        ("RandomNormalLike<mean = 1.0, scale = 0.5, dtype = 10>(x)", "f2", normal),
        (
            f"RandomNormal<mean = 1.0, scale = 0.5, seed = 0.5, shape = [{COUNT}, 1]>()",
            "f4",
            normal,
        ),
    ],
)
def test_distribution(call, dtype, below):
    (y,) = draw(graph_of(f"y = {call}"))
    assert (y.dtype, y.shape) == (dtype, (COUNT, 1))
    for bound in np.linspace(-2, 3, 21):
        assert abs(np.mean(y < bound) - below(bound)) < SLACK


def test_two_nodes_and_two_seeds_are_independent():
    graph = graph_of("y = RandomNormalLike(x)  z = RandomNormalLike(x)", "y, z")
    all_four = np.hstack(draw(graph, seed=1) + draw(graph, seed=2))
    np.testing.assert_allclose(np.corrcoef(all_four.T), np.eye(4), atol=2 * SLACK)


def test_only_a_seed_repeats_the_values():
    unseeded, seeded = (
        graph_of(f"y = RandomUniformLike{seed}(x)") for seed in ("", "<seed = 3.0>")
    )
    assert not np.array_equal(draw(unseeded, seed=None), draw(unseeded, seed=None))
    assert np.array_equal(draw(unseeded, seed=5), draw(unseeded, seed=5))
    assert np.array_equal(draw(seeded, seed=None), draw(seeded, seed=6))


def test_bernoulli():
    (y,) = draw(graph_of("y = Bernoulli<dtype = 9>(x)"), [[0, 0.3, 1]] * COUNT)
    assert y.dtype == bool and not y[:, 0].any() and y[:, 2].all()
    assert abs(y[:, 1].mean() - 0.3) < SLACK


def test_multinomial():
    graph = graph_of(f"y = Multinomial<sample_size = {COUNT}>(x)")
    chances = np.array([[0, 0.2, 0.8, 0], [0.5, 0, 0.25, 0.25]])
    with np.errstate(divide="ignore"):
        (y,) = draw(graph, np.log(chances) + 900)
    counts = np.array([np.bincount(row, minlength=4) for row in y])
    assert y.dtype == "i4" and not counts[chances == 0].any()
    np.testing.assert_allclose(counts / COUNT, chances, atol=SLACK)
    for logit in np.nan, -np.inf:
        with pytest.raises(sg.RunError, match="the largest logit of each row must be finite"):
            draw(graph, [[logit, logit]])


def test_dropout_trains_only_if_it_is_told_to():
    text = "(float[n] x, bool trains) => (y, kept) { y, kept = Dropout(x, ratio, trains) }"
    function = sg.compile(imported(model(text, ratio=np.float32(0.75))))
    x = np.full(COUNT, 3, "f4")
    y, kept = function(x, True)
    assert abs(kept.mean() - 0.25) < SLACK
    np.testing.assert_array_equal(y, 12 * kept)
    y, kept = function(x, False)
    assert kept.all() and (y == 3).all()
