"""The rules for the double's parts, and for the shared libraries made of them."""

load("//tools/build:defs.bzl", "sg_binary", "sg_library")

def double_part(name, srcs = None, **kwargs):
    """A folder's sources, optimised in every configuration."""
    sg_library(
        name = name,
        testonly = True,
        srcs = srcs or native.glob(["*.cc"]),
        hdrs = native.glob(["*.h"]),
        precompiled = "ascend_double",
        visibility = ["//tests/fakes/ascend:__subpackages__"],
        alwayslink = True,
        **kwargs
    )

def double_shared_library(name, exports, hidden = [], linkopts = [], deps = [], **kwargs):
    """A library that exports what matches `exports`, but for the names in `hidden`."""
    script = name + ".lds"
    native.genrule(
        name = name + "_exports",
        outs = [script],
        cmd = "echo '{ global: %s; local: %s; };' >$@" % ("; ".join(exports), "; ".join(hidden + ["*"])),
    )
    sg_binary(
        name = name,
        linkopts = linkopts + [
            "-Wl,--version-script=$(location %s)" % script,
            # Queued work and records hold its code and strings.
            "-Wl,-z,nodelete",
        ],
        linkshared = True,
        deps = deps + [script],
        **kwargs
    )

def _cann_library(name, exports, hidden = [], operator_library = "kUnsplit"):
    """A library with one of CANN's file names. It has no soname, as several share each name."""
    double_shared_library(
        name = name,
        srcs = ["library.cc", ":libascend_double_state.so"],
        exports = exports,
        hidden = hidden,
        linkopts = ["-Wl,-rpath,$$ORIGIN/.."],
        local_defines = ["SG_OPERATOR_LIBRARY=" + operator_library],
        deps = ["//tests/fakes/ascend/operators", "//tests/fakes/ascend/runtime"],
    )

def cann_libraries(name, libraries):
    """A filegroup of CANN's libraries and the one that they share.

    Args:
      name: The filegroup's name.
      libraries: From each library's path to its `exports`, `hidden` and `operator_library`.
    """
    for path, arguments in libraries.items():
        _cann_library(name = path, **arguments)
    native.filegroup(name = name, srcs = ["libascend_double_state.so"] + libraries.keys())
