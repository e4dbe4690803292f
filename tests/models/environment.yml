# What exports the models and judges our answers. PyTorch comes from conda-forge because PyPI's
# build brings gigabytes of CUDA libraries.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pytorch=2.13=cpu_mkl*
  - torchvision=0.28=cpu*
