// NVRTC's calls.
#include <dlfcn.h>
#include <nvrtc.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "stillgraph/tests/fakes/cuda/api/state.h"
#include "stillgraph/tests/fakes/cuda/compiler/compile.h"
#include "stillgraph/tests/fakes/cuda/compiler/image.h"
#include "stillgraph/tests/fakes/cuda/compiler/real_nvrtc.h"

namespace stillgraph::test::cuda {
namespace {

struct Program : Object {
  static constexpr char kNoun[] = "program";
  static constexpr bool kInContext = false;
  std::string source, log, cubin, ptx;
};

struct Request {
  Source source;
  bool ptx_only = true;
  int architecture = 75;
};

// A copy of the double whose name ends in ".so.12" poses as NVRTC 12.9.
bool PosesAs12() {
  Dl_info found{};
  dladdr(reinterpret_cast<void*>(&PosesAs12), &found);
  return std::string_view(found.dli_fname).ends_with(".so.12");
}

std::vector<int> Architectures() {
  std::vector<int> known = SupportedArchitectures();
  if (PosesAs12()) known.insert(known.begin(), {50, 52, 53, 60, 61, 62, 70, 72});
  return known;
}

template <class Body>
nvrtcResult ServeNvrtc(const char* symbol, const Body& body, int traits = kNeedsNothing) {
  return Serve<nvrtcResult>(symbol, traits, body);
}

template <class T>
T& NvrtcOut(T* pointer) {
  return Out(pointer, NVRTC_ERROR_INVALID_INPUT);
}

Program& FindProgram(nvrtcProgram handle) {
  return *Find<Program>(handle, NVRTC_ERROR_INVALID_PROGRAM);
}

std::string Edited(const std::string& original) {
  std::string source = original;
  for (const auto& [from, to] : TheState().edits) {
    if (const size_t at = source.find(from); at != std::string::npos) {
      source.replace(at, from.size(), to);
    }
  }
  TheState().sources_edited += source != original;
  return source;
}

Request ReadRequest(Program& program, int count, const char* const* options) {
  Request request = {{Edited(program.source)}};
  for (int i = 0; i < count; ++i) {
    const std::string option = options[i];
    if (!option.starts_with("--gpu-architecture=") && !option.starts_with("-arch=")) {
      request.source.options.push_back(option);
      continue;
    }
    const std::string target = option.substr(option.find('=') + 1);
    request.ptx_only = target.starts_with("compute_");
    request.architecture = std::strtol(target.c_str() + (target.find('_') + 1), nullptr, 10);
    if ((!request.ptx_only && !target.starts_with("sm_")) ||
        std::ranges::count(Architectures(), request.architecture) == 0) {
      program.log = "nvrtc: error: invalid value for --gpu-architecture (-arch)\n";
      throw Error{NVRTC_ERROR_INVALID_OPTION};
    }
  }
  return request;
}

nvrtcResult Finish(Program& program, const Request& request, const Compilation& compilation) {
  TheState().sources.push_back(request.source);
  program.log = compilation.log;
  if (compilation.result != NVRTC_SUCCESS) return compilation.result;
  const auto kernels = KernelsIn(compilation.entries);
  if (!kernels) {
    program.log = "the double runs only kernels whose one parameter is a struct\n";
    return NVRTC_ERROR_COMPILATION;
  }
  program.ptx = EncodeImage({true, request.architecture, compilation.object, *kernels});
  program.cubin = request.ptx_only
                      ? ""
                      : EncodeImage({false, request.architecture, compilation.object, *kernels});
  return NVRTC_SUCCESS;
}

// Sizes count the final null, but a missing cubin has size 0.
size_t SizeOf(const Program& program, std::string Program::* text) {
  return text == &Program::cubin && program.cubin.empty() ? 0 : (program.*text).size() + 1;
}

nvrtcResult GetSize(const char* symbol, nvrtcProgram handle, std::string Program::* text,
                    size_t* size) {
  return ServeNvrtc(symbol, [&] { NvrtcOut(size) = SizeOf(FindProgram(handle), text); });
}

nvrtcResult GetText(const char* symbol, nvrtcProgram handle, std::string Program::* text,
                    char* out) {
  return ServeNvrtc(symbol, [&] {
    const Program& program = FindProgram(handle);
    std::memcpy(&NvrtcOut(out), (program.*text).c_str(), SizeOf(program, text));
  });
}

}  // namespace

extern "C" const char* nvrtcGetErrorString(nvrtcResult result) { return NvrtcErrorString(result); }

extern "C" nvrtcResult nvrtcVersion(int* major, int* minor) {
  return ServeNvrtc(__func__, [&] {
    NvrtcOut(major) = 12;
    NvrtcOut(minor) = 9;
    if (!PosesAs12()) NvrtcVersion(major, minor);
  });
}

extern "C" nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  return ServeNvrtc(__func__, [&] { NvrtcOut(count) = Architectures().size(); });
}

