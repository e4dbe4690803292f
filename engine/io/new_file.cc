#include "stillgraph/engine/io/new_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <mutex>
#include <set>

#include "stillgraph/engine/core/internal/made_once.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/io/file.h"

namespace stillgraph::internal {
namespace {

namespace fs = std::filesystem;

// The names that unfinished files have. They are made, changed and removed under the mutex.
struct Temporaries {
  std::mutex mutex;
  std::set<std::string> names;
  int serial = 0;
};

Temporaries& AllTemporaries() {
  return MadeOnce([] { return Temporaries(); });
}

fs::path FolderOf(const fs::path& file) {
  return file.has_parent_path() ? file.parent_path() : ".";
}

std::string LinkTo(int descriptor) { return absl::StrCat("/proc/self/fd/", descriptor); }

// Also follows a link to a file that is not there yet.
fs::path Followed(fs::path path) {
  constexpr int kMaxLinks = 40;  // As in Linux, which then reports the loop for us.
  std::error_code error;
  for (int i = 0; i < kMaxLinks; ++i) {
    const fs::path next = fs::read_symlink(path, error);
    if (error) break;
    path = FolderOf(path) / next;
  }
  return path;
}

// Gives the new file the old one's owner and mode, as far as possible: only root can give a file
// away, and some file systems have no modes.
void InheritAccess(int descriptor, const struct stat& old) {
  if (fchown(descriptor, old.st_uid, old.st_gid) != 0)
    std::ignore = fchown(descriptor, -1, old.st_gid);
  fchmod(descriptor, old.st_mode & 0777);
}

}  // namespace

absl::StatusOr<std::unique_ptr<NewFile>> NewFile::Create(std::string_view path) {
  SG_RETURN_IF_ERROR(CheckPath(path));
  std::unique_ptr<NewFile> file(new NewFile(path));
  SG_RETURN_IF_ERROR(file->Open());
  return file;
}

NewFile::~NewFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (temporary_.empty()) return;
  const std::scoped_lock lock(AllTemporaries().mutex);
  unlink(temporary_.c_str());
  AllTemporaries().names.erase(temporary_);
}

absl::Status NewFile::Failure() const {
  const int error = errno;
  return Within(path_, absl::ErrnoToStatus(error, "cannot write"));
}

absl::Status NewFile::Open() {
  struct stat old;
  const bool exists = stat(path_.c_str(), &old) == 0;
  if (!exists && (errno != ENOENT || path_.empty())) return Failure();
  if (exists && !S_ISREG(old.st_mode))
    return Invalid(path_, ": cannot write: it is not a regular file");
  // Renaming needs only the folder's permission, but a file that was made read-only is meant to
  // stay.
  if (exists && faccessat(AT_FDCWD, path_.c_str(), W_OK, AT_EACCESS) != 0) return Failure();
  target_ = Followed(path_);

  // What replaces a private file must not be open to others even for a moment.
  const mode_t mode = exists ? 0600 : 0666;
  descriptor_ = open(FolderOf(target_).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
  // Without /proc, a file that has no name could never be given one.
  if (descriptor_ >= 0 && access(LinkTo(descriptor_).c_str(), F_OK) != 0)
    close(std::exchange(descriptor_, -1));
  if (descriptor_ < 0) {
    const std::scoped_lock lock(AllTemporaries().mutex);
    SG_RETURN_IF_ERROR(GiveTemporaryName(mode));
  }
  // If the program began with a standard stream closed, its messages would land in the file.
  if (descriptor_ <= STDERR_FILENO) {
    const int moved = fcntl(descriptor_, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (moved < 0) return Failure();
    close(std::exchange(descriptor_, moved));
  }
  if (exists) InheritAccess(descriptor_, old);
  return absl::OkStatus();
}

absl::Status NewFile::GiveTemporaryName(unsigned mode) {
  while (temporary_.empty()) {
    const std::string name =
        FolderOf(target_) / absl::StrCat(".stillgraph-", getpid(), "-", AllTemporaries().serial++);
    int result;
    if (descriptor_ >= 0) {
      const std::string link = LinkTo(descriptor_);
      result = linkat(AT_FDCWD, link.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW);
    } else {
      result = descriptor_ = open(name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    }
    if (result < 0 && errno != EEXIST) return Failure();
    if (result >= 0) AllTemporaries().names.insert(temporary_ = name);
  }
  return absl::OkStatus();
}

absl::Status NewFile::Append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return Failure();
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
  return absl::OkStatus();
}

absl::Status NewFile::CommitAll(absl::Span<NewFile* const> files) {
  // The contents must be on the disk before the name is. EINVAL means that there is no disk.
  for (const NewFile* file : files) {
    if (fsync(file->descriptor_) != 0 && errno != EINVAL) return file->Failure();
  }
  const std::scoped_lock lock(AllTemporaries().mutex);
  for (NewFile* file : files) SG_RETURN_IF_ERROR(file->GiveTemporaryName());
  for (NewFile* file : files) {
    if (rename(file->temporary_.c_str(), file->target_.c_str()) != 0) return file->Failure();
    AllTemporaries().names.erase(std::exchange(file->temporary_, ""));
  }
  return absl::OkStatus();
}

void NewFile::AbandonAll() {
  AllTemporaries().mutex.lock();
  for (const std::string& name : AllTemporaries().names) unlink(name.c_str());
}

}  // namespace stillgraph::internal
