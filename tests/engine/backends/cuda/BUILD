load("//tools/build:defs.bzl", "sg_library", "sg_test")

sg_library(
    name = "fixture",
    testonly = True,
    srcs = ["fixture.cc"],
    hdrs = ["fixture.h"],
    deps = [
        "//engine/backends/cuda",
        "//tests/engine/backends:accelerator_testing",
        "//tests/fakes/cuda:double",
    ],
)

[
    sg_test(
        name = name,
        deps = [":fixture"],
    )
    for name in [
        "availability_test",
        "failure_test",
        "kernel_cache_test",
        "memory_test",
        "mismatch_test",
        "replay_test",
        "stream_error_test",
        "stream_test",
        "synchronisation_test",
    ]
]

sg_test(
    name = "allocation_test",
    tags = ["no_sanitizer"],
    deps = [
        ":fixture",
        "//tests/support/allocations",
    ],
)

sg_test(
    name = "tensor_test",
    deps = [
        ":fixture",
        "//:tensor_file",
    ],
)

sg_test(
    name = "threads_test",
    tags = ["threads"],
    deps = [":fixture"],
)
