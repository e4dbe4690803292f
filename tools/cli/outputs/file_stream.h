// A NewFile as a stream.
#pragma once

#include <array>
#include <memory>
#include <ostream>
#include <utility>

#include "absl/status/status.h"
#include "stillgraph/engine/io/new_file.h"

namespace stillgraph::cli {

class FileStream : private std::streambuf, public std::ostream {
 public:
  explicit FileStream(std::unique_ptr<internal::NewFile> file)
      : std::ostream(this), file_(std::move(file)) {
    setp(buffer_.begin(), buffer_.end());
  }

  // Why the stream has failed, if it has.
  const absl::Status& status() const { return status_; }

  absl::Status Commit() { return sync() == 0 ? file_->Commit() : status_; }

 private:
  int sync() override {
    if (status_.ok()) status_ = file_->Append(std::string_view(pbase(), pptr()));
    setp(buffer_.begin(), buffer_.end());
    return status_.ok() ? 0 : -1;
  }
  int overflow(int byte) override { return sync() == 0 ? sputc(static_cast<char>(byte)) : EOF; }

  std::unique_ptr<internal::NewFile> file_;
  std::array<char, 1 << 16> buffer_;
  absl::Status status_;
};

}  // namespace stillgraph::cli
