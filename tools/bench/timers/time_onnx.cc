// As time_graph, for ONNX Runtime through its C API, so that Python adds nothing to its times.
// The model's inputs and outputs are f32 of fixed sizes, and lie end to end in the two raw files.
//
//   time_onnx MODEL.onnx FEEDS.f32 OUTPUTS.f32 MODE SECONDS
//
// The headers come with the peers, so programs.py builds this and Bazel does not.
#include <onnxruntime_cxx_api.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "footprint.h"
#include "timing.h"

namespace stillgraph::bench {
namespace {

// What one thread needs to run the model. Two share no cache line. A binding is a little faster
// than passing prepared inputs and outputs by name.
struct alignas(128) Caller {
  Caller(Ort::Session& shared, std::span<float> feeds) : session(shared), binding(shared) {
    const Ort::AllocatorWithDefaultOptions allocator;
    for (size_t i = 0; const std::string& name : session.GetInputNames()) {
      const Ort::TypeInfo type = session.GetInputTypeInfo(i++);
      const std::vector<int64_t> shape = type.GetTensorTypeAndShapeInfo().GetShape();
      const size_t count = type.GetTensorTypeAndShapeInfo().GetElementCount();
      if (count > feeds.size()) throw std::runtime_error("the feeds do not fit the model");
      binding.BindInput(name.c_str(), Ort::Value::CreateTensor(allocator.GetInfo(), feeds.data(),
                                                               count, shape.data(), shape.size()));
      feeds = feeds.subspan(count);
    }
    for (size_t i = 0; const std::string& name : session.GetOutputNames()) {
      const auto shape = session.GetOutputTypeInfo(i++).GetTensorTypeAndShapeInfo().GetShape();
      outputs.push_back(Ort::Value::CreateTensor<float>(allocator, shape.data(), shape.size()));
      binding.BindOutput(name.c_str(), outputs.back());
    }
  }

  void operator()() { session.Run(options, binding); }

  Ort::Session& session;
  Ort::IoBinding binding;
  Ort::RunOptions options;
  std::vector<Ort::Value> outputs;
};

// Aligned as stillgraph's feeds are, and kept until the process ends.
std::span<float> ReadFeeds(const char* path) {
  const size_t count = std::filesystem::file_size(path) / sizeof(float);
  float* const feeds = new (std::align_val_t{64}) float[count];
  if (!std::ifstream(path).read(reinterpret_cast<char*>(feeds), count * sizeof(float)))
    throw std::runtime_error("cannot read the feeds");
  return {feeds, count};
}

void Main(int argc, char** argv) {
  if (argc != 6)
    throw std::runtime_error("usage: time_onnx MODEL.onnx FEEDS.f32 OUTPUTS.f32 MODE SECONDS");
  const double seconds = std::stod(argv[5]);
  const std::span<float> feeds = ReadFeeds(argv[2]);

  setenv("ORT_DISABLE_TELEMETRY", "1", /*overwrite=*/1);
  const Footprint footprint;
  const Ort::Env env;
  const std::string mode = argv[4];
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(mode == "rows" ? 1 : kThreads);
  Ort::Session session(env, argv[1], options);
  Caller caller(session, feeds);
  if (mode == "median") {
    std::cout << BestMedianMilliseconds(seconds, caller) << '\n';
  } else if (mode == "rows") {
    std::vector<Caller> callers;
    const size_t each = session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetElementCount();
    for (size_t at = 0; at < feeds.size(); at += each)
      callers.emplace_back(session, feeds.subspan(at));
    size_t next = 0;
    std::cout << BestMedianMilliseconds(seconds, [&] { callers[next++ % callers.size()](); })
              << '\n';
  } else if (mode == "p99") {
    Caller other(session, feeds);
    std::cout << ConcurrentP99Milliseconds(seconds, caller, other) << '\n';
  } else if (mode == "footprint") {
    footprint.Print(caller);
  } else {
    throw std::runtime_error("MODE is median, rows, p99 or footprint");
  }

  std::ofstream file(argv[3]);
  for (const Ort::Value& output : caller.outputs)
    file.write(output.GetTensorData<char>(), output.GetTensorSizeInBytes());
  if (!file.flush()) throw std::runtime_error("cannot write the outputs");
}

}  // namespace
}  // namespace stillgraph::bench

int main(int argc, char** argv) {
  try {
    stillgraph::bench::Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
