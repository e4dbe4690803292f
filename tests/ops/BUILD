load("//tests:defs.bzl", "device_test")
load("//tools/build:defs.bzl", "sg_test")

sg_test(
    name = "graph_file_test",
    deps = ["//tests/support"],
)

sg_test(
    name = "side_files_test",
    deps = [
        "//engine/io/safetensors",
        "//tests/support",
    ],
)

sg_test(
    name = "huge_weights_test",
    timeout = "long",
    tags = [
        "manual",
        "no_sanitizer",
        "slow",
    ],
    deps = ["//tests/support"],
)

device_test(
    name = "fourier_test",
    deps = ["//tests/support"],
)

device_test(
    name = "random_test",
    deps = ["//tests/support"],
)

sg_test(
    name = "everyday_cpp_test",
    deps = ["//tests/support"],
)

sg_test(
    name = "call_graph_test",
    deps = ["//tests/support"],
)
