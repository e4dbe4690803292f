// The fixture of the double's own tests: device 0 is current, and calls go by their usual names.
#pragma once

#include <dlfcn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstring>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "stillgraph/tests/fakes/ascend/cann.h"
#include "stillgraph/tests/fakes/ascend/double.h"

#define SG_CALL(name) reinterpret_cast<decltype(&(name))>(SplitSymbol(#name))
#define SG_OK(call) EXPECT_EQ(call, 0)
// An operator's first phase, and both phases.
#define SG_PLAN(name, ...) SG_CALL(aclnn##name##GetWorkspaceSize)(__VA_ARGS__, &asked, &executor)
#define SG_RUN(name, ...) Launch(SG_PLAN(name, __VA_ARGS__), SG_CALL(aclnn##name))

namespace stillgraph::test {

inline void* Symbol(std::string_view layout, const std::string& file, const std::string& name) {
  void* library = dlopen((AscendDoubleFolder(layout) + "/" + file).c_str(), RTLD_LAZY | RTLD_LOCAL);
  return library == nullptr ? nullptr : dlsym(library, name.c_str());
}

inline void* SplitSymbol(const std::string& name) {
  for (const char* file :
       {"libacl_rt.so", "libnnopbase.so", "libopapi_math.so", "libopapi_nn.so"}) {
    if (void* symbol = Symbol("split", file, name)) return symbol;
  }
  return nullptr;
}

template <class T>
constexpr aclDataType kDtypeOf = std::is_same_v<T, float>      ? ACL_FLOAT
                                 : std::is_same_v<T, double>   ? ACL_DOUBLE
                                 : std::is_same_v<T, int8_t>   ? ACL_INT8
                                 : std::is_same_v<T, uint8_t>  ? ACL_UINT8
                                 : std::is_same_v<T, int32_t>  ? ACL_INT32
                                 : std::is_same_v<T, int64_t>  ? ACL_INT64
                                 : std::is_same_v<T, uint64_t> ? ACL_UINT64
                                                               : ACL_FLOAT16;

class DoubleTest : public testing::Test {
 protected:
  using Shape = std::vector<int64_t>;
  using Settings = AscendControl::Settings;

  static constexpr int kJunk = 0x7B, kInvalid = 161002, kFault = 507015;

  struct Tensor {
    operator aclTensor*() const { return handle; }

    aclTensor* handle;
    char* data;
    int64_t count;  // Of its storage.
  };

  DoubleTest() {
    Use({});
    SG_OK(SG_CALL(aclInit)(nullptr));
    SG_OK(SG_CALL(aclrtSetDevice)(0));
    SG_OK(SG_CALL(aclrtCreateStream)(&stream));
  }

  ~DoubleTest() override {
    SG_OK(Synchronize());
    for (const auto& release : releases) release();
    SG_OK(SG_CALL(aclrtDestroyStream)(stream));
    SG_OK(SG_CALL(aclrtResetDevice)(0));
    SG_OK(SG_CALL(aclFinalize)());
    EXPECT_THAT(control.Complaints(), testing::IsEmpty());
    EXPECT_THAT(control.Live(), testing::IsEmpty());
  }

  void Use(const Settings& wanted) {
    EXPECT_THAT(control.Complaints(), testing::IsEmpty());
    control.Reset(settings = wanted);
  }
  void Use310p() { Use({.soc = "Ascend310P3"}); }
  void UseContrary() { Use({.contrary = true}); }

  // Expects this code and this one complaint, and then forgets the complaint.
  void ExpectRefusal(int code, int expected, const std::string& words) {
    EXPECT_EQ(code, expected) << words;
    EXPECT_THAT(control.Complaints(), testing::ElementsAre(testing::HasSubstr(words)));
    control.Reset(settings);
  }

  int Synchronize() { return SG_CALL(aclrtSynchronizeStream)(stream); }

