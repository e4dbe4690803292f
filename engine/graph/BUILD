load("//tools/build:defs.bzl", "sg_library")

package(default_visibility = [
    "//:above_engine",
    "//engine/backends:__subpackages__",
    "//engine/compiler:__pkg__",
    "//engine/runtime:__pkg__",
])

sg_library(
    name = "graph",
    srcs = glob(
        ["*.cc"],
        exclude = ["proto_*"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["*proto*"],
    ),
    deps = [
        "//engine/core",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/container:flat_hash_set",
    ],
)

# Apart, so that a program that reads no graph file links no protobuf.
sg_library(
    name = "proto",
    srcs = glob(["proto_*.cc"]),
    hdrs = glob(["*proto*.h"]),
    deps = [
        ":graph",
        "//proto:graph",
    ],
)
