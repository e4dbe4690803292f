load(":defs.bzl", "generated_messages")

generated_messages(
    name = "graph",
    src = "graph.proto",
    visibility = ["//engine/serialize:__pkg__"],
)
