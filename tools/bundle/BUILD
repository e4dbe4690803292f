package(
    default_testonly = True,
    default_visibility = ["//tests/tools:__pkg__"],
)

# They start in this order, so that a run that is cut short has said the most. First comes what the
# test doubles cannot show: races in each kind of kernel, and the vendor's own maths functions and
# matrix products. Then come each op's written answers, and last the cases that only vary those.
SUITES = [
    "tests/conformance:kernel_paths_test",
    "tests/conformance:ulp_test",
    "tests/conformance:network_paths_test",
    "tests/conformance:quantized_paths_test",
    "tests/conformance:conformance_test",
    "tests/onnx:node_suite_test",
    "tests/conformance:sweep_test",
    "tests/conformance:random_graph_test",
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
