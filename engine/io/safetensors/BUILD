load("//tools/build:defs.bzl", "sg_library")

# It links no codec, so graphs can keep their weights in it at little cost.
sg_library(
    name = "safetensors",
    srcs = glob(
        ["*.cc"],
        exclude = ["side_files.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["side_files.h"],
    ),
    precompiled = "core",
    visibility = ["//visibility:public"],
    deps = [
        "//engine/io:file",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@nlohmann_json//:json",
    ],
)

sg_library(
    name = "side_files",
    srcs = ["side_files.cc"],
    hdrs = ["side_files.h"],
    visibility = ["//ops:__pkg__"],
    deps = [":safetensors"],
)
