// What a test can ask of the CANN double. Its runtime library exports `stillgraph_ascend_double`, a
// function that returns its Control.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stillgraph::test {

class AscendControl {
 public:
  struct Settings {
    int devices = 2;
    std::string soc = "Ascend910B4";
    int64_t memory_bytes = int64_t{16} << 30;  // Of each device.
    // Where CANN's documents are silent, do the unexpected: drop NaN, take the last tie, and so on.
    bool contrary = false;
    // As a 310P, refuse every operator whose page denies that chip, though its code does not.
    bool believe_pages = false;
    // If false, no executor can be made repeatable.
    bool repeatable = true;
  };

  // Takes effect at once. Forgets every record and injected failure, and clears sticky errors. What
  // is live or queued stays so.
  virtual void Reset(const Settings& settings) = 0;

  // The symbols called since Reset, in order, up to the first million.
  virtual std::vector<std::string> Calls() = 0;
  // The `nth` call of `symbol` from now, counting from 0, does nothing, leaves a message and
  // returns `code`, or null if it returns a pointer. A call that releases something still does so,
  // and so a second phase still deletes a one-shot executor.
  virtual void Fail(std::string_view symbol, int nth, int code) = 0;
  // The `nth` operator queued from now faults when its turn comes. The rest of its stream's work is
  // dropped, and the next wait for that stream or one of its events gives `code`.
  virtual void FailOnDevice(int nth, int code) = 0;
  // From now on `symbol` does nothing and succeeds, as if its caller had left it out.
  virtual void Ignore(std::string_view symbol) = 0;

  // Each breach of CANN's rules since Reset, in words. Injected failures are not among them, nor
  // is asking for the context of a thread that has none, a repeated aclInit, a refusal to repeat an
  // executor, a want of memory, a refusal under `believe_pages`, or recording an event on another
  // context's stream, which is the only way to probe one.
  virtual std::vector<std::string> Complaints() = 0;
  // What has been created and not destroyed, in words: "2 streams", "1 device reference".
  // References from aclInit are counted apart.
  virtual std::vector<std::string> Live() = 0;
  virtual int InitCount() = 0;
  // How many operators, copies and the like wait on all streams.
  virtual int64_t Queued() = 0;

 protected:
  ~AscendControl() = default;
};

}  // namespace stillgraph::test
