workspace(name = "stillgraph")

load("//tools/build:repositories.bzl", "stillgraph_repositories")

stillgraph_repositories()

register_toolchains("@stillgraph_tools//:python_toolchain")
