load("//proto:defs.bzl", "generated_messages")
load("//tools/build:defs.bzl", "sg_library")

generated_messages(
    name = "model",
    src = "model.proto",
    visibility = [
        "//tests:__subpackages__",
        "//tools/build/precompiled:__pkg__",
    ],
)

sg_library(
    name = "onnx",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    precompiled = "onnx",
    visibility = ["//:above_engine"],
    deps = [
        ":model",
        "//engine/io:file",
        "//engine/serialize",
        "//ops",
        "//ops:graph_file",
        "//ops/import",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@abseil-cpp//absl/functional:overload",
        "@abseil-cpp//absl/strings:cord",
    ],
)
