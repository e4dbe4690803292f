load("@rules_python//python:defs.bzl", "py_binary")
load("//tests:defs.bzl", "device_test")

package(default_testonly = True)

py_binary(
    name = "pack_suite",
    srcs = ["pack_suite.py"],
)

genrule(
    name = "node_suite",
    outs = ["node_suite.safetensors"],
    cmd = "$(location :pack_suite) $@",
    tools = [":pack_suite"],
    visibility = ["//tests:__subpackages__"],
)

device_test(
    name = "node_suite_test",
    data = [
        "ascend_refusals.txt",
        "node_suite.safetensors",
        "refusals.txt",
    ],
    slow_on = ["cuda"],
    slow_under_asan_on = ["ascend"],
    deps = [
        "//:onnx",
        "//engine/io/safetensors",
        "//tests/support",
    ],
)
