load("//tools/build:defs.bzl", "sg_library", "sg_test")

sg_library(
    name = "fixture",
    testonly = True,
    hdrs = ["fixture.h"],
    deps = ["//tests/conformance:harness"],
)

sg_test(
    name = "chips_test",
    srcs = ["script_test.cc"],
    deps = [":fixture"],
)

sg_test(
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
