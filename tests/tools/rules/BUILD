load("//:defs.bzl", "stillgraph_embed", "stillgraph_test")
load("//tests:pytest.bzl", "sg_pytest")
load("//tools/build:defs.bzl", "sg_test")

package(default_testonly = True)

NAME = "it's $(true) \"x\""

stillgraph_test(
    name = "awkward_text_test",
    expected = {
        NAME: [
            1.5,
            "nan",
            1e-07,
        ],
        "flags": [
            True,
            False,
        ],
    },
    feeds = {
        NAME: "a table.csv",
        "flags": (True, False),
    },
    graph = "echo.txtpb",
    tags = ["no_sanitizer"],
    ulp = 0,
)

stillgraph_test(
    name = "one_file_twice_test",
    expected = {NAME: ":a table.csv"},
    feeds = {NAME: "a table.csv"},
    graph = "echo.txtpb",
    tags = ["no_sanitizer"],
)

stillgraph_test(
    name = "side_file_test",
    data = ["//tests/compatibility:side_files"],
    expected = {"min_max:1": [200]},
    graph = "//tests/compatibility:version_1/every_op.binpb",
    tags = ["no_sanitizer"],
)

# rules_test.py runs these, which must fail.
[
    stillgraph_test(
        name = name,
        atol = 0.25,
        devices = [device],
        expected = {NAME: [
            1,
            2.5,
        ]},
        feeds = {NAME: [
            1.25,
            2,
        ]},
        graph = "echo.txtpb",
        tags = ["manual"],
    )
    for name, device in [
        ("wrong", "cpu"),
        ("no_such_device", "gpu"),
    ]
]

sg_pytest(
    name = "rules_test",
    data = [
        ":no_such_device",
        ":wrong",
        "//examples:embedded",
    ],
)

stillgraph_embed(
    name = "every_op",
    data = ["//tests/compatibility:side_files"],
    function = "EveryOp",
    graph = "//tests/compatibility:version_1/every_op.txtpb",
)

stillgraph_embed(
    name = "echo",
    function = "outer::inner::Echo",
    graph = "echo.txtpb",
)

stillgraph_embed(
    name = "own_ops",
    function = "OwnOps",
    graph = "//examples:own_ops/own_ops.txtpb",
    ops = ["//examples:libown_ops.so"],
)

sg_test(
    name = "embed_test",
    data = ["//examples:libown_ops.so"],
    tags = ["no_sanitizer"],
    deps = [
        ":echo",
        ":every_op",
        ":own_ops",
        "//:op_library",
    ],
)
