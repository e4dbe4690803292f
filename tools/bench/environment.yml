# The benchmark's peers live apart from the toolchain: they are large and few people need them.
# PyTorch comes from conda-forge because PyPI's build brings gigabytes of CUDA libraries.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pytorch=2.13=cpu_mkl*
  - torchvision=0.28=cpu*
  # Only for its headers: time_onnx links the newer library of PyPI's wheel, which has none.
  - onnxruntime-cpp=1.24.2=*_cpu
