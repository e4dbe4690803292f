# The programs with which an x86 machine builds and tests for Arm. finish.py adds Arm's libraries.
channels:
  - conda-forge
dependencies:
  - binutils_impl_linux-aarch64=2.45.1
  - qemu-execve-aarch64=10.2.2
  - cmake=4.4.4
  - ninja=1.13.2
  - python=3.13
  - pip
