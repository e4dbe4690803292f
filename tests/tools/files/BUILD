load("@rules_cc//cc:defs.bzl", "cc_binary")
load("@rules_python//python:defs.bzl", "py_library")
load("//tests:pytest.bzl", "sg_pytest")
load("//tools/build:defs.bzl", "sg_library")

package(default_testonly = True)

SLOW = ["large_npz_test.py"]

[
    sg_pytest(
        name = file.removesuffix(".py"),
        data = [":libfaults.so"] if file == "write_faults_test.py" else [],
        tags = [
            "manual",
            "slow",
        ] if file in SLOW else [],
        deps = [
            ":makers",
            "//tests/support:cli",
            "//tests/support:tree_files",
        ],
    )
    for file in glob(["*_test.py"])
]

py_library(
    name = "makers",
    srcs = ["makers.py"],
    imports = ["."],
)

sg_library(
    name = "faults",
    srcs = ["faults.cc"],
    linkopts = ["-ldl"],
    alwayslink = True,
)

cc_binary(
    name = "libfaults.so",
    linkshared = True,
    deps = [":faults"],
)
