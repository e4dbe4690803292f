load("@rules_cc//cc:defs.bzl", "cc_binary")
load("@rules_python//python:defs.bzl", "py_binary")
load("//:defs.bzl", "stillgraph_embed", "stillgraph_test")
load("//tools/build:defs.bzl", "sg_binary", "sg_library")

package(default_visibility = ["//tests:__subpackages__"])

exports_files([
    "BUILD",
    "own_ops/own_ops.txtpb",
    "run_from_c.c",
    "serve_from_c.c",
])

filegroup(
    name = "graphs",
    srcs = glob(["*.txtpb"]),
)

sg_library(
    name = "example_main",
    hdrs = ["example_main.h"],
    deps = ["//:stillgraph"],
)

[
    sg_binary(
        name = name,
        srcs = [name + ".cc"],
        deps = [
            ":example_main",
            "//:stillgraph",
            "//:tensor_file",
        ],
    )
    for name in [
        "custom_op",
        "inspection",
        "photo_stats",
        "ranking",
        "sparse_pooling",
    ]
]

C99 = [
    "-std=c99",
    "-pedantic",
    "-Wall",
    "-Wextra",
    "-Werror",
]

cc_binary(
    name = "run_from_c",
    srcs = ["run_from_c.c"],
    copts = C99,
    deps = ["//:c"],
)

cc_binary(
    name = "serve_from_c",
    srcs = [
        "own_ops/own_ops.c",
        "serve_from_c.c",
    ],
    copts = C99,
    deps = ["//:c"],
)

filegroup(
    name = "own_ops",
    srcs = glob(["own_ops/*"]) + ["libown_ops.so"],
)

cc_binary(
    name = "libown_ops.so",
    srcs = ["own_ops/own_ops.c"],
    copts = C99,
    linkshared = True,
    deps = ["//:op"],
)

py_binary(
    name = "fit_ranking",
    srcs = ["fit_ranking.py"],
)

py_binary(
    name = "rank_queries",
    srcs = ["rank_queries.py"],
    imports = ["."],
    deps = ["//tools/python"],
)

py_binary(
    name = "score_on_dask",
    srcs = ["score_on_dask.py"],
    imports = ["."],
    deps = ["//tools/python"],
)

stillgraph_embed(
    name = "buckets_graph",
    devices = [
        "cpu",
        "ascend:0+saturate/310P",
    ],
    function = "examples::BucketsGraph",
    graph = "buckets.txtpb",
)

sg_binary(
    name = "embedded",
    srcs = ["embedded.cc"],
    deps = [":buckets_graph"],
)

DEVICES = [
    "cpu",
    "reference",
    "cuda",
    "ascend",
]

# Under a sanitizer these would only have the program built a second time.
TAGS = ["no_sanitizer"]

stillgraph_test(
    name = "buckets_test",
    devices = DEVICES,
    expected = {
        "bin": [[
            0,
            1,
            3,
        ]],
        "total": 1.4,
    },
    feeds = {"x": [[
        0,
        102,
        255,
    ]]},
    graph = "buckets.txtpb",
    tags = TAGS,
)

stillgraph_test(
    name = "photo_stats_test",
    devices = DEVICES,
    expected = "two_pixels.json",
    feeds = {"photo": [[
        [
            255,
            255,
            255,
        ],
        [
            10,
            20,
            30,
        ],
    ]]},
    graph = "photo_stats.txtpb",
    tags = TAGS,
)

stillgraph_test(
    name = "sparse_pooling_test",
    devices = DEVICES,
    expected = {
        "counts": [[
            2,
            0,
            1,
            0,
        ]],
        "pooled": [[
            [1.5],
            [-1],
            [4],
            [-1],
        ]],
    },
    feeds = {
        "embeddings": [
            [1],
            [2],
            [4],
        ],
        "fallback": [[[-1]]],
        "ids": [
            0,
            1,
            2,
        ],
        "indices": [
            [
                0,
                0,
                0,
            ],
            [
                0,
                0,
                1,
            ],
            [
                0,
                2,
                0,
            ],
        ],
        "slots": 2,
    },
    graph = "sparse_pooling.txtpb",
    tags = TAGS,
    ulp = 0,
)

stillgraph_test(
    name = "own_ops_test",
    expected = {"weights": [
        0.5,
        0.75,
    ]},
    feeds = {"ids": [
        1,
        1,
        3,
    ]},
    graph = "own_ops/own_ops.txtpb",
    ops = [":libown_ops.so"],
    tags = TAGS,
)
