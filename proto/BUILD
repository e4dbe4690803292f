load("@rules_cc//cc:defs.bzl", "cc_library")

# The file is compiled as stillgraph/proto/graph.proto, so that its name in protobuf's global
# pool cannot clash with a user's own graph.proto.
genrule(
    name = "graph_pb",
    srcs = ["graph.proto"],
    outs = [
        "stillgraph/proto/graph.pb.cc",
        "stillgraph/proto/graph.pb.h",
    ],
    cmd = "$(location @protobuf//:protoc) --cpp_out=$(RULEDIR) " +
          "--proto_path=stillgraph/proto=$$(dirname $<) stillgraph/proto/graph.proto",
    tools = ["@protobuf//:protoc"],
)

cc_library(
    name = "graph",
    srcs = ["stillgraph/proto/graph.pb.cc"],
    hdrs = ["stillgraph/proto/graph.pb.h"],
    # Another workspace's default may be C++14, which protobuf's headers refuse.
    copts = ["-std=c++20"],
    includes = ["."],
    visibility = ["//engine/graph:__pkg__"],
    deps = ["@protobuf"],
)
