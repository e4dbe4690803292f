# The libraries that train the tree models, judge our answers, and are timed beside us.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  # Only for its headers: time_onnx links the newer library of PyPI's wheel, which has none.
  - onnxruntime-cpp=1.24.2=*_cpu
