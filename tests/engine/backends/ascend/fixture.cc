#include "stillgraph/tests/engine/backends/ascend/fixture.h"

#include <dlfcn.h>

#include <algorithm>

namespace stillgraph::test {

using enum DType;

void AscendTest::TearDown() {
  EXPECT_EQ(AscendDouble().Complaints(), Strings());
  EXPECT_EQ(AscendDouble().Live(), Strings());
}

void Restart(const AscendControl::Settings& settings) {
  EXPECT_EQ(AscendDouble().Complaints(), Strings());
  AscendDouble().Reset(settings);
}

int64_t CallsOf(std::string_view symbol) {
  return std::ranges::count(AscendDouble().Calls(), symbol);
}

int64_t FirstPhases() {
  const auto is_first = [](const std::string& call) { return call.ends_with("GetWorkspaceSize"); };
  return std::ranges::count_if(AscendDouble().Calls(), is_first);
}

int64_t SecondPhases() {
  const auto is_phase = [](const std::string& call) { return call.starts_with("aclnn"); };
  return std::ranges::count_if(AscendDouble().Calls(), is_phase) - FirstPhases();
}

int64_t LiveCount(std::string_view noun) { return CountIn(AscendDouble().Live(), noun); }

Device Npu(int number, const AscendOptions& options) {
  return Must(Device::Ascend(number, options));
}

Executable AffineFor(const Device& device) {
  return Must(Compile(Affine(), device, {.feeds = {"x"}}));
}

Graph Tally() {
  Builder b;
  const Value x = b.Placeholder("x", kI32, {"n"});
  b.Fetch("y", Scatter(T("f32 [0, 0, 0]"), x, 1, {.mode = ScatterMode::kAdd}));
  return Must(b.Build());
}

Graph Ordered() {
  Builder b;
  b.Fetch("y", Sort(b.Placeholder("x", kI64, {"n"})));
  return Must(b.Build());
}

void* CannSymbol(const char* name) {
  for (const char* file : {"/libacl_rt.so", "/libnnopbase.so"}) {
    void* const library = dlopen((AscendDoubleFolder("split") + file).c_str(), RTLD_LAZY);
    if (void* const symbol = dlsym(library, name)) return symbol;
  }
  return nullptr;
}

aclrtContext CurrentContext() {
  aclrtContext context = nullptr;
  if (SG_CANN(aclrtGetCurrentContext)(&context) != 0) SG_CANN(aclGetRecentErrMsg)();
  return context;
}

Caller::Caller(int number, Kind kind) : number_(number), kind_(kind) {
  if (AscendDouble().InitCount() == 0) EXPECT_EQ(SG_CANN(aclInit)(nullptr), 0);
  EXPECT_EQ(kind == kCreatedContext ? SG_CANN(aclrtCreateContext)(&context_, number)
                                    : SG_CANN(aclrtSetDevice)(number),
            0);
  context_ = CurrentContext();
  EXPECT_EQ(SG_CANN(aclrtCreateStream)(&stream_), 0);
}

Caller::~Caller() {
  EXPECT_EQ(SG_CANN(aclrtSetCurrentContext)(context_), 0);
  EXPECT_EQ(SG_CANN(aclrtDestroyStream)(stream_), 0);
  EXPECT_EQ(kind_ == kCreatedContext ? SG_CANN(aclrtDestroyContext)(context_)
                                     : SG_CANN(aclrtResetDevice)(number_),
            0);
}

}  // namespace stillgraph::test
