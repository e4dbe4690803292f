load("//tests:defs.bzl", "double_test")
load("//tools/build:defs.bzl", "sg_library")

sg_library(
    name = "fixture",
    testonly = True,
    srcs = ["fixture.cc"],
    hdrs = ["fixture.h"],
    precompiled = "tests",
    deps = [
        "//engine/backends/cuda",
        "//tests/engine/backends:accelerator_testing",
        "//tests/fakes/cuda:double",
    ],
)

[
    double_test(
        name = name,
        deps = [":fixture"],
    )
    for name in [
        "availability_test",
        "cudnn_test",
        "failure_test",
        "kernel_cache_test",
        "memory_test",
        "mismatch_test",
        "networks_test",
        "quantized_test",
        "replay_test",
        "round_trips_test",
        "stream_error_test",
        "stream_test",
        "synchronisation_test",
    ]
]

double_test(
    name = "allocation_test",
    tags = ["no_sanitizer"],
    deps = [
        ":fixture",
        "//tests/support/allocations",
    ],
)

double_test(
    name = "tensor_test",
    deps = [
        ":fixture",
        "//:tensor_file",
    ],
)

double_test(
    name = "threads_test",
    tags = ["threads"],
    deps = [":fixture"],
)
