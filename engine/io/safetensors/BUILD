load("//tools/build:defs.bzl", "sg_library")

# It links no codec, so graphs can keep their weights in it at little cost.
sg_library(
    name = "safetensors",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//visibility:public"],
    deps = [
        "//engine/io:file",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@nlohmann_json//:json",
    ],
)
