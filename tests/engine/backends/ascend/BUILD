load("//tests:defs.bzl", "double_test")
load("//tools/build:defs.bzl", "sg_library")

sg_library(
    name = "fixture",
    testonly = True,
    srcs = ["fixture.cc"],
    hdrs = ["fixture.h"],
    precompiled = "tests",
    deps = [
        "//engine/backends/ascend:api",
        "//tests/engine/backends:accelerator_testing",
        "//tests/fakes/ascend:cann",
        "//tests/fakes/ascend:double",
    ],
)

double_test(
    name = "process_test",
    srcs = ["loading_test.cc"],
    deps = [":fixture"],
)

double_test(
    name = "failure_test",
    srcs = ["failure_report_test.cc"],
    deps = [":fixture"],
)

double_test(
    name = "launch_test",
    srcs = [
        "loop_test.cc",
        "places_test.cc",
        "stream_test.cc",
    ],
    deps = [
        ":fixture",
        "//tests/fakes/cuda:double",
    ],
)

double_test(
    name = "threads_test",
    tags = ["threads"],
    deps = [":fixture"],
)
