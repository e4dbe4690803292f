load("//tests:defs.bzl", "device_test")
load("//tools/build:defs.bzl", "sg_test")

sg_test(
    name = "executor_test",
    deps = ["//tests/support"],
)

sg_test(
    name = "context_test",
    deps = ["//tests/support"],
)

sg_test(
    name = "allocation_test",
    tags = ["no_sanitizer"],
    deps = [
        "//tests/conformance:random_graphs",
        "//tests/support",
        "//tests/support/allocations",
    ],
)

sg_test(
    name = "concurrency_test",
    tags = ["threads"],
    deps = ["//tests/support"],
)

sg_test(
    name = "context_pool_test",
    tags = ["threads"],
    deps = ["//tests/support"],
)

sg_test(
    name = "memory_test",
    deps = ["//tests/support"],
)

sg_test(
    name = "cache_test",
    tags = ["threads"],
    deps = ["//tests/support"],
)

device_test(
    name = "weights_file_test",
    deps = ["//tests/support"],
)

# These measure the process's memory and the time, which the sanitizers distort.
sg_test(
    name = "soak_test",
    tags = ["no_sanitizer"],
    deps = ["//tests/support"],
)

sg_test(
    name = "deadline_test",
    tags = ["no_sanitizer"],
    deps = ["//tests/support"],
)

sg_test(
    name = "value_dependent_test",
    deps = ["//tests/support"],
)

device_test(
    name = "control_flow_test",
    deps = ["//tests/support"],
)

device_test(
    name = "state_test",
    deps = ["//tests/support"],
)

sg_test(
    name = "measured_size_test",
    deps = ["//tests/support"],
)

sg_test(
    name = "threads_test",
    tags = ["threads"],
    deps = ["//tests/support"],
)

# The sanitizers' own locks do not survive a fork among threads.
sg_test(
    name = "fork_test",
    tags = ["no_sanitizer"],
    deps = ["//tests/support"],
)

sg_test(
    name = "growth_test",
    deps = ["//tests/support"],
)

device_test(
    name = "kernel_test",
    deps = ["//tests/support"],
)

sg_test(
    name = "profile_test",
    deps = ["//tests/support"],
)
