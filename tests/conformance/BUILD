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
    deps = [":harness"],
)
