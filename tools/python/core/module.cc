// stillgraph._core, the private half of the Python module. The public half is written in Python.
#include "stillgraph/tools/python/core/bindings.h"
#include "stillgraph/version.h"

NB_MODULE(_core, module) {
  namespace python = stillgraph::python;
  // Its report at exit would blame us for whatever a daemon thread or a traceback still holds.
  nanobind::set_leak_warnings(false);
  module.attr("VERSION") = STILLGRAPH_VERSION;
  python::BindDim(module);
  python::BindTensor(module);
  python::BindDlpack(module);
  python::BindGraph(module);
  python::BindBuilding(module);
  python::BindCustomOps(module);
  python::BindTensorFiles(module);
  python::BindRunning(module);
  python::BindEager(module);
}
