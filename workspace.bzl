"""For a WORKSPACE that depends on stillgraph. docs/bazel.md is the manual."""

load("//tools/build:repositories.bzl", _repositories = "stillgraph_repositories")

stillgraph_repositories = _repositories
