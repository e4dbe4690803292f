// A file that appears whole or not at all. Errors begin with the path.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace stillgraph::internal {

// Until it is committed, whatever is at the path stays as it was. Where the file system allows, the
// new file has no name until then, so that not even SIGKILL leaves a part of it behind.
class NewFile {
 public:
  // A symbolic link is followed, a read-only file is refused, and an old file's mode is kept.
  static absl::StatusOr<std::unique_ptr<NewFile>> Create(std::string_view path);
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;
  ~NewFile();

  absl::Status Append(std::string_view bytes);
  // For writers that seek.
  int descriptor() const { return descriptor_; }

  absl::Status Commit() { return CommitAll({this}); }
  // None takes its place until all are on the disk.
  static absl::Status CommitAll(absl::Span<NewFile* const> files);

  // For a program about to die of a signal, though not for a signal handler. It removes what is
  // unfinished, and has every later Create and Commit wait for ever.
  static void AbandonAll();

 private:
  explicit NewFile(std::string_view path) : path_(path) {}

  absl::Status Open();
  absl::Status GiveTemporaryName(unsigned mode = 0);  // Creates the file too, if none is open.
  absl::Status Failure() const;

  std::string path_, target_, temporary_;
  int descriptor_ = -1;
};

}  // namespace stillgraph::internal
