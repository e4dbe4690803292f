load("//tools/build:defs.bzl", "sg_library", "sg_test")

package(default_testonly = True)

sg_library(
    name = "harness",
    srcs = ["harness.cc"],
    hdrs = [
        "cases.h",
        "harness.h",
    ],
    deps = ["//tests/support"],
)

sg_library(
    name = "random_graphs",
    srcs = ["random_graphs.cc"],
    hdrs = ["random_graphs.h"],
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    visibility = ["//tests:__subpackages__"],
    deps = ["//tests/support"],
)

sg_test(
    name = "conformance_test",
    srcs = glob(["*_cases.cc"]),
    deps = [":harness"],
)

sg_test(
    name = "sweep_test",
    timeout = "long",
    deps = [":harness"],
)

sg_test(
    name = "random_graph_test",
    timeout = "long",
    deps = [
        ":harness",
        ":random_graphs",
    ],
)

sg_test(
    name = "ulp_test",
    data = ["//:docs/numerics.md"],
    deps = [":harness"],
)
