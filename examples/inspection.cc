// Holds a photograph of a part against a golden one. All the statistics come from one pass over the
// two; "defects" is there to be fetched when a part fails. inspection.txtpb is what it saves.
//
//   inspection GOLDEN PHOTO GRAPH_TO_SAVE
#include "stillgraph/engine/io/tensor_file.h"
#include "stillgraph/examples/example_main.h"
#include "stillgraph/stillgraph.h"

namespace sg = stillgraph;

namespace {

absl::StatusOr<sg::Graph> BuildInspection() {
  sg::Builder b;
  const sg::Value golden = b.Placeholder("golden", sg::DType::kU8, {"height", "width", 3});
  const sg::Value photo = b.Placeholder("photo", sg::DType::kU8, {"height", "width", 3});
  const sg::Value tolerance =
      b.Placeholder("tolerance", sg::DType::kU8, {}, sg::Tensor::OfScalar<uint8_t>(40));

  // Bytes would wrap below zero.
  const sg::Value larger = sg::Maximum(golden, photo);
  const sg::Value difference = larger - sg::Minimum(golden, photo);
  b.Fetch("mean", sg::Mean(difference, {.axes = {0, 1}}));
  b.Fetch("deviation", sg::Std(difference, {.axes = {0, 1}}));
  b.Fetch("worst", sg::Max(difference));

  const sg::Value pixel = sg::FloorDivide(sg::ArgMax(difference), 3);
  const sg::Value width = sg::Gather(sg::ShapeOf(photo), 1);
  b.Fetch("worst_at", sg::Stack({sg::FloorDivide(pixel, width), pixel % width}));

  const sg::Value off = difference > tolerance;
  b.Fetch("values_off", sg::Sum(off));
  b.Name("defects", sg::Transpose(sg::NonZero(sg::Any(off, {.axes = {2}}), {.symbol = "found"})));
  return b.Build();
}

absl::StatusOr<sg::NamedTensors> Run(const example::Paths& paths) {
  const absl::StatusOr<sg::Tensor> golden = sg::LoadTensor(paths[0]),
                                   photo = sg::LoadTensor(paths[1]);
  if (!golden.ok()) return golden.status();
  if (!photo.ok()) return photo.status();
  return example::SaveAndRun(BuildInspection(), paths[2], {{"golden", *golden}, {"photo", *photo}});
}

}  // namespace

int main(int argc, char** argv) {
  return example::Main(argc, argv, {"GOLDEN", "PHOTO", "GRAPH_TO_SAVE"}, Run);
}
