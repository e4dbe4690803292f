load("//tools/build:defs.bzl", "sg_library", "sg_test")

sg_library(
    name = "fixture",
    testonly = True,
    srcs = ["fixture.cc"],
    hdrs = ["fixture.h"],
    deps = [
        "//engine/backends/ascend:api",
        "//tests/engine/backends:accelerator_testing",
        "//tests/fakes/ascend:cann",
        "//tests/fakes/ascend:double",
    ],
)

sg_test(
    name = "process_test",
    srcs = ["loading_test.cc"],
    deps = [":fixture"],
)

sg_test(
    name = "failure_test",
    srcs = ["failure_report_test.cc"],
    deps = [":fixture"],
)

sg_test(
    name = "launch_test",
    srcs = [
        "places_test.cc",
        "stream_test.cc",
    ],
    deps = [
        ":fixture",
        "//tests/fakes/cuda:double",
    ],
)

sg_test(
    name = "threads_test",
    tags = ["threads"],
    deps = [":fixture"],
)
