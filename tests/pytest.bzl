"""Python tests. Apart from the C++ rules, whose users need no rules_python."""

load("@rules_python//python:defs.bzl", "py_test")

def sg_pytest(name, src = None, deps = [], tags = [], **kwargs):
    """A pytest target built from `src`, by default <name>.py."""
    src = src or name + ".py"
    py_test(
        name = name,
        srcs = [src, "//tests:pytest_main.py"],
        main = "//tests:pytest_main.py",
        args = ["$(rootpath %s)" % src],
        deps = deps,
        tags = tags + ["python"],
        **kwargs
    )
