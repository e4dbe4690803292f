# Libraries with a protobuf and an Abseil of their own, beside which the wheel must import.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pytorch=2.13=cpu_mkl*
