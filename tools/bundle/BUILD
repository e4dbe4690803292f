package(
    default_testonly = True,
    default_visibility = ["//tests/tools:__pkg__"],
)

# They start in this order, so those with the longest cases come first.
SUITES = [
    "tests/onnx:node_suite_test",
    "tests/conformance:random_graph_test",
    "tests/conformance:sweep_test",
    "tests/conformance:kernel_paths_test",
    "tests/conformance:network_paths_test",
    "tests/conformance:conformance_test",
    "tests/conformance:ulp_test",
]

genrule(
    name = "suite_list",
    outs = ["suites.txt"],
    cmd = "echo %s >$@" % " ".join(SUITES).replace(":", "/"),
)

# What pack.py takes from Bazel.
filegroup(
    name = "programs",
    srcs = [
        "suites.txt",
        "//tests/onnx:node_suite",
        "//tests/onnx:refusals",
        "//tools:stillgraph",
        "//tools/bench:time_device",
    ] + ["//" + suite for suite in SUITES],
)

filegroup(
    name = "scripts",
    srcs = glob([
        "*.py",
        "runner/*",
    ]) + ["//tools/bench:scripts"],
)
