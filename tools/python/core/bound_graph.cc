#include "stillgraph/tools/python/core/bound_graph.h"

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/tools/python/core/signals.h"

namespace stillgraph::python {

absl::Status BoundGraph::Run(Tensors& feeds, Tensors& outputs, const RunOptions* options) {
  if (idle_.empty()) idle_.emplace_back(executable_);
  Context context = std::move(idle_.back());
  idle_.pop_back();
  absl::Status status = Run(context, feeds, outputs, options);
  idle_.push_back(std::move(context));
  return status;
}

absl::Status BoundGraph::Run(Context& context, Tensors& feeds, Tensors& outputs,
                             const RunOptions* options) const {
  return WithoutGil([&] { return RunWithCopies(context, feeds, outputs, options); });
}

int64_t BoundGraph::bytes() const {
  int64_t total = executable_.bytes();
  for (const Context& context : idle_) total += context.bytes();
  return total;
}

absl::Status BoundGraph::RunWithCopies(Context& context, Tensors& feeds, Tensors& outputs,
                                       const RunOptions* options) const {
  const bool on_host = device_.accelerator() == nullptr;
  for (Tensor& feed : feeds) {
    if (feed.is_null() || (on_host && feed.on_host())) continue;
    SG_ASSIGN_OR_RETURN(feed, feed.ToDevice(device_));
  }
  absl::InlinedVector<Tensor*, 4> wanted_on_host;
  for (Tensor& output : outputs) {
    if (!on_host && !keep_on_device_ && output.is_null()) wanted_on_host.push_back(&output);
  }
  SG_RETURN_IF_ERROR(context.Run(feeds, absl::MakeSpan(outputs),
                                 options != nullptr ? *options : InterruptibleOn(device_)));
  for (Tensor* output : wanted_on_host) {
    SG_ASSIGN_OR_RETURN(*output, output->ToHost());
  }
  return absl::OkStatus();
}

}  // namespace stillgraph::python
