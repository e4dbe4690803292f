// Holds a photograph of a part against a golden one, and finds and measures its defects.
// docs/images.md explains it, and inspection.txtpb is what it saves.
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
  const sg::Value min_area =
      b.Placeholder("min_area", sg::DType::kI32, {}, sg::Tensor::OfScalar<int32_t>(4));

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

  // Closing bridges the gaps in a scratch, so that it counts as one defect.
  const sg::Value mask =
      sg::Erode(sg::Dilate(sg::Any(off, {.axes = {2}}), {.size = {5}}), {.size = {5}});
  const sg::ComponentsResult regions = sg::ConnectedComponents(mask, {.symbol = "regions"});
  b.Name("labels", regions.labels);
  const sg::Value areas = sg::Gather(regions.stats, 4, {.axis = 1});
  const sg::Value large = sg::Gather(sg::NonZero(areas >= min_area, {.symbol = "found"}), 0);
  b.Fetch("defects", sg::Gather(regions.stats, large));
  b.Fetch("centres", sg::Gather(regions.centroids, large));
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
