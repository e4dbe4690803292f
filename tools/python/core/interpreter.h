// Leaving Python's interpreter, and entering it again.
#pragma once

#include <cxxabi.h>
#include <unistd.h>

#include <utility>

#include "nanobind/nanobind.h"

namespace stillgraph::python {

namespace nb = nanobind;

// Before 3.14, Python ends a daemon thread at exit by unwinding it as it asks for the GIL. Through
// C++ that is an abort, so the thread waits for the process to end, as later versions have it do.
template <class Enter>
auto Entering(const Enter& enter) {
  try {
    return enter();
  } catch (const abi::__forced_unwind&) {
    while (true) pause();
  }
}

// Lets other Python threads run during `work`.
template <class Work>
auto WithoutGil(const Work& work) {
  struct Away {
    ~Away() {
      Entering([&] { PyEval_RestoreThread(state); });
    }
    PyThreadState* state = PyEval_SaveThread();
  } away;
  return work();
}

// What is rare or intricate is written in Python.
template <class... Arguments>
nb::object CallPython(const char* module, const char* name, Arguments&&... arguments) {
  const nb::tuple packed = nb::make_tuple(std::forward<Arguments>(arguments)...);
  const nb::object loaded = nb::steal(Entering([&] { return PyImport_ImportModule(module); }));
  if (!loaded.is_valid()) throw nb::python_error();
  const nb::object function = nb::getattr(loaded, name);
  PyObject* result = Entering([&] { return PyObject_CallObject(function.ptr(), packed.ptr()); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace stillgraph::python
