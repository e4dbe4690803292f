# llama.cpp lives apart from the other peers, since it and PyTorch each pin their own MKL.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - llama.cpp=9222=cpu*
