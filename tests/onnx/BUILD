load("@rules_python//python:defs.bzl", "py_binary", "py_library")
load("//tests:defs.bzl", "device_test")
load("//tests:pytest.bzl", "sg_pytest")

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
    visibility = ["//tools/bundle:__pkg__"],
)

filegroup(
    name = "refusals",
    srcs = glob(["*refusals.txt"]),
    visibility = ["//tools/bundle:__pkg__"],
)

device_test(
    name = "node_suite_test",
    data = [
        ":node_suite",
        ":refusals",
    ],
    quick_on_double = {"GTEST_FILTER": "*.Sample/*"},
    slow_on = [
        "asan",
        "cuda",
    ],
    deps = [
        "//:onnx",
        "//engine/io/safetensors",
        "//ops/onnx:model",
        "//tests/support",
    ],
)

py_library(
    name = "models",
    srcs = ["models.py"],
    imports = ["."],
)

[
    sg_pytest(
        name = file.removesuffix(".py"),
        deps = [
            ":models",
            "//tests/support:cli",
            "//tools/python",
        ],
    )
    for file in glob(["*_test.py"])
]
