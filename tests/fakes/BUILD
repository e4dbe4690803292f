load("//tools/build:defs.bzl", "sg_library")

sg_library(
    name = "prototypes",
    testonly = True,
    hdrs = ["prototypes.h"],
    visibility = [":__subpackages__"],
)
