"""C++ from a .proto file."""

load("@rules_cc//cc:defs.bzl", "cc_library")

def generated_messages(name, src, visibility):
    """A library with the header "stillgraph/<path of src>.pb.h".

    The file is compiled under that path too, so that its name in protobuf's global pool cannot
    clash with one of a user's.

    Args:
      name: Of the library.
      src: A .proto file of this package.
      visibility: Of the library.
    """
    folder = "stillgraph/" + native.package_name()
    stem = folder + "/" + src.removesuffix(".proto")
    protoc = Label("@protobuf//:protoc")
    native.genrule(
        name = name + "_pb",
        srcs = [src],
        outs = [stem + ".pb.cc", stem + ".pb.h"],
        cmd = "$(location %s) --cpp_out=$(RULEDIR) --proto_path=%s=$$(dirname $<) %s.proto" % (protoc, folder, stem),
        tools = [protoc],
    )
    cc_library(
        name = name,
        srcs = [stem + ".pb.cc"],
        hdrs = [stem + ".pb.h"],
        # Another workspace's default may be C++14, which protobuf's headers refuse.
        copts = ["-std=c++20"],
        includes = ["."],
        visibility = visibility,
        deps = [Label("@protobuf")],
    )
