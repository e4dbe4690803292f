load("@rules_python//python:defs.bzl", "py_binary")
load("//tests:pytest.bzl", "sg_pytest")
load("//tools/build:defs.bzl", "sg_binary")

py_binary(
    name = "extract_cpp",
    srcs = ["extract_cpp.py"],
)

genrule(
    name = "cpp_examples_source",
    srcs = ["//:manual"],
    outs = ["cpp_examples.cc"],
    cmd = "$(location :extract_cpp) $(SRCS) >$@",
    tools = [":extract_cpp"],
)

sg_binary(
    name = "cpp_examples",
    testonly = True,
    srcs = ["cpp_examples.cc"],
    precompiled = "tests",
    deps = [
        "//:stillgraph",
        "//:tensor_file",
    ],
)

sg_pytest(
    name = "docs_test",
    data = [
        ":cpp_examples",
        "//:manual",
        "//examples:BUILD",
        "//examples:graphs",
        "//examples:own_ops",
        "//examples:run_from_c",
        "//examples:run_from_c.c",
        "//examples:serve_from_c.c",
        "//tests/fakes/ascend:libraries",
        "//tests/fakes/cuda:libcuda_double.so",
        "//tests/packaging:consumer",
        "//tools:op_reference",
        "//tools:support_table",
    ],
    deps = [
        "//tests/support:cli",
        "//tools/python",
    ],
)
