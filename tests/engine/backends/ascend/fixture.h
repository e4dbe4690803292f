// What the tests of the Ascend host code share.
#pragma once

#include <cstdint>
#include <string_view>

#include "stillgraph/tests/engine/backends/accelerator_testing.h"
#include "stillgraph/tests/fakes/ascend/cann.h"
#include "stillgraph/tests/fakes/ascend/double.h"

// A function of the double's runtime or descriptors, for a test that uses CANN beside the engine.
#define SG_CANN(name) reinterpret_cast<decltype(&(name))>(CannSymbol(#name))

namespace stillgraph::test {

inline constexpr int kDriverError = 507899, kCoreException = 507015, kOutOfMemory = 207001;

// A test must break none of CANN's rules, and leave nothing behind.
class AscendTest : public ::testing::Test {
 protected:
  void SetUp() override { AscendDouble().Reset({}); }
  void TearDown() override;
};

// Resets the double, but first fails the test if it has complained.
void Restart(const AscendControl::Settings& settings = {});
int64_t CallsOf(std::string_view symbol);
int64_t FirstPhases();
int64_t SecondPhases();
// How many are live of "device allocation", "executor" and so on.
int64_t LiveCount(std::string_view noun);

// By default there is no pool, so that memory which is let go too soon is really gone.
Device Npu(int number = 0, const AscendOptions& options = {.pool_bytes = 0});

// Affine with its default offset: one Mul and one Add.
Executable AffineFor(const Device& device);

// Each takes "x" and gives "y".
Graph Tally();    // How often each of 0, 1 and 2 is in x, for i32, added up in f32 by a loop.
Graph Ordered();  // Sort(x), for i64. Its operator needs a workspace as large as x.

void* CannSymbol(const char* name);
// Null if the thread has none.
aclrtContext CurrentContext();

// A program's own use of a device, beside the engine's. Making one makes its context current.
class Caller {
 public:
  enum Kind { kDefaultContext, kCreatedContext };

  explicit Caller(int number = 0, Kind kind = kDefaultContext);
  Caller(const Caller&) = delete;
  ~Caller();

  aclrtContext context() const { return context_; }
  aclrtStream stream() const { return stream_; }

 private:
  const int number_;
  const Kind kind_;
  aclrtContext context_ = nullptr;
  aclrtStream stream_ = nullptr;
};

}  // namespace stillgraph::test
