# Everything the build needs. tools/bazel installs it on first use.
channels:
  - conda-forge
dependencies:
  # Build
  - bazel=7.7.1
  - buildifier=8.5.1
  - pkg-config=0.29.2
  # Compiler
  - clangxx=22.1.0
  - clang-tools=22.1.0
  - lld=22.1.0
  - gxx=12.4.0  # For its headers: what we ship must run on the libstdc++ of GCC 12.
  - sysroot_linux-64=2.28
  # Engine
  - libprotobuf=6.33.5
  - libabseil=20260107.1
  - libhwy=1.4.0
  - dlpack=1.3
  - simdutf=8.2.0
  # Files and command line
  - libpng=1.6.59
  - libjpeg-turbo=3.2.0
  - libtiff=4.7.2
  - libzip=1.12.1
  - zlib=1.3.2
  - cli11=2.7.2
  - nlohmann_json=3.12.0
  # Packages
  - libprotobuf-static=6.33.5
  - patchelf=0.19.2
  # Tests
  - cuda-nvrtc-dev=13.0.88
  - cuda-cudart-dev=13.0.96
  - gtest=1.17.0  # The version that libprotobuf-static asks for.
  - python=3.13
  - pip
