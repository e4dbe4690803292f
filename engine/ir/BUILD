load("//tools/build:defs.bzl", "sg_library")

sg_library(
    name = "ir",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    precompiled = "builder",
    visibility = ["//:internal"],
    deps = [
        "//engine/core",
        "@abseil-cpp//absl/functional:overload",
    ],
)

exports_files(["coefficients.h"])
