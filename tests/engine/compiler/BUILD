load("//tools/build:defs.bzl", "sg_test")

sg_test(
    name = "plan_test",
    srcs = ["pipeline_test.cc"],
    deps = ["//tests/support"],
)

sg_test(
    name = "depth_test",
    tags = ["slow_under_asan"],
    deps = ["//tests/support"],
)
