// Pools the embeddings of sparse ids. The ids sit in a [batch, field, slot] tensor in coordinate
// form, and each (batch, field) pair gets the mean of its own. sparse_pooling.txtpb is what it
// saves.
//
//   sparse_pooling FEEDS.npz GRAPH_TO_SAVE
#include "stillgraph/engine/io/tensor_file.h"
#include "stillgraph/examples/example_main.h"
#include "stillgraph/stillgraph.h"

namespace sg = stillgraph;

namespace {

constexpr int64_t kFields = 4;

absl::StatusOr<sg::Graph> BuildSparsePooling() {
  sg::Builder b;
  const sg::Value indices = b.Placeholder("indices", sg::DType::kI64, {"entries", 3});
  const sg::Value ids = b.Placeholder("ids", sg::DType::kI64, {"entries"});
  const sg::Value slots = b.Placeholder("slots", sg::DType::kI64, {});
  const sg::Value embeddings =
      b.Placeholder("embeddings", sg::DType::kF32, {"vocabulary", "width"});
  // What a pair with no ids gets. It also says how large the batch is.
  const sg::Value fallback = b.Placeholder("fallback", sg::DType::kF32, {"batch", 1, "width"});

  const sg::Value batch = sg::Gather(sg::ShapeOf(fallback), 0);
  const sg::Value shape = sg::Stack({batch, kFields, slots});
  const sg::Value as_bags = sg::Stack({-1, slots});
  const sg::Value bag =
      sg::Gather(sg::SparseReshape(indices, shape, as_bags).indices, 0, {.axis = 1});

  const sg::Dim bags = sg::Dim("batch") * kFields;
  const sg::Value sums = sg::Reshape(sg::SegmentSum(sg::Gather(embeddings, ids), bag, bags),
                                     {"batch", kFields, "width"});
  const sg::Value counts =
      b.Fetch("counts", sg::Reshape(sg::Bincount(bag, bags), {"batch", kFields}));
  const sg::Value divisor = sg::Cast(sg::ExpandDims(counts, -1), sg::DType::kF32);
  const sg::Value means = sums / divisor;
  b.Fetch("pooled", sg::Where(divisor > 0, means, fallback));
  return b.Build();
}

absl::StatusOr<sg::NamedTensors> Run(const example::Paths& paths) {
  const absl::StatusOr<sg::NamedTensors> feeds = sg::LoadTensors(paths[0]);
  if (!feeds.ok()) return feeds.status();
  return example::SaveAndRun(BuildSparsePooling(), paths[1], *feeds);
}

}  // namespace

int main(int argc, char** argv) {
  return example::Main(argc, argv, {"FEEDS.npz", "GRAPH_TO_SAVE"}, Run);
}
