load("//tests:defs.bzl", "device_test")
load("//tests:pytest.bzl", "sg_pytest")
load("//tools/build:defs.bzl", "sg_library", "sg_test")

sg_test(
    name = "caches_test",
    deps = ["//engine/backends/cpu"],
)

sg_test(
    name = "thread_pool_test",
    tags = ["threads"],
    deps = ["//engine/backends/cpu"],
)

device_test(
    name = "huge_tensor_test",
    # Unfused, they need more memory than a test may take.
    doubles = ["cuda"],
    slow_on = ["cuda"],
    tags = ["no_sanitizer"],
    deps = ["//tests/support"],
)

sg_library(
    name = "accelerator_testing",
    testonly = True,
    srcs = ["accelerator_testing.cc"],
    hdrs = [
        "accelerator_testing.h",
        "scenario_steps.h",
    ],
    precompiled = "tests",
    visibility = [":__subpackages__"],
    deps = ["//tests/support:devices"],
)

sg_pytest(
    name = "inlining_test",
    data = ["//engine/backends/cpu:kernels"],
)