extern "C" nvrtcResult nvrtcGetSupportedArchs(int* list) {
  return ServeNvrtc(__func__, [&] { std::ranges::copy(Architectures(), &NvrtcOut(list)); });
}

extern "C" nvrtcResult nvrtcCreateProgram(nvrtcProgram* handle, const char* source,
                                          const char* /*name*/, int header_count,
                                          const char* const* /*headers*/,
                                          const char* const* /*header_names*/) {
  return ServeNvrtc(__func__, [&] {
    NvrtcOut(handle);
    Require(source != nullptr, NVRTC_ERROR_INVALID_INPUT, "the source is null");
    Require(header_count == 0, NVRTC_ERROR_INVALID_INPUT, "the double takes no headers");
    const auto program = std::make_shared<Program>();
    program->source = source;
    *handle = Register<nvrtcProgram>(program);
  });
}

extern "C" nvrtcResult nvrtcDestroyProgram(nvrtcProgram* handle) {
  const auto destroy = [&] {
    FindProgram(NvrtcOut(handle));
    Unregister(*handle);
    *handle = nullptr;
  };
  return ServeNvrtc(__func__, destroy, kReleases);
}

extern "C" nvrtcResult nvrtcCompileProgram(nvrtcProgram handle, int count,
                                           const char* const* options) {
  std::shared_ptr<Program> program;
  std::optional<Request> request;
  const nvrtcResult result = ServeNvrtc(__func__, [&] {
    program = Find<Program>(handle, NVRTC_ERROR_INVALID_PROGRAM);
    request = ReadRequest(*program, count, options);
  });
  // Other threads carry on meanwhile.
  const Compilation compilation = request ? Compile(request->source) : Compilation();
  const std::lock_guard lock(TheState().mutex);
  return request ? Finish(*program, *request, compilation) : result;
}

extern "C" nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram handle, size_t* size) {
  return GetSize(__func__, handle, &Program::log, size);
}

extern "C" nvrtcResult nvrtcGetProgramLog(nvrtcProgram handle, char* log) {
  return GetText(__func__, handle, &Program::log, log);
}

extern "C" nvrtcResult nvrtcGetCUBINSize(nvrtcProgram handle, size_t* size) {
  return GetSize(__func__, handle, &Program::cubin, size);
}

extern "C" nvrtcResult nvrtcGetCUBIN(nvrtcProgram handle, char* cubin) {
  return GetText(__func__, handle, &Program::cubin, cubin);
}

extern "C" nvrtcResult nvrtcGetPTXSize(nvrtcProgram handle, size_t* size) {
  return GetSize(__func__, handle, &Program::ptx, size);
}

extern "C" nvrtcResult nvrtcGetPTX(nvrtcProgram handle, char* ptx) {
  return GetText(__func__, handle, &Program::ptx, ptx);
}

}  // namespace stillgraph::test::cuda
