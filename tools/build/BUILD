# Starlark and scripts that set up the build.
