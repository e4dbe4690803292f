load("//tools/build:defs.bzl", "sg_library")

sg_library(
    name = "c",
    srcs = ["api.cc"],
    hdrs = ["api.h"],
    precompiled = "accelerator",
    visibility = ["//:internal"],
    deps = [
        "//:onnx",
        "//:stillgraph",
        "//:version",
        "//engine/interop:bools",
        "//engine/interop:device_name",
        "//engine/interop:dlpack",
        "//engine/interop:named_context",
        "//ops/import:any_graph",
        "@dlpack",
    ],
)
