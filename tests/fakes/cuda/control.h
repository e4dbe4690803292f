// What a test can ask of the CUDA double. One shared library stands in for the driver, NVRTC,
// cuBLAS and cuDNN, and exports `stillgraph_cuda_double`, a function that returns its Control.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stillgraph::test {

class CudaControl {
 public:
  enum class Order { kVaried, kForward, kBackward, kShuffled };

  struct Settings {
    int devices = 2;
    int capability = 90;
    int driver_version = 13000;
    int64_t memory_bytes = int64_t{16} << 30;  // Of each device.
    // Of a block's threads, and of the blocks. kVaried changes from launch to launch.
    Order order = Order::kVaried;
  };

  // Takes effect at once. Forgets every record, injected failure and edit, and clears sticky
  // errors. What is live or queued stays so.
  virtual void Reset(const Settings& settings) = 0;

  // The symbols called since Reset, in order.
  virtual std::vector<std::string> Calls() = 0;
  // The `nth` call of `symbol` from now, counting from 0, does nothing and returns `code`. A call
  // that releases something, pops a context or ends a capture still does so.
  virtual void Fail(std::string_view symbol, int nth, int code) = 0;
  // From now on `symbol` does nothing and succeeds, as if its caller had left it out.
  virtual void Ignore(std::string_view symbol) = 0;
  // In sources compiled from now on, the first `from` becomes `to`.
  virtual void Edit(std::string_view from, std::string_view to) = 0;
  // How many sources those edits have changed.
  virtual int Edits() = 0;

  // Each breach of CUDA's rules since Reset, in words. Injected failures are not among them.
  virtual std::vector<std::string> Complaints() = 0;
  // What has been created and not destroyed, in words: "2 streams", "1 allocation".
  virtual std::vector<std::string> Live() = 0;
  // How many launches, copies and the like wait on all streams.
  virtual int64_t Queued() = 0;

  // Since Reset: the sources compiled, and the real NVRTC's PTX for each, for sm_80 and sm_90.
  // Ptx compiles when it is asked, and then with exactly the caller's options.
  virtual std::vector<std::string> Sources() = 0;
  virtual std::vector<std::string> Ptx() = 0;
  // The names of the kernels that have run since Reset, and for each call of cuBLAS its compute
  // type and the type of its operands.
  virtual std::vector<std::string> KernelsRun() = 0;
  virtual std::vector<int> ComputeTypes() = 0;
  virtual std::vector<int> OperandTypes() = 0;

 protected:
  ~CudaControl() = default;
};

}  // namespace stillgraph::test
