load("//tests:defs.bzl", "double_test")
load("//tools/build:defs.bzl", "sg_library")

sg_library(
    name = "fixture",
    testonly = True,
    hdrs = ["fixture.h"],
    deps = [
        "//tests/conformance:harness",
        "//tests/fakes/ascend:double",
    ],
)

double_test(
    name = "chips_test",
    srcs = ["script_test.cc"],
    deps = [":fixture"],
)

double_test(
    name = "huge_image_test",
    timeout = "long",
    tags = [
        "exclusive",
        "manual",
        "no_sanitizer",
        "slow",
    ],
    deps = [":fixture"],
)
