load("@rules_python//python:defs.bzl", "py_library")
load("//tools/build:defs.bzl", "sg_binary", "sg_library")
load("//tools/package:defs.bzl", "WITH_PRIVATE_PROTOBUF")

package(default_visibility = ["//:internal"])

sg_library(
    name = "core",
    srcs = glob(["core/*.cc"]),
    hdrs = glob(["core/*.h"]),
    linkstatic = True,
    precompiled = "python",
    deps = [
        "//:onnx",
        "//:op_library",
        "//:stillgraph",
        "//:tensor_file",
        "//engine/inspect:dot",
        "//engine/interop:bools",
        "//engine/interop:device_name",
        "//engine/interop:dlpack",
        "//ops/import:any_graph",
        "@python_extension//:nanobind",
        "@python_extension//:numpy",
    ],
    alwayslink = True,
)

sg_binary(
    name = "stillgraph/_core.so",
    additional_linker_inputs = ["core/exports.map"],
    linkopts = WITH_PRIVATE_PROTOBUF + ["-Wl,--version-script=$(location core/exports.map)"],
    linkshared = True,
    deps = [
        ":core",
    ],
)

genrule(
    name = "ops",
    # As a tool, the program would be compiled a second time.
    srcs = [
        "generate_ops.py",
        "//tools:stillgraph",
    ],
    outs = [
        "stillgraph/_ops.py",
        "stillgraph/_ops.pyi",
    ],
    cmd = "$(location //tools:stillgraph) ops --json --device cpu | " +
          "$(location @stillgraph_tools//:python3.bin) $(location generate_ops.py) /dev/stdin $(OUTS)",
    tools = ["@stillgraph_tools//:python3.bin"],
)

py_library(
    name = "python",
    srcs = glob(["stillgraph/*.py"]) + ["stillgraph/_ops.py"],
    data = [
        "stillgraph/_core.pyi",
        "stillgraph/_core.so",
        "stillgraph/_ops.pyi",
        "stillgraph/py.typed",
    ],
    imports = ["."],
)
