#include "stillgraph/engine/io/npz.h"

#include <unistd.h>
#include <zip.h>

#include <deque>
#include <memory>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/strip.h"
#include "stillgraph/engine/core/memory.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/text.h"
#include "stillgraph/engine/io/npy.h"

namespace stillgraph::internal {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

absl::Status Damaged(zip_error_t* error) {
  return Invalid("the npz archive is truncated or damaged: ", zip_error_strerror(error));
}

absl::StatusOr<Archive> Open(std::string_view bytes) {
  zip_error_t error;
  zip_error_init(&error);
  const absl::Cleanup finish = [&] { zip_error_fini(&error); };
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, &error);
  if (source == nullptr) return Damaged(&error);
  if (zip_t* archive = zip_open_from_source(source, ZIP_RDONLY, &error)) {
    return Archive(archive, zip_discard);
  }
  zip_source_free(source);
  return Damaged(&error);
}

absl::StatusOr<Tensor> ReadMember(zip_t* archive, const zip_stat_t& member, size_t archive_bytes) {
  constexpr uint64_t kMostDeflation = 1032;
  if (member.size / kMostDeflation > archive_bytes) {
    return Invalid("claims ", member.size, " bytes, which the archive cannot hold");
  }
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(archive, member.index, 0), zip_fclose);
  if (file == nullptr) return Damaged(zip_get_error(archive));
  // Reading on to the end has the checksum checked.
  SG_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> memory, Allocate(member.size + 1));
  uint64_t size = 0;
  while (size <= member.size) {
    const zip_int64_t count = zip_fread(file.get(), memory.get() + size, member.size + 1 - size);
    if (count < 0) return Damaged(zip_file_get_error(file.get()));
    if (count == 0) break;
    size += count;
  }
  if (size != member.size) return Invalid("does not have the size that the archive claims");
  return DecodeNpy({{reinterpret_cast<const char*>(memory.get()), size}, memory});
}

absl::Status CannotWrite(zip_error_t* error) {
  if (zip_error_system_type(error) == ZIP_ET_SYS) {
    return absl::ErrnoToStatus(zip_error_code_system(error), "cannot write");
  }
  return Invalid("cannot write: ", zip_error_strerror(error));
}

// Has libzip write to a descriptor. Given a path, it would make a temporary file of its own, which
// a signal would leave behind.
struct Sink {
  static zip_int64_t Serve(void* state, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    Sink& sink = *static_cast<Sink*>(state);
    const auto checked = [&](zip_int64_t result) {
      if (result < 0) zip_error_set(&sink.error, ZIP_ER_WRITE, errno);
      return result;
    };
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT:
        zip_stat_init(static_cast<zip_stat_t*>(data));
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&sink.error, data, size);
      case ZIP_SOURCE_WRITE:
        for (zip_uint64_t done = 0; done < size;) {
          const ssize_t count =
              write(sink.descriptor, static_cast<char*>(data) + done, size - done);
          if (count < 0 && errno != EINTR) return checked(count);
          done += std::max<ssize_t>(count, 0);
        }
        return static_cast<zip_int64_t>(size);
      case ZIP_SOURCE_SEEK_WRITE: {
        const auto& to = *static_cast<const zip_source_args_seek_t*>(data);
        return std::min<zip_int64_t>(checked(lseek(sink.descriptor, to.offset, to.whence)), 0);
      }
      case ZIP_SOURCE_TELL_WRITE:
        return checked(lseek(sink.descriptor, 0, SEEK_CUR));
      default:  // The file is empty, and its owner commits or removes it.
        return 0;
    }
  }

  int descriptor;
  zip_error_t error{};
};

bool AddMember(zip_t* archive, const std::string& name, const NpyFile& file) {
  const auto fragment = [](std::string_view bytes) {
    return zip_buffer_fragment_t{reinterpret_cast<zip_uint8_t*>(const_cast<char*>(bytes.data())),
                                 bytes.size()};
  };
  const zip_buffer_fragment_t fragments[] = {fragment(file.header), fragment(file.data())};
  zip_source_t* source = zip_source_buffer_fragment(archive, fragments, 2, 0);
  if (source == nullptr) return false;
  const zip_int64_t index = zip_file_add(archive, name.c_str(), source, ZIP_FL_ENC_UTF_8);
  if (index < 0) {
    zip_source_free(source);
    return false;
  }
  constexpr zip_uint16_t kFirstDosDate = 1 << 5 | 1;  // 1 January 1980.
  return zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
         zip_file_set_dostime(archive, index, 0, kFirstDosDate, 0) == 0;
}

}  // namespace

absl::StatusOr<NamedTensors> DecodeNpz(const FileBytes& file) {
  SG_ASSIGN_OR_RETURN(const Archive archive, Open(file.bytes));
  NamedTensors tensors;
  absl::flat_hash_set<std::string_view> names;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    zip_stat_t member;
    if (zip_stat_index(archive.get(), i, 0, &member) != 0)
      return Damaged(zip_get_error(archive.get()));
    const std::string subject = "member " + Quoted(member.name);
    const std::string_view name = absl::StripSuffix(member.name, ".npy");
    if (!names.insert(name).second) return Invalid(subject, " is in the archive twice");
    SG_ASSIGN_OR_RETURN(Tensor tensor,
                        Within(subject, ReadMember(archive.get(), member, file.bytes.size())));
    tensors.Add(std::string(name), std::move(tensor));
  }
  return tensors;
}

absl::Status WriteNpz(const NamedTensors& tensors, int descriptor) {
  if (tensors.empty()) return Invalid("there are no tensors to save");
  std::deque<NpyFile> members;  // The archive reads them only when it is closed.
  Sink sink{descriptor};
  zip_source_t* target = zip_source_function_create(Sink::Serve, &sink, &sink.error);
  Archive archive(target ? zip_open_from_source(target, ZIP_TRUNCATE, &sink.error) : nullptr,
                  zip_discard);
  if (archive == nullptr) {
    zip_source_free(target);
    return CannotWrite(&sink.error);
  }
  for (const auto& [name, tensor] : tensors) {
    if (!IsValidName(name)) return Invalid(Quoted(name), " cannot name a tensor");
    SG_ASSIGN_OR_RETURN(members.emplace_back(), Within(Quoted(name), EncodeNpy(tensor)));
    if (!AddMember(archive.get(), name + ".npy", members.back())) {
      return Within(Quoted(name), CannotWrite(zip_get_error(archive.get())));
    }
  }
  if (zip_close(archive.get()) != 0) return CannotWrite(zip_get_error(archive.get()));
  std::ignore = archive.release();  // Closing freed it.
  return absl::OkStatus();
}

}  // namespace stillgraph::internal
