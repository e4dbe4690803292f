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

# A precompiled header serves only the flags that it was compiled with, so each set has its own.
PRECOMPILED = {
    "ascend_double": ["-O2", "-fno-sanitize=function"],
    "cuda_double": ["-O2", "-fno-sanitize=all"],
    "plain": [],
    # Optimising tables of cases takes far longer than running them.
    "tests": ["-O0", "-U_FORTIFY_SOURCE"],
}

def _with_flags(rule, copts = [], deps = [], **kwargs):
    telling = [flag for flag in copts if not flag.startswith(("-W", "-fno-strict-aliasing"))]
    copts = COPTS + copts
    for name in [name for name, flags in PRECOMPILED.items() if flags == telling]:
        wanted = Label("//tools/build:precompile")
        path = "$(BINDIR)/tools/build/precompiled/%s.pch" % name
        copts += select({wanted: ["-include-pch", path], "//conditions:default": []})
        deps = deps + select({wanted: [Label("//tools/build/precompiled:" + name)], "//conditions:default": []})
    rule(copts = copts, deps = deps, **kwargs)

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
        copts = PRECOMPILED["tests"],
        deps = deps + ["@googletest//:gtest_main"],
        **kwargs
    )
