load("//tools/build:defs.bzl", "sg_library")

sg_library(
    name = "cli",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "literal.cc",
            "tensor_json.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "literal.h",
            "tensor_json.h",
        ],
    ),
    visibility = ["//tools:__pkg__"],
    deps = [
        ":tensor_json",
        "//:stillgraph",
        "//:tensor_file",
        "//engine/backends/ascend",
        "//engine/backends/ascend/lowering",
        "//engine/backends/cpu",
        "//engine/backends/cuda",
        "//engine/io:file",
        "//engine/io/csv",
        "//ops",
        "//tools/reference",
        "@abseil-cpp//absl/functional:overload",
        "@cli11",
        "@nlohmann_json//:json",
    ],
)

# These two are apart for the tests that read tensors from text.
sg_library(
    name = "literal",
    srcs = ["literal.cc"],
    hdrs = ["literal.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//engine/io/csv:number"],
)

sg_library(
    name = "tensor_json",
    srcs = ["tensor_json.cc"],
    hdrs = ["tensor_json.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":literal",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@nlohmann_json//:json",
    ],
)
