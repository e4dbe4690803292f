load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tests:defs.bzl", "double_test")
load("//tools/build:defs.bzl", "sg_library")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

sg_library(
    name = "control",
    hdrs = ["control.h"],
)

sg_library(
    name = "loader",
    srcs = ["double.cc"],
    hdrs = ["double.h"],
    linkopts = ["-ldl"],
    deps = [":control"],
)

# The loader together with what it loads.
sg_library(
    name = "double",
    data = [":libcuda_double.so"],
    deps = [":loader"],
)

cc_binary(
    name = "libcuda_double.so",
    # A sanitized program's copies of the standard templates must not replace the library's own.
    linkopts = [
        "-Wl,-Bsymbolic",
        # Its state outlives any one user.
        "-Wl,-z,nodelete",
    ],
    linkshared = True,
    deps = ["//tests/fakes/cuda/api"],
)

double_test(
    name = "declarations_test",
    deps = [
        ":double",
        "//engine/backends/cuda:api",
        "//tests/fakes:prototypes",
        "@cuda//:headers",
        "@cuda//:toolkit_headers",
    ],
)

double_test(
    name = "double_test",
    srcs = [
        "double_kernels_test.cc",
        "double_test.h",
    ],
    linkopts = ["-pthread"],
    tags = ["threads"],
    deps = [
        ":double",
        "//engine/backends/cuda:api",
        "@cuda//:headers",
    ],
)
