"""The rule for the parts of the double's shared library."""

load("//tools/build:defs.bzl", "sg_library")

def double_library(name, **kwargs):
    """A folder's sources, never sanitized: the sanitizers cannot follow a switch of stacks."""
    sg_library(
        name = name,
        testonly = True,
        srcs = native.glob(["*.cc"]),
        hdrs = native.glob(["*.h"]),
        precompiled = "cuda_double",
        # It switches stacks in assembly, and loads x86's object files.
        target_compatible_with = ["@platforms//cpu:x86_64"],
        visibility = ["//tests/fakes/cuda:__subpackages__"],
        alwayslink = True,
        **kwargs
    )
