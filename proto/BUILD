load(":defs.bzl", "generated_messages")

generated_messages(
    name = "graph",
    src = "graph.proto",
    visibility = ["//engine/graph:__pkg__"],
)
