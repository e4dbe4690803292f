# Building for 64-bit Arm on an x86 machine: --config=aarch64. docs/arm.md is the manual.

package(default_visibility = ["//visibility:public"])

constraint_setting(name = "origin")

# An Arm machine that builds for itself does not have this.
constraint_value(
    name = "cross",
    constraint_setting = ":origin",
)

platform(
    name = "aarch64",
    constraint_values = [
        ":cross",
        "@platforms//cpu:aarch64",
        "@platforms//os:linux",
    ],
)

toolchain(
    name = "toolchain",
    target_compatible_with = [":cross"],
    toolchain = "@aarch64//:compiler",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)
