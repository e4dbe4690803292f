# stillgraph::stillgraph   The C++ API, and the Abseil that it needs.
# stillgraph::tensor_file  The same, with the readers of npy, npz, CSV and images.
# stillgraph::c            The C API alone, which brings no Abseil.
# stillgraph::c_static     The same, as one static library.
# stillgraph::op           The header for a shared library of ops, which links nothing.
# stillgraph::cli          The program.
get_filename_component(_stillgraph_root "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_stillgraph_root "${_stillgraph_root}/../../.." ABSOLUTE)
set(stillgraph_ABSEIL_VERSION "@ABSEIL@")

if(NOT TARGET stillgraph::c)
  add_library(stillgraph::op INTERFACE IMPORTED)
  set_target_properties(stillgraph::op PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_stillgraph_root}/include")

  add_library(stillgraph::c SHARED IMPORTED)
  set_target_properties(stillgraph::c PROPERTIES
    IMPORTED_LOCATION "${_stillgraph_root}/lib/libstillgraph_c.so.0"
    IMPORTED_SONAME libstillgraph_c.so.0
    INTERFACE_LINK_LIBRARIES stillgraph::op)

  add_library(stillgraph::c_static STATIC IMPORTED)
  set_target_properties(stillgraph::c_static PROPERTIES
    IMPORTED_LOCATION "${_stillgraph_root}/lib/libstillgraph_c.a"
    INTERFACE_LINK_LIBRARIES "stillgraph::op;stdc++;m;dl;-pthread")

  add_library(stillgraph::stillgraph SHARED IMPORTED)
  set_target_properties(stillgraph::stillgraph PROPERTIES
    IMPORTED_LOCATION "${_stillgraph_root}/lib/libstillgraph.so"
    IMPORTED_SONAME libstillgraph.so
    INTERFACE_COMPILE_FEATURES cxx_std_20
    INTERFACE_INCLUDE_DIRECTORIES "${_stillgraph_root}/include/stillgraph/abseil"
    INTERFACE_LINK_DIRECTORIES "${_stillgraph_root}/lib"
    INTERFACE_LINK_LIBRARIES "stillgraph::op;-lstillgraph_abseil;-pthread")

  add_library(stillgraph::tensor_file SHARED IMPORTED)
  set_target_properties(stillgraph::tensor_file PROPERTIES
    IMPORTED_LOCATION "${_stillgraph_root}/lib/libstillgraph_tensor_file.so"
    IMPORTED_SONAME libstillgraph_tensor_file.so
    INTERFACE_LINK_LIBRARIES stillgraph::stillgraph)

  add_executable(stillgraph::cli IMPORTED)
  set_target_properties(stillgraph::cli PROPERTIES
    IMPORTED_LOCATION "${_stillgraph_root}/bin/stillgraph")
endif()

unset(_stillgraph_root)
