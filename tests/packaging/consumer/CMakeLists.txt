cmake_minimum_required(VERSION 3.16)
project(consumer C CXX)

find_package(stillgraph 0.1 REQUIRED)
add_executable(service main.cc)
target_link_libraries(service PRIVATE stillgraph::stillgraph)
target_precompile_headers(service PRIVATE <stillgraph/stillgraph.h>)

add_executable(files files.cc)
target_link_libraries(files PRIVATE stillgraph::tensor_file)

add_executable(run_from_c run_from_c.c)
target_link_libraries(run_from_c PRIVATE stillgraph::c)

add_executable(serve_from_c serve_from_c.c own_ops.c)
target_link_libraries(serve_from_c PRIVATE stillgraph::c_static)

add_library(own_ops MODULE own_ops.c)
target_link_libraries(own_ops PRIVATE stillgraph::op)

add_custom_target(checked ALL stillgraph::cli check "${CMAKE_SOURCE_DIR}/buckets.txtpb")
