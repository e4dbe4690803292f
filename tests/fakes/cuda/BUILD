load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tools/build:defs.bzl", "sg_library", "sg_test")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

sg_library(
    name = "control",
    hdrs = ["control.h"],
)

sg_library(
    name = "double",
    srcs = ["double.cc"],
    hdrs = ["double.h"],
    data = [":libcuda_double.so"],
    linkopts = ["-ldl"],
    deps = [":control"],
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

sg_test(
    name = "declarations_test",
    deps = [
        ":double",
        "//engine/backends/cuda:api",
        "//tests/fakes:prototypes",
        "@cuda//:headers",
        "@cuda//:toolkit_headers",
    ],
)

sg_test(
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
