#include "stillgraph/engine/runtime/executable.h"

#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/runtime/compilation.h"
#include "stillgraph/engine/runtime/runner.h"

namespace stillgraph {
namespace {

absl::Status MovedFrom() {
  return absl::FailedPreconditionError("the Context has been moved from");
}

}  // namespace

const std::vector<std::string>& Executable::feeds() const { return compilation_->feeds; }

const std::vector<std::string>& Executable::fetches() const { return compilation_->fetches; }

absl::StatusOr<Executable> Compile(const Graph& graph, const Device& device,
                                   const CompileOptions& options) {
  SG_ASSIGN_OR_RETURN(auto compilation, internal::Compilation::Make(graph, device, options));
  return Executable(std::move(compilation));
}

Context::Context(const Executable& executable)
    : runner_(std::make_unique<internal::Runner>(executable.compilation_)) {}

Context::Context(Context&&) noexcept = default;
Context& Context::operator=(Context&&) noexcept = default;
Context::~Context() = default;

absl::Status Context::Run(absl::Span<const Tensor> feeds, absl::Span<Tensor> outputs,
                          const RunOptions& options) {
  internal::Interruption interruption(options);
  return runner_ ? runner_->Run(feeds, outputs, interruption) : MovedFrom();
}

absl::Status Context::Run(absl::Span<const Tensor> feeds, absl::Span<Tensor> outputs) {
  internal::Interruption never;
  return runner_ ? runner_->Run(feeds, outputs, never) : MovedFrom();
}

absl::Status Context::Run(absl::Span<const Tensor> feeds, absl::Span<Tensor> outputs,
                          const Stream& stream) {
  return runner_ ? runner_->Run(feeds, outputs, stream) : MovedFrom();
}

absl::Status Context::Reserve(absl::Span<const std::pair<std::string_view, int64_t>> sizes) {
  return runner_ ? runner_->Reserve(sizes) : MovedFrom();
}

}  // namespace stillgraph
