load("@rules_python//python:defs.bzl", "py_library")
load("//tests:pytest.bzl", "sg_pytest")
load("//tools/build:defs.bzl", "sg_test")

py_library(
    name = "numpy_judge",
    testonly = True,
    srcs = ["numpy_judge.py"],
    imports = ["."],
    deps = ["//tests/support:cli"],
)

[
    sg_pytest(
        name = file.removesuffix(".py"),
        deps = [":numpy_judge"],
    )
    for file in glob(["numpy*_test.py"])
]

sg_test(
    name = "op_support_test",
    tags = ["slow_under_asan"],
    deps = [
        "//ops",
        "//tools/reference",
    ],
)

sg_pytest(
    name = "bundle_test",
    timeout = "long",
    data = [
        "//:docs/numerics.md",
        "//examples:graphs",
        "//tests/fakes/ascend:libraries",
        "//tests/fakes/cuda:libcuda_double.so",
        "//tools/bundle:programs",
        "//tools/bundle:scripts",
    ],
    # It runs again, from the bundle, suites that have targets of their own.
    tags = [
        "manual",
        "slow",
    ],
)
