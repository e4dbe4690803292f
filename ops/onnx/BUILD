load("//proto:defs.bzl", "generated_messages")
load("//tools/build:defs.bzl", "sg_library")

generated_messages(
    name = "model",
    src = "model.proto",
    visibility = ["//tests:__subpackages__"],
)

sg_library(
    name = "onnx",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:above_engine"],
    deps = [
        ":model",
        "//engine/graph:proto",
        "//engine/io:file",
        "//ops",
        "//ops:graph_file",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/container:flat_hash_set",
    ],
)