  // What these make lasts until the test ends.
  char* Allocate(size_t bytes) {
    void* pointer = nullptr;
    SG_OK(SG_CALL(aclrtMalloc)(&pointer, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
    releases.emplace_back([=] { SG_CALL(aclrtFree)(pointer); });
    return static_cast<char*>(pointer);
  }

  char* Pin(size_t bytes) {
    void* pointer = nullptr;
    SG_OK(SG_CALL(aclrtMallocHost)(&pointer, bytes));
    releases.emplace_back([=] { SG_CALL(aclrtFreeHost)(pointer); });
    return static_cast<char*>(pointer);
  }

  Tensor View(char* data, int64_t storage, aclDataType dtype, const Shape& dims,
              const Shape& strides = {}, int64_t offset = 0, aclFormat format = ACL_FORMAT_ND) {
    aclTensor* handle = SG_CALL(aclCreateTensor)(dims.data(), dims.size(), dtype,
                                                 strides.empty() ? nullptr : strides.data(), offset,
                                                 format, &storage, 1, data);
    releases.emplace_back([=] { SG_CALL(aclDestroyTensor)(handle); });
    return {handle, data, storage};
  }

  Tensor New(aclDataType dtype, const Shape& dims) {
    const int64_t count = std::reduce(dims.begin(), dims.end(), int64_t{1}, std::multiplies<>());
    return View(count > 0 ? Allocate(count * 8) : nullptr, count, dtype, dims);
  }

  template <class T>
  Tensor Of(const std::vector<T>& values, const Shape& dims = {}, aclDataType dtype = kDtypeOf<T>) {
    const Tensor tensor = New(dtype, dims.empty() ? Shape(1, values.size()) : dims);
    const size_t bytes = values.size() * sizeof(T);
    SG_OK(SG_CALL(aclrtMemcpy)(tensor.data, bytes, values.data(), bytes, ACL_MEMCPY_DEFAULT));
    return tensor;
  }

  template <class T>
  aclScalar* ScalarOf(T value) {
    aclScalar* scalar = SG_CALL(aclCreateScalar)(&value, kDtypeOf<T>);
    releases.emplace_back([=] { SG_CALL(aclDestroyScalar)(scalar); });
    return scalar;
  }

  aclIntArray* Axes(const Shape& axes) {
    aclIntArray* array = SG_CALL(aclCreateIntArray)(axes.data(), axes.size());
    releases.emplace_back([=] { SG_CALL(aclDestroyIntArray)(array); });
    return array;
  }

  template <class T>
  std::vector<T> Read(const char* data, size_t count) {
    std::vector<T> values(count);
    const size_t bytes = count * sizeof(T);
    SG_OK(Synchronize());
    SG_OK(SG_CALL(aclrtMemcpy)(values.data(), bytes, data, bytes, ACL_MEMCPY_DEVICE_TO_HOST));
    return values;
  }

  template <class T>
  void Expect(const Tensor& tensor, const std::vector<T>& values) {
    const std::vector<T> found = Read<T>(tensor.data, tensor.count);
    ASSERT_EQ(found.size(), values.size());
    // By their bits, so that the zeros differ. Any NaN will do for another.
    for (size_t i = 0; i < values.size(); ++i) {
      const bool same =
          testing::PrintToString(found[i]).ends_with("nan")
              ? testing::PrintToString(values[i]) == "nan"
              : std::memcmp(reinterpret_cast<const char*>(&found[i]),
                            reinterpret_cast<const char*>(&values[i]), sizeof(T)) == 0;
      EXPECT_TRUE(same) << "element " << i << " of " << testing::PrintToString(found)
                        << " differs from " << testing::PrintToString(values);
    }
  }

  int Launch(int planned, decltype(&aclnnAdd) second_phase) {
    if (planned != 0) return planned;
    return second_phase(asked > 0 ? Allocate(asked) : nullptr, asked, executor, stream);
  }

  AscendControl& control = AscendDouble();
  Settings settings;
  aclrtStream stream = nullptr;
  // From the last first phase.
  uint64_t asked = 0;
  aclOpExecutor* executor = nullptr;
  std::vector<std::function<void()>> releases;
};

}  // namespace stillgraph::test
