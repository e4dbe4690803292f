// What the models of ai.onnx.ml share: their features, and how scores become results.
#pragma once

#include <string_view>
#include <vector>

#include "stillgraph/ops/onnx/import/node_context.h"

namespace stillgraph::importer {

// Input 0 as [rows, features], in f32 unless it is f64.
Value FeaturesOf(const NodeContext& n);

// The attribute `name` or `name`_as_tensor. Empty if both are absent.
std::vector<double> RealsOf(const NodeContext& n, std::string_view name);
// An attribute that is a tensor.
std::vector<double> NumbersOf(const NodeContext& n, std::string_view name);
// A constant, whose shape must fit the count of the numbers. `name` is for the error.
Value TableOf(const NodeContext& n, const std::vector<double>& numbers, DType dtype,
              const Sizes& sizes, std::string_view name);

// A classifier's labels, as i64 [classes]. `ints` names the attribute that they may be.
Outcome ClassesOf(const NodeContext& n, std::string_view ints);
// The label at each position.
Outcome ClassAt(const Outcome& classes, const Value& positions);

// By the name of a post_transform, or by the node's own.
Value Transformed(const Value& scores, std::string_view transform);
Value Transformed(const NodeContext& n, const Value& scores);

// From the second class's score, [rows, 1], those of both.
Value BothSigns(const Value& score);

}  // namespace stillgraph::importer
