load("//tools/build:defs.bzl", "sg_library")

sg_library(
    name = "api",
    hdrs = glob(["driver/*api.h"]),
    visibility = ["//tests:__subpackages__"],
)

genrule(
    name = "kernel_text",
    srcs = glob(["kernels/*"]) + ["//engine/ir:coefficients.h"],
    outs = ["kernel_text.cc"],
    cmd = "$(location embed_kernels.sh) $(SRCS) >$@",
    tools = ["embed_kernels.sh"],
)

sg_library(
    name = "cuda",
    srcs = glob(["**/*.cc"]) + ["kernel_text.cc"],
    hdrs = glob(
        ["**/*.h"],
        exclude = ["driver/*api.h"],
    ),
    linkopts = ["-ldl"],
    precompiled = "accelerator",
    visibility = ["//:above_engine"],
    deps = [
        ":api",
        "//engine/io:file",
        "//engine/runtime",
    ],
)
