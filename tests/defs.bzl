"""Tests that run on every device."""

load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tests:pytest.bzl", "sg_pytest")
load("//tools/build:defs.bzl", "sg_library", "sg_test")

# Each back end that has a test double, and the double's libraries.
_DOUBLES = {
    "ascend": "//tests/fakes/ascend:libraries",
    "cuda": "//tests/fakes/cuda:libcuda_double.so",
}

def _on_double(backend):
    return {"STILLGRAPH_TEST_DEVICE": backend + "_double"}

def double_test(name, tags = [], **kwargs):
    """A test that needs a double. Only `.ci/run --full` builds the doubles under the sanitizers."""
    sg_test(name = name, tags = tags + ["slow_under_asan"], **kwargs)

def device_test(name, srcs = [], deps = [], doubles = _DOUBLES.keys(), slow_on = [], asan_on = [], quick_on_double = None, tags = [], **kwargs):
    """Builds <name>.cc once, and runs it on this machine's devices and on the test doubles.

    Args:
      name: The test on this machine's devices. The others are like <name>_on_cuda_double.
      srcs: Further sources.
      deps: Libraries.
      doubles: The back ends whose doubles it runs on.
      slow_on: Those of them on which it is left to `.ci/run --full`, and "asan" if the test on this
        machine's devices is left to that under ASan.
      asan_on: Those of the slow doubles on which `.ci/run --full` runs it under ASan too.
      quick_on_double: An environment in which it is quick on those, for <name>_briefly_on_cuda_double.
      tags: For the tests.
      **kwargs: For the library.
    """
    sg_library(
        name = name + "_cases",
        srcs = [name + ".cc"] + srcs,
        precompiled = "tests",
        testonly = True,
        alwayslink = True,
        deps = deps + ["//tests/support:devices", "@googletest//:gtest_main"],
        **kwargs
    )
    cases = [name + "_cases"]
    cc_test(
        name = name,
        timeout = "long",
        tags = tags + (["slow_under_asan"] if "asan" in slow_on else []),
        deps = cases,
        visibility = ["//tools:__subpackages__"],
    )
    for backend in doubles:
        slow = backend in slow_on
        cc_test(
            name = "%s_on_%s_double" % (name, backend),
            timeout = "eternal",
            data = [_DOUBLES[backend]],
            env = _on_double(backend),
            shard_count = 2,
            tags = tags + ["double"] + (["manual", "slow"] if slow else []) + (["slow_under_asan"] if backend in asan_on or not slow else []),
            deps = cases,
        )
        if quick_on_double and slow:
            cc_test(
                name = "%s_briefly_on_%s_double" % (name, backend),
                timeout = "long",
                env = _on_double(backend) | quick_on_double,
                data = [_DOUBLES[backend]],
                tags = tags + ["double", "slow_under_asan"],
                deps = cases,
            )

def device_pytest(name, data = [], **kwargs):
    """Runs <name>.py on the CPU, and on each double as <name>_on_cuda_double and the like."""
    sg_pytest(name = name, data = data, **kwargs)
    for backend, libraries in _DOUBLES.items():
        sg_pytest(
            name = "%s_on_%s_double" % (name, backend),
            src = name + ".py",
            data = data + [libraries],
            env = _on_double(backend),
            tags = ["double"],
            **kwargs
        )
