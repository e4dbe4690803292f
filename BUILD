exports_files([".clang-tidy"])

package_group(
    name = "internal",
    packages = ["//..."],
)
