load("//tools/build:defs.bzl", "sg_library")

# Each Highway target compiles every kernel once more. x86 keeps AVX2, one AVX-512 and the portable
# fallback, and Arm the NEON that every core has. All have vectors of a fixed length, which the
# kernels rely on.
_UNUSED_TARGETS = [
    "HWY_AVX10_2",
    "HWY_AVX3_SPR",
    "HWY_AVX3_ZEN4",
    "HWY_AVX3_DL",
    "HWY_SSE4",
    "HWY_SSSE3",
    # Highway does not trust GCC with its fallback, and the kernels need more than one lane.
    "(HWY_BROKEN_EMU128?0:HWY_SSE2)",
    "HWY_ALL_SVE",
    "HWY_NEON_BF16",
    # This one only adds the crypto extension.
    "HWY_NEON",
]

_COPTS = [
    # Elements are moved as unsigned integers of their width.
    "-fno-strict-aliasing",
    # GCC may ignore the hints that are meant for clang.
    "-Wno-attributes",
    "-Wno-unknown-pragmas",
]

sg_library(
    name = "kernels",
    srcs = glob(["kernels/*.cc"]),
    hdrs = glob(["kernels/*.h"]),
    copts = _COPTS,
    local_defines = select({
        "//tools/build:without_avx512": ["HWY_DISABLED_TARGETS='(%s)'" % "|".join(_UNUSED_TARGETS + ["HWY_AVX3"])],
        "//conditions:default": ["HWY_DISABLED_TARGETS='(%s)'" % "|".join(_UNUSED_TARGETS)],
    }),
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//engine/ir",
        "@highway//:hwy",
        "@highway//:math",
    ],
)

sg_library(
    name = "cpu",
    srcs = glob(
        ["**/*.cc"],
        exclude = ["kernels/*"],
    ),
    hdrs = glob(
        ["**/*.h"],
        exclude = ["kernels/*"],
    ),
    copts = _COPTS,
    linkopts = ["-pthread"],
    precompiled = "runtime",
    visibility = ["//:above_engine"],
    deps = [
        ":kernels",
        "//engine/runtime",
    ],
)
