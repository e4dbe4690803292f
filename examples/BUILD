load("@rules_python//python:defs.bzl", "py_binary")
load("//tools/build:defs.bzl", "sg_binary", "sg_library")

package(default_visibility = ["//tests:__subpackages__"])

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

py_binary(
    name = "fit_ranking",
    srcs = ["fit_ranking.py"],
)
