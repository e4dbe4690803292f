load("//tests:pytest.bzl", "sg_pytest")
load("//tools/package:defs.bzl", "objects")

package(default_testonly = True)

CROSS = ["//tools/build/aarch64:cross"]

objects(
    name = "kernel_objects",
    of = ["//engine/backends/cpu:kernels"],
    target_compatible_with = CROSS,
    without = ["//engine/ir"],
)

sg_pytest(
    name = "assembly_test",
    data = [
        ":kernel_objects",
        "@aarch64//:objdump",
    ],
    env = {"OBJDUMP": "$(rootpath @aarch64//:objdump)"},
    target_compatible_with = CROSS,
)
