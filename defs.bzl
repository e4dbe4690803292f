"""Rules for those who use stillgraph. docs/bazel.md is their manual."""

load("//tools/build:graph_embed.bzl", _embed = "stillgraph_embed")
load("//tools/build:graph_test.bzl", _test = "stillgraph_test")

stillgraph_embed = _embed
stillgraph_test = _test
