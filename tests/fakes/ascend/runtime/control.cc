#include "stillgraph/tests/fakes/ascend/control.h"

#include "stillgraph/tests/fakes/ascend/state/call.h"
#include "stillgraph/tests/fakes/ascend/state/stream.h"

namespace stillgraph::test::ascend {
namespace {

class Control final : public AscendControl {
 public:
  void Reset(const Settings& settings) override {
    const std::lock_guard lock(state_.mutex);
    static_cast<Script&>(state_) = {.settings = settings};
    state_.print_complaints = false;
    for (const auto& [handle, context] : state_.contexts) {
      for (const auto& stream : context->streams) stream->fault = 0;
    }
    ThisThread().unread_messages = {};
  }

  std::vector<std::string> Calls() override {
    const std::lock_guard lock(state_.mutex);
    return {state_.calls.begin(), state_.calls.end()};
  }

  void Fail(std::string_view symbol, int nth, int code) override {
    const std::lock_guard lock(state_.mutex);
    state_.failures.push_back({std::string(symbol), nth, code});
  }

  void FailOnDevice(int nth, int code) override { Fail("", nth, code); }

  void Ignore(std::string_view symbol) override {
    const std::lock_guard lock(state_.mutex);
    state_.ignored.emplace_back(symbol);
  }

  std::vector<std::string> Complaints() override {
    const std::lock_guard lock(state_.mutex);
    return state_.complaints;
  }

  std::vector<std::string> Live() override {
    const std::lock_guard lock(state_.mutex);
    std::map<std::string_view, int64_t> counts;
    for (const auto& [handle, object] : state_.objects) ++counts[Noun(object->kind)];
    for (const auto& [handle, context] : state_.contexts) {
      counts["device reference"] += context->device_references;
      counts["context"] += context->device_references == 0;
    }
    counts["device allocation"] = state_.device_memory.size();
    counts["pinned allocation"] = state_.pinned_memory.size();
    std::vector<std::string> live;
    for (const auto& [noun, count] : counts) {
      if (count > 0) live.push_back(Words(count, " ", noun, count > 1 ? "s" : ""));
    }
    return live;
  }

  int InitCount() override {
    const std::lock_guard lock(state_.mutex);
    return state_.init_count;
  }

  int64_t Queued() override {
    const std::lock_guard lock(state_.mutex);
    int64_t queued = 0;
    for (const auto& [handle, context] : state_.contexts) {
      for (const auto& stream : context->streams) queued += stream->queue.size();
    }
    return queued;
  }

 private:
  State& state_ = TheState();
};

}  // namespace

extern "C" AscendControl* stillgraph_ascend_double() {
  static Control control;
  return &control;
}

}  // namespace stillgraph::test::ascend
