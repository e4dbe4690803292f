load("@rules_python//python:defs.bzl", "py_library")
load("//tests:defs.bzl", "device_pytest")
load("//tests:pytest.bzl", "sg_pytest")

package(default_testonly = True)

py_library(
    name = "cases",
    srcs = ["arrays.py"] + glob(["*cases.py"]),
    imports = ["."],
)

sg_pytest(
    name = "ops_test",
    deps = [
        ":cases",
        "//tools/python",
    ],
)

sg_pytest(
    name = "arrays_test",
    deps = ["//tools/python"],
)

sg_pytest(
    name = "pillow_resize_test",
    deps = ["//tools/python"],
)

sg_pytest(
    name = "quantize_test",
    deps = ["//tools/python"],
)

sg_pytest(
    name = "opencv_test",
    deps = ["//tools/python"],
)

sg_pytest(
    name = "builder_test",
    data = ["//examples:graphs"],
    deps = ["//tools/python"],
)

device_pytest(
    name = "running_test",
    deps = [
        "//tests/support:cli",
        "//tools/python",
    ],
)

sg_pytest(
    name = "process_test",
    data = [
        "//examples:graphs",
        "//tests/compatibility:version_1/graph.pickle",
    ],
    deps = [
        "//examples:score_on_dask",
        "//tools/python",
    ],
)

sg_pytest(
    name = "stubs_test",
    data = [
        "//:MODULE.bazel",
        "//:pyproject.toml",
    ],
    deps = [
        "//tests/support:cli",
        "//tools/python",
    ],
)

sg_pytest(
    name = "custom_op_test",
    data = [
        "//examples:graphs",
        "//examples:own_ops",
    ],
    deps = ["//tools/python"],
)

sg_pytest(
    name = "service_test",
    deps = ["//tools/python"],
)
