// The small messages of the file format, to and from the engine's types.
#pragma once

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/scalar.h"
#include "stillgraph/engine/graph/graph.h"
#include "stillgraph/engine/graph/internal/op_def.h"
#include "stillgraph/engine/serialize/graph_proto.h"
#include "stillgraph/proto/graph.pb.h"

namespace stillgraph::internal {

absl::StatusOr<Tensor> FromProto(const proto::Tensor& message, SideReader side);
absl::StatusOr<Dim> FromProto(const proto::Dim& message);
absl::StatusOr<Scalar> FromProto(const proto::Scalar& message);
absl::StatusOr<Attr> FromProto(const proto::Attr& message);
absl::StatusOr<PlaceholderInfo> FromProto(const proto::Placeholder& message, SideReader side);

// Its dtype and shape alone.
void TypeToProto(const Tensor& tensor, proto::Tensor& message);
// With `readable`, a small tensor is written as numbers if they give back the same bits.
void ToProto(const Tensor& tensor, bool readable, proto::Tensor& message);
void ToProto(const Dim& dim, proto::Dim& message);
void ToProto(const Scalar& scalar, proto::Scalar& message);
void ToProto(const Attr& attr, proto::Attr& message);
// Writes all of the placeholder but its default.
void ToProto(const PlaceholderInfo& placeholder, proto::Placeholder& message);

}  // namespace stillgraph::internal
