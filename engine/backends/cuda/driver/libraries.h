// NVIDIA's libraries, opened at run time, as tables of functions that return a Status.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "stillgraph/engine/backends/cuda/driver/api.h"
#include "stillgraph/engine/backends/cuda/driver/cudnn_api.h"

namespace stillgraph::internal::cuda {

// A library stays loaded for the life of the process.
class Library {
 public:
  Library() = default;
  Library(const Library&) = delete;
  virtual ~Library() = default;

  // "cuMemAlloc_v2 failed with code 2 (CUDA_ERROR_OUT_OF_MEMORY: out of memory)".
  absl::Status Failure(std::string_view symbol, int code) const;
  // The file that the loader chose, even if it was given a bare name.
  const std::string& file() const { return file_; }

 protected:
  template <class... Arguments>
  struct Function {
    absl::Status operator()(Arguments... arguments) const {
      const int code = address(arguments...);
      return code == 0 ? absl::OkStatus() : library->Failure(symbol, code);
    }

    const Library* library;
    const char* symbol;
    int (*address)(Arguments...) = nullptr;
  };

  // Opens the file that the environment's `variable` names. Otherwise it takes the first of `files`
  // that opens and that `adopt` accepts, but before all one that the process has loaded already.
  absl::Status Open(std::string_view title, const char* variable,
                    const std::vector<std::string>& files, absl::FunctionRef<absl::Status()> adopt);

  template <class Pointer>
  absl::Status Find(const char* symbol, Pointer& address) {
    const absl::StatusOr<void*> found = AddressOf(symbol);
    address = reinterpret_cast<Pointer>(found.value_or(nullptr));
    return found.status();
  }

 private:
  absl::StatusOr<void*> AddressOf(const char* symbol);
  virtual std::string Words(int code) const = 0;
  virtual bool IsOutOfMemory(int) const { return false; }

  void* handle_ = nullptr;
  std::string file_;
};

#define SG_DECLARE_FUNCTION(symbol, ...) Function<__VA_ARGS__> symbol{this, #symbol};

// Each Load fails with Unavailable if the library is missing or too old. Versions are as the driver
// gives them: 12040 is 12.4. NVRTC and cuBLAS are chosen to suit the driver, and a GPU of the
// given compute capability, in which 90 is 9.0.

class Driver : public Library {
 public:
  // Loads the driver and initialises it.
  static absl::StatusOr<std::unique_ptr<const Driver>> Load();

  SG_CUDA_DRIVER_FUNCTIONS(SG_DECLARE_FUNCTION)
  int version = 0;

 private:
  std::string Words(int code) const override;
  bool IsOutOfMemory(int code) const override { return code == kOutOfMemory; }
};

class Nvrtc : public Library {
 public:
  static absl::StatusOr<std::unique_ptr<const Nvrtc>> Load(int driver_version, int capability);

  SG_NVRTC_FUNCTIONS(SG_DECLARE_FUNCTION)
  int version = 0;

 private:
  std::string Words(int code) const override { return error_string_(code); }

  const char* (*error_string_)(int) = nullptr;
};

class Blas : public Library {
 public:
  static absl::StatusOr<std::unique_ptr<const Blas>> Load(int driver_version, int capability);

  SG_CUBLAS_FUNCTIONS(SG_DECLARE_FUNCTION)

 private:
  std::string Words(int code) const override;
  bool IsOutOfMemory(int code) const override { return code == kBlasOutOfMemory; }

  const char* (*status_name_)(int) = nullptr;
  const char* (*status_string_)(int) = nullptr;
};

class Cudnn : public Library {
 public:
  static absl::StatusOr<std::unique_ptr<const Cudnn>> Load(int driver_version);
  // Whether the environment names its file, which shows that the user counts on it.
  static bool IsNamed();

  SG_CUDNN_FUNCTIONS(SG_DECLARE_FUNCTION)

 private:
  std::string Words(int code) const override { return error_string_(code); }
  bool IsOutOfMemory(int code) const override {
    return code == dnn::kNoHostMemory || code == dnn::kNoDeviceMemory;
  }

  const char* (*error_string_)(int) = nullptr;
};

#undef SG_DECLARE_FUNCTION

// "12.4".
std::string FormatVersion(int version);

}  // namespace stillgraph::internal::cuda
