// Builds the graph of photo_stats.txtpb in C++, saves it, and runs it on a photograph.
//
//   photo_stats PHOTO GRAPH_TO_SAVE
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "stillgraph/engine/io/tensor_file.h"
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
  const sg::Value in_bucket = buckets == sg::Tensor::Of<int64_t>({4, 1, 1}, {0, 1, 2, 3});
  b.Fetch("bucket_counts", sg::Sum(in_bucket, {.axes = {1, 2}}));
  return b.Build();
}

absl::Status Run(const std::filesystem::path& photo_path, const std::filesystem::path& graph_path) {
  const absl::StatusOr<sg::Graph> graph = BuildPhotoStats();
  if (!graph.ok()) return graph.status();
  if (absl::Status saved = sg::SaveGraph(*graph, graph_path.string()); !saved.ok()) return saved;

  const absl::StatusOr<sg::Tensor> photo = sg::LoadTensor(photo_path.string());
  if (!photo.ok()) return photo.status();
  sg::Executor executor(sg::Device::Cpu());
  const absl::StatusOr<sg::NamedTensors> fetched = executor.Run(*graph, {{"photo", *photo}});
  if (!fetched.ok()) return fetched.status();
  for (const auto& [name, tensor] : *fetched)
    std::cout << name << ": " << tensor.ToString() << '\n';
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: photo_stats PHOTO GRAPH_TO_SAVE\n";
    return 2;
  }
  // Under `bazel run`, relative paths start from where the command was typed.
  const char* typed_in = std::getenv("BUILD_WORKING_DIRECTORY");
  const std::filesystem::path base = typed_in == nullptr ? "" : typed_in;
  const absl::Status status = Run(base / argv[1], base / argv[2]);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
