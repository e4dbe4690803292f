// Builds the graph of photo_stats.txtpb in C++, saves it, and runs it on a photograph.
//
//   photo_stats PHOTO GRAPH_TO_SAVE
#include <cstdint>

#include "stillgraph/engine/io/tensor_file.h"
#include "stillgraph/examples/example_main.h"
#include "stillgraph/stillgraph.h"

namespace sg = stillgraph;

namespace {

absl::StatusOr<sg::Graph> BuildPhotoStats() {
  sg::Builder b;
  const sg::Value photo = b.Placeholder("photo", sg::DType::kU8, {"height", "width", 3});
  b.Fetch("channel_sums", sg::ChannelSum(photo));

  const sg::Value weighted =
      sg::Cast(photo, sg::DType::kU16) * sg::Tensor::Of<uint16_t>({77, 150, 29});
  const sg::Value level =
      sg::Divide(sg::Sum(weighted, {.axes = {-1}}), 256, {.mode = sg::DivideMode::kFloor});
  const sg::Value grey = b.Name("grey", sg::Cast(level, sg::DType::kU8));

  const auto [darkest, brightest, darkest_at, brightest_at] = sg::MinMaxLoc(grey);
  b.Fetch("darkest", darkest);
  b.Fetch("darkest_at", darkest_at);
  b.Fetch("brightest", brightest);
  b.Fetch("brightest_at", brightest_at);

  const sg::Value buckets =
      b.Name("buckets", sg::Bucketize(grey / 255, sg::Tensor::Of<float>({0.25, 0.5, 0.75})));
  b.Fetch("bucket_counts", sg::Bincount(buckets, 4));
  return b.Build();
}

absl::StatusOr<sg::NamedTensors> Run(const example::Paths& paths) {
  const absl::StatusOr<sg::Tensor> photo = sg::LoadTensor(paths[0]);
  if (!photo.ok()) return photo.status();
  return example::SaveAndRun(BuildPhotoStats(), paths[1], {{"photo", *photo}});
}

}  // namespace

int main(int argc, char** argv) {
  return example::Main(argc, argv, {"PHOTO", "GRAPH_TO_SAVE"}, Run);
}
