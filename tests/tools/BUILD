load("@rules_python//python:defs.bzl", "py_library")
load("//tools/build:defs.bzl", "sg_pytest", "sg_test")

sg_pytest(
    name = "cli_test",
    data = ["//examples:graphs"],
    deps = ["//tests/support:cli"],
)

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

sg_pytest(
    name = "tensor_files_test",
    deps = ["//tests/support:cli"],
)

sg_pytest(
    name = "cuda_cli_test",
    data = ["//tests/fakes/cuda:libcuda_double.so"],
    deps = ["//tests/support:cli"],
)

sg_pytest(
    name = "ascend_cli_test",
    data = ["//tests/fakes/ascend:libraries"],
    deps = ["//tests/support:cli"],
)

sg_pytest(
    name = "ops_command_test",
    deps = ["//tests/support:cli"],
)

sg_test(
    name = "op_support_test",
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
)
