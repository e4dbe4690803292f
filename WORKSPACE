workspace(name = "stillgraph")

load("//:workspace.bzl", "stillgraph_repositories")
load("//tools/build:dev_repositories.bzl", "dev_repositories")

dev_repositories()

stillgraph_repositories()

register_toolchains("@stillgraph_tools//:python_toolchain")
