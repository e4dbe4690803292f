"""The project's C++ rules: the standard ones, with our flags."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

COPTS = [
    # These are here and not in .bazelrc, so that they also hold when another workspace builds us.
    # Fast math or a fused multiply-add would break the numeric contract.
    "-std=c++20",
    "-fno-fast-math",
    "-ffp-contract=off",
    "-Wall",
    "-Wextra",
    "-Wno-missing-field-initializers",
    "-Wno-sign-compare",
]

# Optimising code that runs once per graph takes a sanitizer build far longer than running it does.
_COLD = select({Label("//tools/build:sanitizer"): ["-O0"], "//conditions:default": []})

# The builder, lowerings and compiler passes are a third of the engine, and run once for a graph.
def _small(under_sanitizer):
    return select({Label("//tools/build:sanitizer"): under_sanitizer, "//conditions:default": ["-Os"]})

# The sets of precompiled headers that precompiled/BUILD defines, and the flags of each. A target
# names one with `precompiled`, and gets its flags, since a set serves only those it was built with.
PRECOMPILED = {
    "accelerator": _COLD,
    # The engine passes an int for an enum, and has opaque types of its own. That is the same to the
    # ABI, and declarations_test checks it, but it is not the same type to UBSan.
    "ascend_double": ["-O2", "-fno-sanitize=function"],
    # This has the loops of the reference too, on which the tests spend much of their time.
    "builder": _small([]),
    "core": [],
    "cuda_double": ["-O2", "-fno-sanitize=all"],
    "graph": [],
    "json": _COLD,
    "onnx": _COLD,
    "ops": _small(["-O0"]),
    "plain": [],
    "python": ["-fvisibility=hidden"],
    "runtime": [],
    # Optimising tables of cases takes far longer than running them.
    "tests": ["-O0", "-U_FORTIFY_SOURCE"],
}

def _with_flags(rule, copts = [], deps = [], precompiled = "plain", **kwargs):
    wanted = Label("//tools/build:precompile")

    # With -fmodule-file-deps, Bazel sees that a file depends on the precompiled header.
    flags = ["-fmodule-file-deps", "-include-pch", "$(BINDIR)/tools/build/precompiled/%s.pch" % precompiled]
    header = Label("//tools/build/precompiled:" + precompiled)
    rule(
        copts = COPTS + copts + PRECOMPILED[precompiled] + select({wanted: flags, "//conditions:default": []}),
        deps = deps + select({wanted: [header], "//conditions:default": []}),
        **kwargs
    )

def sg_library(name, **kwargs):
    """A library whose headers are included as "stillgraph/<path in the repository>"."""
    _with_flags(cc_library, name = name, include_prefix = "stillgraph", strip_include_prefix = "/", **kwargs)

def sg_binary(name, **kwargs):
    _with_flags(cc_binary, name = name, **kwargs)

def sg_test(name, srcs = [], deps = [], **kwargs):
    """A GoogleTest target built from <name>.cc and `srcs`."""
    _with_flags(
        cc_test,
        name = name,
        srcs = [name + ".cc"] + srcs,
        precompiled = "tests",
        deps = deps + ["@googletest//:gtest_main"],
        **kwargs
    )
