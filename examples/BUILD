load("//tools/build:defs.bzl", "sg_binary")

package(default_visibility = ["//tests:__subpackages__"])

filegroup(
    name = "graphs",
    srcs = glob(["*.txtpb"]),
)

sg_binary(
    name = "photo_stats",
    srcs = ["photo_stats.cc"],
    deps = [
        "//:stillgraph",
        "//:tensor_file",
    ],
)
